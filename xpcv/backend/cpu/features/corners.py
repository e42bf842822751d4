"""The kernel that moves corners to where their edges meet."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.features.peaks import refine_peaks
from xpcv.backend.threads import run_bands

_RAMP = np.arange(8.0)


@helper
def _fill_bell(out: NDArray[np.float64], first: float, count: int, sigma: float, decay: float) -> None:
    """A Gaussian from `first` on. The ratio of neighbouring values changes by the factor `decay`."""
    value, ratio = math.exp(-0.5 * (first / sigma) ** 2), math.exp(-(first + 0.5) / (sigma * sigma))
    for i in range(count):
        out[i], value, ratio = value, value * ratio, ratio * decay


@helper
def _moments(
    values: NDArray[np.float32],
    origin: int,
    pitch: int,
    left: float,
    top: float,
    across: NDArray[np.float64],
    down: NDArray[np.float64],
) -> tuple[float, ...]:
    ramp = simd.load(_RAMP, 0, 8)
    xx = cross = yy = pull_x = pull_y = squares = ramp * 0
    for i in range(0, len(down), 8):
        x, inside, at = ramp + (left + i), ramp + i < len(down), origin + i
        upper_left = simd.convert(simd.load(values, at, 8), np.float64)
        upper_right = simd.convert(simd.load(values, at + 1, 8), np.float64)
        for j in range(len(down)):
            at += pitch
            lower_left = simd.convert(simd.load(values, at, 8), np.float64)
            lower_right = simd.convert(simd.load(values, at + 1, 8), np.float64)
            falling, rising = lower_right - upper_left, upper_right - lower_left
            gx, gy = simd.where(inside, falling + rising, 0), simd.where(inside, falling - rising, 0)
            weight, residual = simd.load(across, i, 8) * down[j], gx * x + gy * (top + j)
            wx, wy = weight * gx, weight * gy
            xx, cross, yy = xx + wx * gx, cross + wx * gy, yy + wy * gy
            pull_x, pull_y = pull_x + wx * residual, pull_y + wy * residual
            squares += weight * residual * residual
            upper_left, upper_right = lower_left, lower_right
    tensor = simd.total(xx), simd.total(cross), simd.total(yy)
    return tensor[0], tensor[1], tensor[2], simd.total(pull_x), simd.total(pull_y), simd.total(squares)


@kernel
def _find_tips(
    image: NDArray[np.float32],
    pixels: NDArray[np.int32],
    sigma: float,
    radius: int,
    limits: tuple[float, float],
    xy: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    (height, width), side, decay = image.shape, 2 * radius, math.exp(-1 / (sigma * sigma))
    patch, across, down = np.zeros((side + 1, side + 9), np.float32), np.zeros(side + 8), np.empty(side)
    for corner in range(start, stop):
        row, column = divmod(max(pixels[corner], 0), width)
        left, top = column - radius + 0.5 - xy[corner, 0], row - radius + 0.5 - xy[corner, 1]
        _fill_bell(across, left, side, sigma, decay)
        _fill_bell(down, top, side, sigma, decay)
        if radius <= row < height - radius and radius <= column < width - radius - 8:
            sums = _moments(image, (row - radius) * width + column - radius, width, left, top, across, down)
        else:
            for j in range(side + 1):
                y = min(max(row + j - radius, 0), height - 1)
                for i in range(side + 1):
                    patch[j, i] = image[y, min(max(column + i - radius, 0), width - 1)]
            sums = _moments(patch, np.int64(0), side + 9, left, top, across, down)
        xx, cross, yy, pull_x, pull_y, squares = sums
        determinant = xx * yy - cross * cross
        dx, dy = (yy * pull_x - cross * pull_y) / determinant, (xx * pull_y - cross * pull_x) / determinant
        scatter = np.sqrt(abs(squares - dx * pull_x - dy * pull_y) / (xx + yy))
        sharpness, nearness = (limits[1] - scatter) / (limits[1] - limits[0]), sigma + 1 - math.hypot(dx, dy)
        if sharpness > 0 and nearness > 0:
            trust = min(sharpness, 1.0) * min(nearness, 1.0)
            xy[corner, 0], xy[corner, 1] = xy[corner, 0] + trust * dx, xy[corner, 1] + trust * dy


def locate_junctions(
    planes: NDArray[np.float32],
    unit: NDArray[np.float32],
    response: NDArray[np.float32],
    pixels: NDArray[np.int32],
    sigma: float,
    radius: int,
    limits: tuple[float, float],
) -> NDArray[np.float64]:
    """In float64 the `unit` makes no difference."""
    xy = refine_peaks(response, pixels)
    for image, own, out in zip(planes, pixels, xy, strict=True):
        run_bands(
            _find_tips, len(own), frozen(image), frozen(own), sigma, radius, limits, out, cost=20 * radius**2
        )
    return xy
