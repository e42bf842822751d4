"""The kernel of the point tracker."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_RAMP = np.arange(8, dtype=np.float32)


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
) -> tuple[float, ...]:
    """Fill the template, in columns of 8, with its values and gradients, and return the gradients' moments.

    Gradients are 0 beyond the window and where pixels are missing.
    """
    span = len(patch) // (side + 2)
    for column in range(0, side + 2, 8):
        upper = _across(source, at + column, x)
        for row in range(side + 2):
            lower = _across(source, at + (row + 1) * pitch + column, x)
            simd.store(patch, row * span + column, upper + (lower - upper) * y)
            upper = lower
    xx = xy = yy = simd.splat(np.float32(0), 8)
    for column in range(0, side, 8):
        within = simd.load(_RAMP, 0, 8) < side - column
        for row in range(1, side + 1):
            middle = row * span + column + 1
            value = simd.load(patch, middle, 8)
            gx = (simd.load(patch, middle + 1, 8) - simd.load(patch, middle - 1, 8)) * unit
            gy = (simd.load(patch, middle + span, 8) - simd.load(patch, middle - span, 8)) * unit
            known = within & (abs(value + gx + gy) < np.inf)
            gx, gy = simd.where(known, gx, 0), simd.where(known, gy, 0)
            simd.store(template, base, simd.where(known, value, 0))
            simd.store(template, base + 8, gx)
            simd.store(template, base + 16, gy)
            xx, xy, yy, base = xx + gx * gx, xy + gx * gy, yy + gy * gy, base + 24
    return simd.total(xx), simd.total(xy), simd.total(yy)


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
    careful: bool,
) -> tuple[float, ...]:
    """The gradients' moments if `careful`, which skips missing pixels, and their products with the change."""
    xx = xy = yy = xt = yt = simd.splat(np.float32(0), 8)
    for column in range(0, side, 8):
        upper = _across(source, at + column, x)
        for row in range(1, side + 1):
            lower = _across(source, at + row * pitch + column, x)
            change = simd.load(template, base, 8) - (upper + (lower - upper) * y)
            gx, gy = simd.load(template, base + 8, 8), simd.load(template, base + 16, 8)
            if careful:
                known = abs(change) < np.inf
                gx, gy, change = (
                    simd.where(known, gx, 0),
                    simd.where(known, gy, 0),
                    simd.where(known, change, 0),
                )
                xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
            xt, yt, upper, base = xt + gx * change, yt + gy * change, lower, base + 24
    return simd.total(xx), simd.total(xy), simd.total(yy), simd.total(xt), simd.total(yt)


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
    positions: NDArray,
    solvable: NDArray,
    start: int,
    stop: int,
) -> None:
    """Windows well inside are read in place. Others, and those that meet NaN, go through a copy."""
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
            moments = _take_template(
                first, (image * height + row) * width + column, width, x, y, side, unit, patch, template, base
            )
        else:
            _copy_block(first, shape, image, column, row, side + 3, span, block)
            moments = _take_template(block, 0, span, x, y, side, unit, patch, template, base)
        for _ in range(iterations):
            left, top = np.floor(positions[i, 0]), np.floor(positions[i, 1])
            x, y, column, row = (
                positions[i, 0] - left,
                positions[i, 1] - top,
                int(left) - radius,
                int(top) - radius,
            )
            xx, xy, yy = moments
            xt = yt = np.float32(np.nan)
            if 0 <= column <= width - span and 0 <= row <= height - side - 1:
                xt, yt = _compare(
                    second, (image * height + row) * width + column, width, x, y, side, template, base, False
                )[3:]
            if not abs(xt + yt) < np.inf:
                _copy_block(second, shape, image, column, row, side + 1, span, block)
                xx, xy, yy, xt, yt = _compare(block, 0, span, x, y, side, template, base, True)
            a, b, c = np.float64(xx), np.float64(xy), np.float64(yy)
            scale = 2 * unit / (a * c - b * b)
            dx, dy = (c * xt - b * yt) * scale, (a * yt - b * xt) * scale
            solvable[i] = a + c - np.sqrt((a - c) ** 2 + 4 * b * b) > 2 * area and abs(dx + dy) < np.inf
            if not solvable[i]:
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
        positions,
        solvable,
        cost=16 * radius**2,
    )
    return positions, solvable
