"""Kernels for Brown's lens model."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.threads import run_bands

Floats: TypeAlias = NDArray[np.float64]
Numbers: TypeAlias = tuple[float, ...]


@helper
def _distort(x: float, y: float, coefficients: Numbers) -> tuple[float, float, float, float, float]:
    """The distorted point, and the xx, xy and yy entries of the Jacobian."""
    k1, k2, p1, p2, k3 = coefficients
    r2 = x * x + y * y
    factor = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
    rise = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3))
    xx, yy = factor + x * (rise * x + 4 * p2), factor + y * (rise * y + 4 * p1)
    return x * factor + p2 * r2, y * factor + p1 * r2, xx, rise * x * y + 2 * (p1 * x + p2 * y), yy


@kernel
def _distort_rows(
    m: Numbers, coefficients: Numbers, inner: Numbers, out: NDArray[np.floating], start: int, stop: int
) -> None:
    fx, skew, cx, _, fy, cy = inner
    for row in range(start, stop):
        line = out[row]
        for column in range(len(line) // 2):
            scale = 1 / (m[6] * column + (m[7] * row + m[8]))
            x = (m[0] * column + (m[1] * row + m[2])) * scale
            y = (m[3] * column + (m[4] * row + m[5])) * scale
            u, v, xx, xy, yy = _distort(x, y, coefficients)
            v = v if (xx > 0) & (xx * yy > xy * xy) else np.nan
            line[2 * column], line[2 * column + 1] = fx * u + skew * v + cx, fy * v + cy


def distorted_grid(
    backward: Floats, coefficients: Floats, inner: Floats, shape: tuple[int, int], dtype: DTypeLike
) -> NDArray[np.floating]:
    out = np.empty((*shape, 2), dtype)
    numbers = (tuple(each.flat) for each in (backward, coefficients, inner[:2]))
    run_bands(_distort_rows, shape[0], *numbers, out.reshape(shape[0], -1), cost=2 * shape[1])
    return out


@kernel
def _invert_rows(
    pixels: Floats,
    inner: Numbers,
    coefficients: Numbers,
    steps: int,
    max_step: float,
    tolerance: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    fx, skew, cx, _, fy, cy = inner
    for row in range(start, stop):
        v = (pixels[row, 1] - cy) / fy
        u = (pixels[row, 0] - cx - skew * v) / fx
        x, y, found = 0.0, 0.0, False
        for _ in range(steps):
            du, dv, xx, xy, yy = _distort(x, y, coefficients)
            du, dv, determinant = u - du, v - dv, xx * yy - xy * xy
            dx, dy = (yy * du - xy * dv) / determinant, (xx * dv - xy * du) / determinant
            length, scale = math.sqrt(dx * dx + dy * dy), 1 + x * x + y * y
            fraction = max_step * scale / length if length > max_step * scale else 1.0
            x, y = x + fraction * dx, y + fraction * dy
            if not length > tolerance * scale:
                found = xx > 0 and determinant > 0
                break
        out[row, 0], out[row, 1], out[row, 2] = x if found else np.nan, y if found else np.nan, 1


def invert_lens(
    pixels: Floats, inner: Floats, coefficients: Floats, steps: int, max_step: float, tolerance: float
) -> Floats:
    if not coefficients.any():
        return NotImplemented
    out, lens = np.empty((len(pixels), 3)), (tuple(inner[:2].ravel().tolist()), tuple(coefficients.tolist()))
    run_bands(_invert_rows, len(out), frozen(pixels), *lens, steps, max_step, tolerance, out, cost=100)
    return out
