"""Alignment by intensity: a search on reduced images, then Gauss-Newton steps from coarse to fine.

The steps are inverse compositional (Baker and Matthews, 2004), and allow for a gain and a ramp of light.
"""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import host_namespace, namespace
from xpcv.geometry import Transform
from xpcv.geometry._matrices import affine_matrix, cayley, invert, solve
from xpcv.register._correlation import Peak, find_peak
from xpcv.register._levels import Levels
from xpcv.transform import warp

_SEARCH_PIXELS, _SWEEP_PIXELS, MIN_SIDE = 2**15, 2**13, 16
_MIN_POINTS, _MIN_ISOTROPY = 16, 5e-4
_STEPS, _COARSE_TOLERANCE, _FINE_TOLERANCE = 30, 0.1, 0.005
_ANGLES, _ZOOMS = 36, (1.0, 0.85, 1.18)
# Smooth images have few independent samples, and often correlate by chance: Fisher's z must be this high too.
_MIN_CORRELATION, _MIN_SIGNIFICANCE = 0.5, 9.0
_CLOSE_CORRELATION = 0.9
_SAME_PLACE = 0.5  # pixels
# Another shift fits as well if it leaves at most this many times as much unexplained, give or take a little.
_AS_WELL, _NEGLIGIBLE = 1.3, 2e-3


class Overlay(NamedTuple):
    """A host matrix from the moving image to the fixed, and how well the pixels that it rests on agree."""

    matrix: Array
    correlation: float
    significance: float
    overlap: float
    iterations: int
    # The fixed image's pixels, on the device, and which of them agree, on the host.
    xy: Array
    inliers: Array
    # The distance that their differences amount to, and the standard error of the shift.
    rms: float
    deviation: float


def _level_for(pixels: int, *images: Levels) -> int:
    wanted = math.ceil(math.log(max(math.prod(each.shape) for each in images) / pixels, 4))
    return max(0, min(wanted, int(math.log2(min(min(each.shape) for each in images) / MIN_SIDE))))


def _rescaled(matrix: Array, factor: float) -> Array:
    scaling = host_namespace.asarray([factor, factor, 1.0])
    return matrix * scaling[:, None] / scaling


def shift_matrix(shift: ArrayLike) -> Array:
    return affine_matrix(host_namespace.eye(2), host_namespace.asarray(shift, dtype=float))


def travel(matrix: Array, shape: tuple[int, ...]) -> float:
    """The most that a host matrix moves a corner of an image along an axis."""
    corners = host_namespace.asarray([[0, shape[1], shape[1], 0], [0, 0, shape[0], shape[0]], [1, 1, 1, 1.0]])
    moved = matrix @ corners
    return float(abs(moved / moved[2] - corners).max())


def _descend(moving: Levels, fixed: Levels, level: int, generality: int, start: Array) -> Overlay | None:
    xy, _, present, slopes, rates, changes = template = fixed.template(level, generality)
    host, count = host_namespace, changes.shape[0]
    backward, trust = invert(_rescaled(start, 0.5**level)), present * 1.0
    table, step = host.concat([rates, rates[:1]]), 0
    while step < _STEPS:
        step += 1
        values = moving.sample(level, template, backward)
        known = present & host.isfinite(values)
        table[-1] = host.where(known, values, 0.0)
        moments = (table * (known * trust)) @ table.T
        if not (total := moments[-3, -3]) >= _MIN_POINTS:
            return None
        amounts = solve(moments[:-1, :-1], moments[:-1, -1])
        if not amounts[-1] > 0:  # the gain
            return None
        move = invert(cayley((amounts[:count] / amounts[-1] @ changes.reshape(count, 9)).reshape(3, 3)))
        backward = backward @ move
        # Cauchy's weights, so that what moved or changed has little say.
        variance = max(moments[-1, -1] - amounts @ moments[:-1, -1], 0) / total + 1e-10
        trust = 1 / (1 + (amounts @ table[:-1] - table[-1]) ** 2 / (9 * variance))
        if travel(move, fixed[level].shape[1:]) < (_COARSE_TOLERANCE if level else _FINE_TOLERANCE):
            break
    # Nothing fixes a shift along stripes.
    xx, mixed, yy = ((gx * gy * known).sum() for gx, gy in itertools.combinations_with_replacement(slopes, 2))
    if not xx * yy - mixed**2 > _MIN_ISOTROPY * (xx + yy) ** 2:
        return None
    # A ramp of light is no evidence, so it is taken out of both images.
    light = moments[-5:-2, -2:]
    spread = moments[-2:, -2:] - light.T @ solve(moments[-5:-2, -5:-2], light)
    correlation = float(spread[0, 1] / host.sqrt(spread[0, 0] * spread[1, 1]))
    overlap = total / xy.shape[0]
    steepness = (moments[0, 0] + moments[1, 1]) / max(fixed[level].shape) ** 2
    samples = overlap * math.prod(fixed[level].shape) * steepness / spread[0, 0] / (2 * math.pi)
    significance = float(host.arctanh(min(correlation, 1 - 1e-9)) * host.sqrt(samples))
    matrix = _rescaled(invert(backward), 2.0**level)
    if not host.isfinite(matrix).all():
        return None
    inliers, rms = known & (trust > 0.5), float(host.sqrt(variance * total / steepness) / amounts[-1])
    deviation = rms / math.sqrt(total)
    return Overlay(matrix, correlation, significance, overlap, step, xy, inliers, rms, deviation)


def _refine(
    moving: Levels, fixed: Levels, generality: int, start: Array, levels: Iterable[int]
) -> Overlay | None:
    found, steps = None, 0
    for level in levels:
        if (found := _descend(moving, fixed, level, generality, start)) is None:
            return None
        start, steps = found.matrix, steps + found.iterations
    if found and found.correlation > _MIN_CORRELATION and found.significance > _MIN_SIGNIFICANCE:
        return found._replace(iterations=steps)
    return None


def _moved(moving: Levels, level: int, matrices: Array, shape: tuple[int, ...]) -> Array:
    xp, plane = namespace(moving[level]), moving.shown(level)[0, ...]
    return xp.stack([warp(plane, each, shape=shape, fill=math.nan) for each in matrices])


def _search(moving: Levels, fixed: Levels, level: int, angles: int, zooms: tuple[float, ...]) -> Array:
    """The best of some turns and zooms about the centre, each at its best shift."""
    host, shape = host_namespace, moving[level].shape[1:]
    center, turns = shift_matrix((shape[1] / 2, shape[0] / 2)), []
    for zoom, index in itertools.product(zooms, range(angles)):
        cos, sin = (zoom * each(2 * math.pi * index / angles) for each in (math.cos, math.sin))
        turns.append(center @ host.asarray([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ invert(center))
    peak = find_peak(_moved(moving, level, host.stack(turns), shape), fixed.shown(level))
    return _rescaled(shift_matrix((peak.x, peak.y)) @ turns[peak.plane], 2.0**level)


def _unless_periodic(
    moving: Levels, fixed: Levels, generality: int, found: Overlay | None, peak: Peak, level: int
) -> Overlay | None:
    if found is None:
        return None
    for x, y in peak.echoes:
        start = shift_matrix(((x - peak.x) * 2**level, (y - peak.y) * 2**level)) @ found.matrix
        other = _refine(moving, fixed, generality, start, range(level, -1, -1))
        if other and travel(other.matrix @ invert(found.matrix), fixed.shape) > 1:
            return None if 1 - other.correlation < _AS_WELL * (1 - found.correlation) + _NEGLIGIBLE else found
    return found


def find_shift(moving: Levels, fixed: Levels) -> Overlay | None:
    """A reduced pair is tried first. A small overlap or fine grain may show only in a larger one."""
    coarsest, usual = (_level_for(pixels, moving, fixed) for pixels in (_SWEEP_PIXELS, _SEARCH_PIXELS))
    for level in range(coarsest, max(usual - 3, -1), -1):
        peak = find_peak(moving.shown(level), fixed.shown(level))
        start = shift_matrix((peak.x * 2**level, peak.y * 2**level))
        # A shift comes out right to a fraction of a pixel, so every other level will do.
        found = _refine(moving, fixed, 0, start, [*range(level, 0, -2), 0]) if peak.is_distinct else None
        # On so few pixels a peak can stand out by chance, so only a close fit settles it.
        if found and (level <= usual or found.correlation > _CLOSE_CORRELATION):
            return _unless_periodic(moving, fixed, 0, found, peak, level)
    return None


def is_borne_out(moving: Levels, fixed: Levels, model: type[Transform], matrix: Array) -> bool:
    """Whether a fit at a coarse level, where noise matters less, stays by a matrix."""
    level = _level_for(_SWEEP_PIXELS, moving, fixed)
    found = _descend(moving, fixed, level, model.generality, matrix)
    if found is None or not found.correlation > _MIN_CORRELATION:
        return False
    return travel(found.matrix @ invert(matrix), fixed.shape) < _SAME_PLACE


def overlay(moving: Levels, fixed: Levels, model: type[Transform]) -> Overlay | None:
    """How two images lie on each other, or None unless one way stands out."""
    if min(*moving.shape, *fixed.shape) < MIN_SIDE:
        return None
    if model.generality == 0:
        return find_shift(moving, fixed)
    level, coarse = (_level_for(pixels, moving, fixed) for pixels in (_SEARCH_PIXELS, _SWEEP_PIXELS))
    for angles, zooms in (1, _ZOOMS[:1]), (_ANGLES, _ZOOMS if model.generality > 1 else _ZOOMS[:1]):
        start = _search(moving, fixed, coarse, angles, zooms)
        if rough := _refine(moving, fixed, model.generality, start, range(coarse, level - 1, -1)):
            # The steps improve any pair somewhat, so the result must stand out as a shift would.
            matrix = _rescaled(rough.matrix, 0.5**level)[None, ...]
            peak = find_peak(_moved(moving, level, matrix, fixed[level].shape[1:]), fixed.shown(level))
            if peak.is_distinct and max(abs(peak.x), abs(peak.y)) <= 1:
                found = _refine(
                    moving, fixed, model.generality, rough.matrix, range(max(level - 1, 0), -1, -1)
                )
                return _unless_periodic(moving, fixed, model.generality, found, peak, level)
    return None
