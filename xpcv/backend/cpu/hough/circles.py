"""The kernel that votes for circles and fits them to their edge points."""

import functools
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.hough.offset_voting import (
    BATCH,
    MAX_PIXELS,
    OVERFLOW,
    cast,
    cells_at,
    empty_votes,
    own_points,
    rank_centers,
)
from xpcv.backend.cpu.hough.support import (
    LANES,
    Edges,
    Scratch,
    edges_of,
    in_columns,
    make_scratch,
    supporting_edges,
)
from xpcv.backend.threads import run_bands

if TYPE_CHECKING:
    from xpcv.hough._circles import Step

# The columns of a step: its first four fields, those of `Fitting`, and then its tolerances.
_RADIUS, _CELL, _MIN_VOTES, _SPOKES, _MAX_RESIDUAL, _TWIN_GAP, _TWIN_TOLERANCE = range(7)
_TWIN_FRACTION, _MIN_COSINE, _DAMPING, _MIN_COVERAGE, _TOLERANCES = range(7, 12)


@helper
def _count_runs(sides: NDArray[np.float64], spokes: int) -> int:
    """How many spokes are among three in a row that have the same side."""
    found, since, before, own = 0, 0, sides[spokes - 4], sides[spokes - 3]
    for spoke in range(-2, spokes + 2):
        after = sides[spoke + spokes if spoke < 0 else spoke if spoke < spokes else spoke - spokes]
        since = 3 if abs(before + own + after) == 3 else since - 1
        found, before, own = found + ((since > 0) & (spoke >= 2)), own, after
    return found


@helper
def _step(sums: tuple[Vector, ...], damping: float) -> tuple[float, float, float]:
    """Gauss and Newton's: eliminate the radius, and solve for the centre."""
    uu, uv, vv = simd.total(sums[0]) + damping, simd.total(sums[1]), simd.total(sums[2]) + damping
    su, sv, n = simd.total(sums[3]), simd.total(sums[4]), simd.total(sums[5]) + damping
    ur, vr, sr = simd.total(sums[6]), simd.total(sums[7]), simd.total(sums[8])
    a, b, c = uu - su * su / n, uv - su * sv / n, vv - sv * sv / n
    p, q = ur - su * sr / n, vr - sv * sr / n
    dx, dy = (c * p - b * q) / (a * c - b * b), (a * q - b * p) / (a * c - b * b)
    return dx, dy, (sr - su * dx - sv * dy) / n


@helper
def _fit(
    edges: Edges,
    step: NDArray[np.float64],
    outward: NDArray[np.float64],
    scratch: Scratch,
    signs: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    """A round of measuring along the spokes for each tolerance, and then one for the twin on each side."""
    spokes, fits, pitch = int(step[_SPOKES]), len(step) - _TOLERANCES, outward.shape[1]
    x, y, radius, polarity, found = out[0], out[1], step[_RADIUS], 0.0, 0
    for turn in range(fits + 2):
        tolerance = step[_TOLERANCES + turn] if turn < fits else step[_TWIN_TOLERANCE]
        length = radius if turn < fits else radius + step[_TWIN_GAP] * (2 * (turn - fits) - 1)
        uu = uv = vv = su = sv = n = ur = vr = sr = balance = zero = simd.splat(0.0, LANES)
        # The last fit and the twins need so many spokes, and end when too few are left.
        needed = step[_MIN_COVERAGE] * spokes if turn < fits else step[_TWIN_FRACTION] * found
        for at in range(0, spokes, LANES):
            if turn >= fits - 1 and spokes - at + 1 < needed:
                break
            u, v = simd.load(outward, at, LANES), simd.load(outward, pitch + at, LANES)
            found_x, found_y, cosine = supporting_edges(
                edges, (u * length + x, v * length + y, u, v), tolerance, step[_MIN_COSINE], scratch
            )
            sign = simd.where(cosine > 0, zero + 1, simd.where(cosine < 0, zero - 1, zero))
            dx, dy = found_x - x, found_y - y
            r = simd.where(cosine != 0, simd.sqrt(dx * dx + dy * dy) - radius, 0)
            if turn < fits:
                useful = (cosine != 0) & (abs(r) < step[_MAX_RESIDUAL])
                simd.store(signs, at, simd.where(useful, sign, 0))
                simd.store(signs, pitch + at, sign)
                root = 1 - r * r * (1 / (tolerance * tolerance))
                w = simd.where((cosine != 0) & (sign * polarity >= 0), root * root, 0)
            else:
                useful = sign * simd.load(signs, pitch + at, LANES) < 0
                w = simd.where(useful, zero + 1, 0)
            needed -= simd.count_bits(simd.bits(useful))
            u, v = simd.where(cosine != 0, u, 0), simd.where(cosine != 0, v, 0)
            uu, uv, vv, su, sv = uu + w * u * u, uv + w * u * v, vv + w * v * v, su + w * u, sv + w * v
            n, ur, vr, sr, balance = n + w, ur + w * u * r, vr + w * v * r, sr + w * r, balance + sign
        if turn < fits:
            polarity = simd.total(balance) + 0.5 if turn == 0 else 0.0
            right, down, grown = _step((uu, uv, vv, su, sv, n, ur, vr, sr), step[_DAMPING])
            x, y, radius = x + right, y + down, radius + grown
        elif simd.total(n) > step[_TWIN_FRACTION] * found:
            out[2] = radius + simd.total(sr) / simd.total(n) / 2
        if turn == fits - 1:
            found = _count_runs(signs, spokes) if needed < 1 else 0
            found *= found / spokes >= step[_MIN_COVERAGE]
            out[0], out[1], out[2], out[3] = x, y, radius, found / spokes
            if found == 0:
                break


@kernel
def _search(
    points: NDArray[np.float64],
    edges: Edges,
    steps: NDArray[np.float64],
    outward: NDArray[np.float64],
    beside: float,
    counts: NDArray[np.int64],
    out: NDArray[np.float64],
    start: int,
    stop: int,
) -> int:
    """Append up to `counts` circles of each step to `out`, and lower those to how many. Returns the total."""
    total = 0
    cells, signs, pitch = np.empty(BATCH, np.uint32), np.empty(2 * outward.shape[2]), points.shape[1]
    for index in range(start, stop):
        step, own = steps[index], out[total : total + counts[index]]
        radius, cell, widest = step[_RADIUS], step[_CELL], step[_TWIN_TOLERANCE]
        shape = int(edges[3] / cell) + 2, int(edges[4] / cell) + 2
        votes = empty_votes(shape)
        for first in range(0, pitch, BATCH // 2):
            count = 0
            for at in range(first, min(first + BATCH // 2, pitch), LANES):
                x, y = simd.load(points, at, LANES), simd.load(points, pitch + at, LANES)
                u, v = simd.load(points, 2 * pitch + at, LANES), simd.load(points, 3 * pitch + at, LANES)
                for way in (radius, -radius):
                    simd.store(cells, count, cells_at(x + u * way, y + v * way, cell, shape))
                    count += LANES
            if cast(votes, cells, count) >> 15:
                return OVERFLOW
        for column in range(_TOLERANCES, len(step)):
            widest = max(widest, step[column])
        scratch = make_scratch(widest)
        counts[index] = rank_centers(votes, shape, cell, beside, step[_MIN_VOTES], own)
        for peak in range(counts[index]):
            _fit(edges, step, outward[index], scratch, signs, own[peak])
        total += counts[index]
    return total


@functools.lru_cache(maxsize=16)
def _tables(steps: tuple["Step", ...]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The steps' columns, and their spokes."""
    columns = np.array([(*step[:4], *step.fitting, *step.tolerances) for step in steps])
    spokes, rank = columns[:, _SPOKES, None], np.arange(columns[:, _SPOKES].max())
    angles = np.where(rank < spokes, 2 * np.pi * rank / spokes, np.nan)
    return columns, in_columns(np.stack([np.cos(angles), np.sin(angles)], axis=2))


def search_radii(
    xy: NDArray[np.float64],
    edges: tuple[NDArray, ...],
    steps: tuple["Step", ...],
    beside: float,
    counts: list[int],
) -> tuple[NDArray[np.float64], list[int]]:
    images, height, width = edges[2].shape
    if max(height * width, len(xy)) > MAX_PIXELS or not 0 <= beside <= 1:
        return NotImplemented

    def search(points: NDArray, own: Edges, found: NDArray, start: int, stop: int) -> NDArray:
        out = np.empty((sum(counts[start:stop]), 4))
        total = _search(points, own, *_tables(steps), beside, found, out, start, stop)
        return NotImplemented if total == OVERFLOW else out[:total].copy()

    found = np.array([counts] * images)
    fits: list[NDArray] = []
    for image, part in enumerate(own_points(edges[3], images)):
        points = in_columns(np.concatenate([xy[part], edges[1][part]], axis=1))
        own = edges_of(edges, image)
        fits += run_bands(search, len(steps), points, own, found[image], cost=20 * points.size)
    if any(each is NotImplemented for each in fits):
        return NotImplemented
    if images == 1:
        return np.concatenate(fits)[None], found[0].tolist()
    widths = found.max(axis=0)
    rank = np.concatenate([np.arange(width) for width in widths])
    out = np.zeros((images, len(rank), 4))
    out[rank < found.repeat(widths, axis=1)] = np.concatenate(fits)
    return out, widths.tolist()
