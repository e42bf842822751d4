"""The kernel that moves corners to where their edges meet."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.features.peaks import refine_peaks
from xpcv.backend.threads import run_bands


@kernel
def _find_tips(
    image: NDArray[np.float32],
    gain: float,
    pixels: NDArray[np.int32],
    sigma: float,
    radius: int,
    limits: tuple[float, float],
    xy: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    (height, width), side = image.shape, 2 * radius
    patch, across = np.empty((side + 1, side + 1)), np.empty(side)
    for corner in range(start, stop):
        row, column = divmod(max(pixels[corner], 0), width)
        for j in range(side + 1):
            for i in range(side + 1):
                y, x = min(max(row + j - radius, 0), height - 1), min(max(column + i - radius, 0), width - 1)
                patch[j, i] = image[y, x] * gain
        left, top = column - radius + 0.5 - xy[corner, 0], row - radius + 0.5 - xy[corner, 1]
        for i in range(side):
            across[i] = math.exp(-0.5 * ((left + i) / sigma) ** 2)
        xx = cross = yy = pull_x = pull_y = squares = 0.0
        for j in range(side):
            down = math.exp(-0.5 * ((top + j) / sigma) ** 2)
            for i in range(side):
                falling, rising = patch[j + 1, i + 1] - patch[j, i], patch[j, i + 1] - patch[j + 1, i]
                gx, gy = falling + rising, falling - rising
                weight, residual = down * across[i], gx * (left + i) + gy * (top + j)
                xx, cross, yy = xx + weight * gx * gx, cross + weight * gx * gy, yy + weight * gy * gy
                pull_x, pull_y = pull_x + weight * gx * residual, pull_y + weight * gy * residual
                squares += weight * residual * residual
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
    xy = refine_peaks(response, pixels)
    for image, gain, own, out in zip(planes, 1 / unit.astype(float), pixels, xy, strict=True):
        run_bands(
            _find_tips,
            len(own),
            frozen(image),
            gain,
            frozen(own),
            sigma,
            radius,
            limits,
            out,
            cost=40 * radius**2,
        )
    return xy
