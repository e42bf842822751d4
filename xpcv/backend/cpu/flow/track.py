"""The kernel of the point tracker."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_RAMP = np.arange(8, dtype=np.float32)
_NO_MOMENTS = (0.0,) * 10


@helper
def _copy_block(
    planes: NDArray,
    shape: tuple[int, ...],
    image: int,
    left: int,
    top: int,
    rows: int,
    columns: int,
    out: NDArray,
) -> None:
    """Pixels from (left, top), with NaN outside the image. `columns` is a multiple of 8."""
    _, height, width = shape
    for row in range(rows):
        at, usable = (image * height + top + row) * width + left, 0 <= top + row < height
        for x in range(0, columns, 8):
            if not usable or 0 <= at + x <= len(planes) - 8:
                place = simd.convert(simd.load(_RAMP, 0, 8), np.int32) + (left + x)
                values = simd.load(planes, at + x, 8) if usable else simd.splat(np.float32(np.nan), 8)
                simd.store(out, row * columns + x, simd.where((place >= 0) & (place < width), values, np.nan))
            else:
                for lane in range(x, x + 8):
                    out[row * columns + lane] = planes[at + lane] if 0 <= left + lane < width else np.nan


@helper
def _across(source: NDArray, at: int, part: float) -> Vector:
    left = simd.load(source, at, 8)
    return left + (simd.load(source, at + 1, 8) - left) * part


@helper
def _take_template(
    source: NDArray,
    at: int,
    pitch: int,
    x: float,
    y: float,
    side: int,
    unit: float,
    patch: NDArray,
    template: NDArray,
    base: int,
) -> None:
    """Fill the template, in columns of 8, with its values and gradients.

    Values are NaN where pixels are missing. All three are 0 beyond the window.
    """
    span = len(patch) // (side + 2)
    for column in range(0, side + 2, 8):
        upper = _across(source, at + column, x)
        for row in range(side + 2):
            lower = _across(source, at + (row + 1) * pitch + column, x)
            simd.store(patch, row * span + column, upper + (lower - upper) * y)
            upper = lower
    for column in range(0, side, 8):
        within = simd.load(_RAMP, 0, 8) < side - column
        for row in range(1, side + 1):
            middle = row * span + column + 1
            value = simd.load(patch, middle, 8)
            gx = (simd.load(patch, middle + 1, 8) - simd.load(patch, middle - 1, 8)) * unit
            gy = (simd.load(patch, middle + span, 8) - simd.load(patch, middle - span, 8)) * unit
            simd.store(template, base, simd.where(within, value + (gx + gy) * 0, 0))
            simd.store(template, base + 8, simd.where(within, gx, 0))
            simd.store(template, base + 16, simd.where(within, gy, 0))
            base += 24


@helper
def _compare(
    source: NDArray,
    at: int,
    pitch: int,
    x: float,
    y: float,
    side: int,
    template: NDArray,
    base: int,
    level: float,
    careful: bool,
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The sums of the change times the gradients, the value less `level`, and 1.

    If `careful`, which skips missing pixels, also those of the products of these four with each other.
    """
    xt = yt = vt = t1 = xx = xy = yy = xv = yv = vv = x1 = y1 = v1 = count = simd.splat(np.float32(0), 8)
    for column in range(0, side, 8):
        upper, within = _across(source, at + column, x), simd.load(_RAMP, 0, 8) < side - column
        for row in range(1, side + 1):
            lower, v = _across(source, at + row * pitch + column, x), simd.load(template, base, 8)
            t, v = v - (upper + (lower - upper) * y), v - level
            gx, gy = simd.load(template, base + 8, 8), simd.load(template, base + 16, 8)
            known = within & (abs(t) < np.inf) if careful else within
            t = simd.where(known, t, 0)
            if careful:
                gx, gy, v = simd.where(known, gx, 0), simd.where(known, gy, 0), simd.where(known, v, 0)
                xx, xy, yy, xv, yv, vv = (
                    xx + gx * gx,
                    xy + gx * gy,
                    yy + gy * gy,
                    xv + gx * v,
                    yv + gy * v,
                    vv + v * v,
                )
                x1, y1, v1, count = x1 + gx, y1 + gy, v1 + v, simd.where(known, count + 1, count)
            xt, yt, vt, t1, upper, base = xt + gx * t, yt + gy * t, vt + v * t, t1 + t, lower, base + 24
    return (_total(xt), _total(yt), _total(vt), _total(t1)), (
        _total(xx),
        _total(xy),
        _total(yy),
        _total(xv),
        _total(yv),
        _total(vv),
        _total(x1),
        _total(y1),
        _total(v1),
        _total(count),
    )


@helper
def _total(sums: Vector) -> float:
    return float(np.float64(simd.total(sums)))


@helper
def _step(
    changes: tuple[float, ...], moments: tuple[float, ...], min_gain: float
) -> tuple[float, float, float, float]:
    """From the sums of `_compare`: the step, the gain, and twice the gradients' least mean square."""
    (xt, yt, vt, t1), (xx, xy, yy, xv, yv, vv, x1, y1, v1, count) = changes, moments
    x, y, v = x1 / count, y1 / count, v1 / count
    xv, yv, vt, scale = xv - x * v1, yv - y * v1, vt - v * t1, 1 / (vv - v * v1)
    xx, xy, yy = xx - x * x1 - xv * xv * scale, xy - x * y1 - xv * yv * scale, yy - y * y1 - yv * yv * scale
    xt, yt = xt - x * t1 - xv * vt * scale, yt - y * t1 - yv * vt * scale
    gain = 1 - vt * scale
    scale = 1 / ((xx * yy - xy * xy) * max(gain, min_gain))
    return (
        (yy * xt - xy * yt) * scale,
        (xx * yt - xy * xt) * scale,
        gain,
        xx + yy - np.sqrt((xx - yy) ** 2 + 4 * xy * xy),
    )


@kernel
def _refine_points(
    first: NDArray,
    second: NDArray,
    shape: tuple[int, ...],
    owners: NDArray,
    points: NDArray,
    floors: NDArray,
    radius: int,
    iterations: int,
    tolerance: float,
    min_gain: float,
    lost_gain: float,
    positions: NDArray,
    solvable: NDArray,
    start: int,
    stop: int,
) -> None:
    """Windows well inside are read in place. Others go through a copy."""
    _, height, width = shape
    side = 2 * radius + 1
    span, area = (side + 2) // 8 * 8 + 16, side * side
    block, patch = np.zeros((side + 3) * span, np.float32), np.zeros((side + 2) * span, np.float32)
    template = np.empty(3 * side * span + 16, np.float32)
    base = to_cache_line(template)
    for i in range(start, stop):
        image, unit = owners[i], np.float32(0.5 / floors[i])
        for row in range(side + 3 if i + 1 < stop else 0):
            ahead = (owners[i + 1] * height + int(points[i + 1, 1]) - radius - 1 + row) * width + int(
                points[i + 1, 0]
            )
            goal = (owners[i + 1] * height + int(positions[i + 1, 1]) - radius - 1 + row) * width + int(
                positions[i + 1, 0]
            )
            for x in (-radius, radius):
                simd.prefetch(first, ahead + x)
                simd.prefetch(second, goal + x)
        left, top = np.floor(points[i, 0]), np.floor(points[i, 1])
        x, y, column, row = (
            points[i, 0] - left,
            points[i, 1] - top,
            int(left) - radius - 1,
            int(top) - radius - 1,
        )
        if 0 <= column <= width - span and 0 <= row <= height - side - 3:
            _take_template(
                first, (image * height + row) * width + column, width, x, y, side, unit, patch, template, base
            )
        else:
            _copy_block(first, shape, image, column, row, side + 3, span, block)
            _take_template(block, 0, span, x, y, side, unit, patch, template, base)
        # Sums about the middle pixel's value keep their precision. Those of a whole window serve every step.
        level = template[base + 24 * (radius // 8 * side + radius) + radius % 8]
        level, moments = level if abs(level) < np.inf else np.float32(0), _NO_MOMENTS
        for _ in range(iterations):
            left, top = np.floor(positions[i, 0]), np.floor(positions[i, 1])
            x, y, column, row = (
                positions[i, 0] - left,
                positions[i, 1] - top,
                int(left) - radius,
                int(top) - radius,
            )
            source, at, pitch = second, (image * height + row) * width + column, width
            if not (0 <= column <= width - span and 0 <= row <= height - side - 1):
                _copy_block(second, shape, image, column, row, side + 1, span, block)
                source, at, pitch, moments = block, 0, span, _NO_MOMENTS
            changes = np.nan, 0.0, 0.0, 0.0
            if moments[-1] == area:
                changes = _compare(source, at, pitch, x, y, side, template, base, level, False)[0]
            if not abs(changes[0]) < np.inf:
                changes, moments = _compare(source, at, pitch, x, y, side, template, base, level, True)
            dx, dy, gain, weakest = _step(changes, moments, min_gain)
            dx, dy = 2 * unit * dx, 2 * unit * dy
            solved = weakest > 2 * area and abs(dx + dy) < np.inf
            solvable[i] = solved and gain > lost_gain
            if not solved:
                break
            positions[i, 0] += min(max(dx, -radius), radius)
            positions[i, 1] += min(max(dy, -radius), radius)
            if dx * dx + dy * dy < tolerance * tolerance:
                break


def refine_tracks(
    first: NDArray,
    second: NDArray,
    owners: NDArray,
    points: NDArray,
    guesses: NDArray,
    floors: NDArray,
    radius: int,
    iterations: int,
    tolerance: float,
    min_gain: float,
    lost_gain: float,
) -> tuple[NDArray, NDArray]:
    positions, solvable = np.array(guesses, order="C"), np.zeros(len(points), bool)
    inputs = flat(first), flat(second), first.shape, frozen(owners), frozen(points), frozen(floors)
    run_bands(
        _refine_points,
        len(points),
        *inputs,
        radius,
        iterations,
        tolerance,
        min_gain,
        lost_gain,
        positions,
        solvable,
        cost=16 * radius**2,
    )
    return positions, solvable
