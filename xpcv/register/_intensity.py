"""Alignment by intensity: a search on reduced images, then Gauss-Newton steps from coarse to fine.

The steps are inverse compositional (Baker and Matthews, 2004), and allow for a gain and a ramp of light.
"""

import itertools
import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, HasAlpha
from xpcv.backend.arrays import device, host_namespace, like, namespace, to_numpy
from xpcv.backend.dtypes import clamp, finite
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.filters._separable import blur_known, blur_planes
from xpcv.geometry import Transform
from xpcv.geometry._matrices import affine_matrix, apply_matrix, cayley, generators, invert, solve
from xpcv.register._correlation import detail, find_peak
from xpcv.transform import warp
from xpcv.transform._sampling import sample_planes

_BLUR, _MARGIN = 1.0, 2  # of each level, and the pixels at its border that the blur falsifies
_SEARCH_PIXELS, _SWEEP_PIXELS, _MIN_SIDE = 2**15, 2**13, 16
_POINTS, _MIN_POINTS = 2**13, 50
_STEPS, _COARSE_TOLERANCE, _FINE_TOLERANCE = 30, 0.1, 0.005
_ANGLES, _ZOOMS = 36, (1.0, 0.85, 1.18)
# Smooth images have few independent samples, and often correlate by chance: Fisher's z must be this high too.
_MIN_CORRELATION, _MIN_SIGNIFICANCE = 0.5, 9.0


class _Template(NamedTuple):
    """(N, 2) pixels, which are known, and the (N, P + 4) rates at which warp and light change them."""

    xy: Array
    known: Array
    rates: Array
    changes: Array  # (P, 3, 3), on the host


class Overlay(NamedTuple):
    """A host matrix from the moving image to the fixed, and how well the pixels that it rests on agree."""

    matrix: Array
    correlation: float
    significance: float
    overlap: float
    iterations: int
    # The fixed image's pixels, which of them agree, and the distance that their differences amount to.
    xy: Array
    inliers: Array
    rms: float


def _strongest_pixels(strength: Array) -> tuple[Array, Array]:
    """The x and y of the greatest value in each cell of a grid."""
    xp, cell = namespace(strength), math.ceil(math.sqrt(math.prod(strength.shape) / _POINTS))
    cell = min(cell, *strength.shape)
    rows, columns = strength.shape[0] // cell, strength.shape[1] // cell
    cells = xp.reshape(strength[: rows * cell, : columns * cell], (rows, cell, columns, cell))
    best = xp.argmax(xp.reshape(xp.permute_dims(cells, (0, 2, 1, 3)), (rows * columns, -1)), axis=1)
    index = xp.arange(rows * columns, device=device(strength))
    return index % columns * cell + best % cell, index // columns * cell + best // cell


class Levels:
    """A smooth pyramid of an (H, W, C) image, NaN where it is unknown. Level n has every 2ⁿth pixel."""

    def __init__(self, image: Array, has_alpha: HasAlpha, mask: ArrayLike | None = None) -> None:
        xp, planes = namespace(image), gray_planes(image, -1, has_alpha, mask, centered=True)[0]
        span, mean = measure_contrast(planes).span[0], xp.mean(planes)
        self._blur = blur_planes
        if not bool(xp.isfinite(mean)):
            self._blur, known = blur_known, xp.isfinite(planes)
            planes = xp.where(known, planes, xp.nan)
            mean = xp.sum(finite(planes)) / (xp.sum(xp.astype(known, planes.dtype)) + 1e-9)
        # Hot pixels stay with the sensor, and must not outweigh the scene.
        planes = clamp((planes - mean) / xp.where(span > 0, span, 1.0), -1.0, 1.0)
        self.shape, self._planes = (image.shape[0], image.shape[1]), [self._blur(planes, _BLUR)]
        self._details: dict[int, Array] = {}
        self._templates: dict[tuple[int, int], _Template] = {}

    def __getitem__(self, level: int) -> Array:
        while len(self._planes) <= level:
            self._planes.append(self._blur(self._planes[-1][:, ::2, ::2], _BLUR))
        return self._planes[level]

    def detail(self, level: int) -> Array:
        if level not in self._details:
            self._details[level] = detail(self[level])
        return self._details[level]

    def template(self, level: int, generality: int) -> _Template:
        if (level, generality) not in self._templates:
            self._templates[level, generality] = self._template(level, generality)
        return self._templates[level, generality]

    def _template(self, level: int, generality: int) -> _Template:
        plane, xp = self[level][0, ...], namespace(self[level])
        inner = plane[_MARGIN - 1 : 1 - _MARGIN, _MARGIN - 1 : 1 - _MARGIN]
        gx, gy = inner[1:-1, 2:] - inner[1:-1, :-2], inner[2:, 1:-1] - inner[:-2, 1:-1]
        x, y = _strongest_pixels(gx * gx + gy * gy)
        gx, gy, values = (xp.astype(each[y, x], xp.float64) for each in (gx, gy, inner[1:-1, 1:-1]))
        xy, side = xp.astype(xp.stack([x, y], axis=1) + _MARGIN, xp.float64), max(plane.shape)
        u, v, one = xy[:, 0] / side, xy[:, 1] / side, xp.ones_like(values)
        outer = (
            xp.stack([gx, gy, -gx * u - gy * v], axis=1)[..., None]
            * xp.stack([u, v, one], axis=1)[:, None, :]
        )
        changes, scaling = generators(generality, 2), host_namespace.asarray([side, side, 1.0])
        rates = xp.reshape(outer, (-1, 9)) @ like(changes.reshape(-1, 9).T * (side / 2), xy)
        rates = xp.concat([rates, xp.stack([u, v, one, values], axis=1)], axis=1)
        known = xp.isfinite(gx + gy + values)
        return _Template(xy, known, finite(rates), changes * scaling[:, None] / scaling)


def _level_for(pixels: int, *images: Levels) -> int:
    wanted = math.ceil(math.log(max(math.prod(each.shape) for each in images) / pixels, 4))
    return max(0, min(wanted, int(math.log2(min(min(each.shape) for each in images) / _MIN_SIDE))))


def _rescaled(matrix: Array, factor: float) -> Array:
    scaling = host_namespace.asarray([factor, factor, 1.0])
    return matrix * scaling[:, None] / scaling


def shift_matrix(shift: ArrayLike) -> Array:
    return affine_matrix(host_namespace.eye(2), host_namespace.asarray(shift, dtype=float))


def _descend(moving: Levels, fixed: Levels, level: int, generality: int, start: Array) -> Overlay | None:
    (xy, present, rates, changes), plane = fixed.template(level, generality), moving[level]
    xp, host, count = namespace(plane), host_namespace, changes.shape[0]
    backward, trust = invert(_rescaled(start, 0.5**level)), xp.ones_like(xy[:, 0])
    corners = host.asarray([[0, 0], [1, 0], [1, 1], [0, 1.0]]) * fixed[level].shape[:0:-1]
    step = 0
    while step < _STEPS:
        step += 1
        source = apply_matrix(like(backward, xy), xy)
        values = xp.astype(sample_planes(plane, source[None, ...], 1 if level else 3)[0, ...], xp.float64)
        known = present & xp.isfinite(values)
        for axis in (0, 1):
            known &= (source[:, axis] >= _MARGIN) & (source[:, axis] <= plane.shape[2 - axis] - 1 - _MARGIN)
        table = xp.concat([rates, xp.where(known, values, 0.0)[:, None]], axis=1)
        weights = xp.where(known, trust, 0.0)
        moments = to_numpy((table * weights[:, None]).mT @ table)
        if not (total := moments[-3, -3]) >= _MIN_POINTS:
            return None
        amounts = solve(moments[:-1, :-1], moments[:-1, -1])
        if not amounts[-1] > 0:  # the gain
            return None
        move = invert(cayley(host.tensordot(amounts[:count] / amounts[-1], changes, axes=1)))
        backward = backward @ move
        # Cauchy's weights, so that what moved or changed has little say.
        variance = max(moments[-1, -1] - amounts @ moments[:-1, -1], 0) / total + 1e-10
        trust = 1 / (1 + (table @ like(host.append(amounts, -1), xy)) ** 2 / float(9 * variance))
        if abs(apply_matrix(move, corners) - corners).max() < (
            _COARSE_TOLERANCE if level else _FINE_TOLERANCE
        ):
            break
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
    return Overlay(matrix, correlation, significance, overlap, step, xy * 2**level, inliers, rms)


def _refine(moving: Levels, fixed: Levels, generality: int, start: Array, levels: range) -> Overlay | None:
    found, steps = None, 0
    for level in levels:
        if (found := _descend(moving, fixed, level, generality, start)) is None:
            return None
        start, steps = found.matrix, steps + found.iterations
    if found and found.correlation > _MIN_CORRELATION and found.significance > _MIN_SIGNIFICANCE:
        return found._replace(iterations=steps)
    return None


def _moved_detail(moving: Levels, level: int, matrices: Array, shape: tuple[int, ...]) -> Array:
    xp, plane = namespace(moving[level]), moving[level][0, ...]
    return detail(xp.stack([warp(plane, each, shape=shape, fill=math.nan) for each in matrices]))


def _search(moving: Levels, fixed: Levels, level: int, angles: int, zooms: tuple[float, ...]) -> Array:
    """The best of some turns and zooms about the centre, each at its best shift."""
    host, shape = host_namespace, moving[level].shape[1:]
    center, turns = shift_matrix((shape[1] / 2, shape[0] / 2)), []
    for zoom, index in itertools.product(zooms, range(angles)):
        cos, sin = (zoom * each(2 * math.pi * index / angles) for each in (math.cos, math.sin))
        turns.append(center @ host.asarray([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ invert(center))
    peak = find_peak(_moved_detail(moving, level, host.stack(turns), shape), fixed.detail(level))
    return _rescaled(shift_matrix((peak.x, peak.y)) @ turns[peak.plane], 2.0**level)


def find_shift(moving: Levels, fixed: Levels) -> Overlay | None:
    """A reduced pair is tried first. A small overlap or fine grain may show only in a larger one."""
    coarsest = _level_for(_SEARCH_PIXELS, moving, fixed)
    for level in range(coarsest, max(coarsest - 3, -1), -1):
        peak = find_peak(moving.detail(level), fixed.detail(level))
        start = shift_matrix((peak.x * 2**level, peak.y * 2**level))
        if peak.is_distinct and (found := _refine(moving, fixed, 0, start, range(level, -1, -1))):
            return found
    return None


def overlay(moving: Levels, fixed: Levels, model: type[Transform]) -> Overlay | None:
    """How two images lie on each other, or None unless one way stands out."""
    if min(*moving.shape, *fixed.shape) < _MIN_SIDE:
        return None
    if model.generality == 0:
        return find_shift(moving, fixed)
    level, coarse = (_level_for(pixels, moving, fixed) for pixels in (_SEARCH_PIXELS, _SWEEP_PIXELS))
    for angles, zooms in (1, _ZOOMS[:1]), (_ANGLES, _ZOOMS if model.generality > 1 else _ZOOMS[:1]):
        start = _search(moving, fixed, coarse, angles, zooms)
        if rough := _refine(moving, fixed, model.generality, start, range(coarse, level - 1, -1)):
            # The steps improve any pair somewhat, so the result must stand out as a shift would.
            matrix = _rescaled(rough.matrix, 0.5**level)[None, ...]
            peak = find_peak(
                _moved_detail(moving, level, matrix, fixed[level].shape[1:]), fixed.detail(level)
            )
            if peak.is_distinct and max(abs(peak.x), abs(peak.y)) <= 1:
                return _refine(
                    moving, fixed, model.generality, rough.matrix, range(max(level - 1, 0), -1, -1)
                )
    return None
