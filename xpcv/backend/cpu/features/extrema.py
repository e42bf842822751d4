"""The kernel that builds the scale space and searches its differences.

An octave streams through rings of rows, in strips narrow enough to stay in the cache. Symmetric filters
commute with mirroring, so only the first layer is extended, and nothing else knows of a border.
"""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    MIRROR,
    border_index,
    copy_row,
    fetch_ahead,
    to_cache_line,
)
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.features.scale_space import decimate_planes
from xpcv.backend.threads import run_bands

_STRIP = 512
_BORDER = 64  # columns on each side of a strip: more than the radii of all the blurs together
_PITCH = _STRIP + 2 * _BORDER + 48
_Criteria = tuple[float, int, int, float]  # the fields of `features._extrema.Criteria`
_Lines = tuple[int, int, int]


@helper
def _blur_two_rows(
    buffer: NDArray[np.float32],
    slots: NDArray[np.int64],
    layer: int,
    row: int,
    taps: NDArray[np.float32],
    radius: int,
    extent: int,
    span: int,
) -> None:
    """Make `row` and the next of `layer`, to `extent` beyond the strip. Its `taps` start at the centre.

    The two share their loads on the way down.
    """
    line, finer = slots[6, 0], np.uint64(layer - 1)
    for x in range(-(extent + radius) & -16, span + extent + radius, LANES):
        above = simd.load(buffer, slots[finer, np.uint64(row)] + x, LANES)
        below = simd.load(buffer, slots[finer, np.uint64(row + 1)] + x, LANES)
        first, second = above * taps[finer, 0], below * taps[finer, 0]
        for i in range(1, radius + 1):
            higher = simd.load(buffer, slots[finer, np.uint64(row - i)] + x, LANES)
            lower = simd.load(buffer, slots[finer, np.uint64(row + 1 + i)] + x, LANES)
            first, second = (
                first + (higher + below) * taps[finer, np.uint64(i)],
                second + (above + lower) * taps[finer, np.uint64(i)],
            )
            above, below = higher, lower
        simd.store(buffer, line + x, first)
        simd.store(buffer, line + _PITCH + x, second)
    for x in range(-extent & -16, span + extent, LANES):
        upper, under = line + x, line + _PITCH + x
        first, second = (
            simd.load(buffer, upper, LANES) * taps[finer, 0],
            simd.load(buffer, under, LANES) * taps[finer, 0],
        )
        for i in range(1, radius + 1):
            first += (simd.load(buffer, upper - i, LANES) + simd.load(buffer, upper + i, LANES)) * taps[
                finer, np.uint64(i)
            ]
            second += (simd.load(buffer, under - i, LANES) + simd.load(buffer, under + i, LANES)) * taps[
                finer, np.uint64(i)
            ]
        simd.store(buffer, slots[layer, np.uint64(row)] + x, first)
        simd.store(buffer, slots[layer, np.uint64(row + 1)] + x, second)


@helper
def _parabola(before: Vector, middle: Vector, after: Vector, t: float) -> tuple[Vector, Vector, Vector]:
    """Its value, slope and curvature at `t`."""
    slope, curvature = (after - before) * 0.5, after + before - middle * 2
    return middle + (slope + curvature * t * 0.5) * t, slope + curvature * t, curvature


@helper
def _refine(cube: NDArray[np.float64], criteria: _Criteria) -> tuple[bool, float, float, float, float]:
    """`refine_cubes` for one cube of (y, x, layer) with a spare fourth layer."""
    edge_ratio, _, newton_steps, max_last_step = criteria
    x = y = s = dx = dy = ds = value = 0.0
    for step in range(newton_steps):
        top = _parabola(simd.load(cube, 0, 4), simd.load(cube, 4, 4), simd.load(cube, 8, 4), x)
        middle = _parabola(simd.load(cube, 12, 4), simd.load(cube, 16, 4), simd.load(cube, 20, 4), x)
        bottom = _parabola(simd.load(cube, 24, 4), simd.load(cube, 28, 4), simd.load(cube, 32, 4), x)
        level, slope_y, curvature_y = _parabola(top[0], middle[0], bottom[0], y)
        slope_x, twist, _ = _parabola(top[1], middle[1], bottom[1], y)
        curvature_x = _parabola(top[2], middle[2], bottom[2], y)[0]
        value, gs, ss = _parabola(level[0], level[1], level[2], s)
        gx, xs, _ = _parabola(slope_x[0], slope_x[1], slope_x[2], s)
        gy, ys, _ = _parabola(slope_y[0], slope_y[1], slope_y[2], s)
        xx, yy = (
            _parabola(curvature_x[0], curvature_x[1], curvature_x[2], s)[0],
            _parabola(curvature_y[0], curvature_y[1], curvature_y[2], s)[0],
        )
        xy = _parabola(twist[0], twist[1], twist[2], s)[0]
        planar = xx * yy - xy * xy
        if (
            step == 0
            and not (xx + yy) * (xx + yy) * edge_ratio < (edge_ratio + 1) * (edge_ratio + 1) * planar
        ):
            return False, x, y, s, value
        lean_x, lean_y = (yy * xs - xy * ys) / planar, (xx * ys - xy * xs) / planar
        ds = (lean_x * gx + lean_y * gy - gs) / (ss - lean_x * xs - lean_y * ys)
        dx, dy = (xy * gy - yy * gx) / planar - lean_x * ds, (xy * gx - xx * gy) / planar - lean_y * ds
        x, y, s = min(max(x + dx, -1.0), 1.0), min(max(y + dy, -1.0), 1.0), min(max(s + ds, -1.0), 1.0)
        value += 0.5 * (gx * dx + gy * dy + gs * ds)
    return dx * dx + dy * dy + ds * ds < max_last_step**2 and max(abs(x), abs(y), abs(s)) < 1, x, y, s, value


@helper
def _planar_extrema(buffer: NDArray[np.float32], lines: _Lines, at: int, floor: float) -> int:
    """As bits, which of LANES differences pass the floor and may lead their six nearest neighbours."""
    above, middle, below = lines
    own = simd.load(buffer, middle + at, LANES)
    candidates = simd.bits(abs(own) > floor)
    if candidates:
        high = low = simd.load(buffer, middle + at - 1, LANES)
        for other in (middle + 1, above, below, middle - _PITCH, middle + _PITCH):
            value = simd.load(buffer, other + at, LANES)
            high, low = simd.maximum(high, value), simd.minimum(low, value)
        candidates &= simd.bits((own >= high) | (own <= low))
    return candidates


@helper
def _copy_if_leading(buffer: NDArray[np.float32], lines: _Lines, at: int, cube: NDArray[np.float64]) -> bool:
    own = buffer[np.uint64(lines[1] + at)]
    size, leads = abs(own), True
    sign = own / size
    for layer in range(3):
        for y in range(3):
            for x in range(3):
                value = buffer[np.uint64(lines[y] + at + (layer - 1) * _PITCH + x - 1)] * sign
                leads &= size > value if 9 * layer + 3 * y + x < 13 else size >= value
                cube[12 * y + 4 * x + layer] = value
    return leads


@helper
def _load_mirrored(
    buffer: NDArray[np.float32],
    at: int,
    source: NDArray[np.float32],
    row: int,
    width: int,
    left: int,
    right: int,
) -> None:
    """Columns `left` to `right` of the row that starts at `row`, so that column 0 would land on `at`."""
    first, last = max(left, 0), min(right, width)
    copy_row(buffer, at + first, source, row + first, last - first)
    for x in range(left, first):
        buffer[at + x] = source[row + border_index(x, width, MIRROR)]
    for x in range(last, right):
        buffer[at + x] = source[row + border_index(x, width, MIRROR)]
    for x in range(first, last, LANES):
        fetch_ahead(source, row + 2 * width + x)


@helper
def _subtract_layers(
    buffer: NDArray[np.float32], slots: NDArray[np.int64], variances: NDArray[np.float32], row: int, span: int
) -> _Lines:
    """Take a row's five differences, or Laplacians. Returns where the last three rows of them start."""
    ring, size = slots[6, 0] + 2 * _PITCH, 5 * _PITCH
    lines = ring + (row + 1) % 3 * size, ring + (row + 2) % 3 * size, ring + row % 3 * size
    for layer in range(len(variances)):
        above, own, below = slots[layer, max(row - 1, 0)], slots[layer, row], slots[layer, row + 1]
        for x in range(-16, span + 1, 16):
            twice = simd.load(buffer, own + x, 16) * 2
            across = simd.load(buffer, own + x - 1, 16) + simd.load(buffer, own + x + 1, 16) - twice
            down = simd.load(buffer, above + x, 16) + simd.load(buffer, below + x, 16) - twice
            simd.store(buffer, lines[2] + layer * _PITCH + x, (across + down) * variances[layer])
    for x in range(-16, -16 if len(variances) else span + 1, 16):
        finer = simd.load(buffer, slots[0, np.uint64(row)] + x, 16)
        for layer in range(5):
            coarser = simd.load(buffer, slots[layer + 1, np.uint64(row)] + x, 16)
            simd.store(buffer, lines[2] + layer * _PITCH + x, coarser - finer)
            finer = coarser
    return lines


@helper
def _search_line(
    buffer: NDArray[np.float32],
    lines: _Lines,
    layer: int,
    columns: tuple[int, int],
    limits: tuple[float, _Criteria, int],
    cube: NDArray[np.float64],
    found: NDArray[np.float64],
    count: int,
    key: int,
    out: NDArray[np.float32],
) -> int:
    """Add the extrema of one row of one layer, whose column 0 has `key`, to the `count` that are `found`."""
    (first, last), (floor, criteria, width) = columns, limits
    for x in range(0, last, LANES):
        fetch_ahead(out, key + 2 * width + x)
        candidates = _planar_extrema(buffer, lines, layer * _PITCH + x, floor)
        while candidates:
            column = x + simd.lowest_bit(candidates)
            candidates &= candidates - 1
            if first <= column < last and _copy_if_leading(buffer, lines, layer * _PITCH + column, cube):
                valid, found[count, 1], found[count, 2], found[count, 3], value = _refine(cube, criteria)
                own = buffer[lines[1] + layer * _PITCH + column]
                found[count, 0], found[count, 4] = key + column, math.copysign(value, own)
                count += valid
    return count


@kernel
def _search_rows(
    source: NDArray[np.float32],
    shape: tuple[int, ...],
    taps: NDArray[np.float32],
    variances: NDArray[np.float32],
    rings: tuple[NDArray[np.int64], NDArray[np.int64], int],
    floor: NDArray[np.float32],
    criteria: _Criteria,
    out: NDArray[np.float32],
    start: int,
    stop: int,
) -> NDArray[np.float64]:
    """Write rows start..stop of layers 1 to 3, and return extrema as rows of key, x, y, layer and value."""
    images, height, width = shape
    lags, slots, size = rings
    margin = criteria[1]
    halo, buffer = lags[5] + 1, np.zeros(size, np.float32)
    buffer = buffer[to_cache_line(buffer) :]
    cube, found, count = np.zeros(36), np.empty((8 * _STRIP, 5)), 0
    for image in range(start // height, (stop - 1) // height + 1):
        first, last = max(start - image * height, 0), min(stop - image * height, height)
        for left in range(0, width, _STRIP):
            span, limits = min(_STRIP, width - left), (floor[image], criteria, width)
            columns = margin - left, min(span, width - margin - left)
            for newest in range(0, last - first + 2 * halo, 2):  # rows count from `halo` above the band
                for row in (newest, newest + 1):
                    at = (image * height + border_index(first - halo + row, height, MIRROR)) * width
                    _load_mirrored(
                        buffer, slots[0, row] - left, source, at, width, left - halo, left + span + halo
                    )
                for layer in range(1, 6):  # each gets two more rows once its source has enough
                    lag = lags[layer]
                    if newest + 1 >= 2 * lag:
                        _blur_two_rows(
                            buffer, slots, layer, newest - lag, taps, lag - lags[layer - 1], halo - lag, span
                        )
                if newest + 1 < 2 * lags[5]:
                    continue
                if count + 6 * _STRIP > len(found):
                    full, found = found, np.empty((2 * len(found), 5))
                    for at in range(count):
                        simd.store(found, 5 * at, simd.load(full, 5 * at, 5))
                for row in (newest - lags[5], newest - lags[5] + 1):
                    y, lines = first - halo + row, _subtract_layers(buffer, slots, variances, row, span)
                    for layer in range(1, 4):
                        key = (((layer - 1) * images + image) * height + y) * width + left
                        if first <= y < last:
                            copy_row(out, key, buffer, slots[layer, row], span)
                        if max(first, margin) <= y - 1 < min(last, height - margin):
                            count = _search_line(
                                buffer, lines, layer, columns, limits, cube, found, count, key - width, out
                            )
    return found[:count]


def _lay_rings(radii: list[int], height: int) -> tuple[np.ndarray, np.ndarray, int]:
    """How many rows each layer trails the first by, where each of its rows lies in the buffer, and its size.

    A seventh ring holds two rows between the passes of a blur, and three rows of differences follow it.
    """
    lags = np.cumsum([0, *radii])
    halo = lags[-1] + 1
    rings = np.append(2 + np.maximum(halo - lags, [*(2 * radius for radius in radii), 0]), 2)
    rows = (np.cumsum(rings) - rings)[:, None] + np.arange(height + 2 * halo + 2) % rings[:, None]
    return lags, rows * _PITCH + _BORDER + 16, int(rings.sum() + 16) * _PITCH


def search_differences(
    base: NDArray[np.float32],
    shapes: tuple[tuple[int, int], ...],
    steps: tuple[tuple[float, ...], ...],
    variances: tuple[float, ...] | None,
    floor: NDArray[np.float32],
    criteria: _Criteria,
) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.float32]]:
    images, gains = len(base), np.array(variances or (), np.float32)
    if variances:
        steps = (*steps, (1.0, 1.0, 1.0))  # unused, but it keeps the rows on both sides of the last layer's
    radii = [len(taps) // 2 for taps in steps]
    halves = np.array(
        [(*taps[radius:], *[0] * (max(radii) - radius)) for taps, radius in zip(steps, radii, strict=True)],
        np.float32,
    )
    pyramid = np.empty(3 * images * sum(map(math.prod, shapes)), np.float32)
    tables, start, rings = [], 0, _lay_rings(radii, base.shape[1])
    for octave, (height, width) in enumerate(shapes, 1):
        layers = pyramid[start : start + 3 * base.size]
        arguments = flat(base), base.shape, halves, gains, rings, frozen(floor), tuple(criteria), layers
        for table in run_bands(_search_rows, images * height, *arguments, cost=width * (1 + height // 64)):
            table[:, 0] += start
            tables.append(table)
        start += layers.size
        if octave < len(shapes):
            base = decimate_planes(layers[2 * base.size :].reshape(base.shape))
    table = np.concatenate(tables)
    table = table[np.argsort(table[:, 0])]
    return pyramid, table[:, 0].astype(np.int64), table[:, 1:].astype(np.float32)
