"""Kernels for Brown's lens model."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.triples import Floats, Number
from xpcv.backend.threads import run_bands

Numbers: TypeAlias = tuple[float, ...]

_LANES = 8


@helper
def distort(x: Number, y: Number, coefficients: Numbers) -> tuple[Number, Number, Number, Number, Number]:
    """The distorted point, and the xx, xy and yy entries of the Jacobian."""
    k1, k2, p1, p2, k3 = coefficients
    r2 = x * x + y * y
    factor = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
    rise = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3))
    xx, yy = factor + x * (rise * x + 4 * p2), factor + y * (rise * y + 4 * p1)
    return x * factor + p2 * r2, y * factor + p1 * r2, xx, rise * x * y + 2 * (p1 * x + p2 * y), yy


@helper
def _trough(coefficients: Numbers) -> float:
    k1, k2, _, _, k3 = coefficients
    root = math.sqrt(25 * k2 * k2 - 63 * k1 * k3)
    r2 = -3 * k1 / (root + 5 * k2) if k2 > 0 else (root - 5 * k2) / (21 * k3)
    return r2 if r2 > 0 and 1 + r2 * (3 * k1 + r2 * (5 * k2 + 7 * r2 * k3)) <= 0 else np.inf


@helper
def _to_pixel(
    x: float, y: float, coefficients: Numbers, trough: float, inner: Numbers
) -> tuple[float, float]:
    fx, skew, cx, fy, cy = inner
    u, v, xx, xy, yy = distort(x, y, coefficients)
    v = v if (xx > 0) & (xx * yy > xy * xy) & (x * x + y * y < trough) else np.nan
    return fx * u + skew * v + cx, fy * v + cy


@helper
def _unpack(lens: Floats) -> tuple[Numbers, Numbers]:
    """The entries of K that vary, and the coefficients."""
    return (lens[0], lens[1], lens[2], lens[4], lens[5]), (lens[9], lens[10], lens[11], lens[12], lens[13])


@kernel
def _project_rows(points: Floats, lens: Floats, out: Floats, start: int, stop: int) -> None:
    (inner, coefficients), m = _unpack(lens), lens[14:]
    trough = _trough(coefficients)
    for row in range(start, stop):
        x, y, z = points[3 * row], points[3 * row + 1], points[3 * row + 2]
        depth = m[6] * x + m[7] * y + m[8] * z + m[11]
        scale = 1 / depth if depth > 0 else np.nan
        x, y = m[0] * x + m[1] * y + m[2] * z + m[9], m[3] * x + m[4] * y + m[5] * z + m[10]
        out[2 * row], out[2 * row + 1] = _to_pixel(x * scale, y * scale, coefficients, trough, inner)


def project_points(
    points: Floats, rotation: Floats, shift: Floats, inner: Floats, coefficients: Floats
) -> Floats:
    if coefficients.shape[0] != 5:
        return NotImplemented
    out = np.empty((*points.shape[:-1], 2))
    lens = np.concatenate((inner.ravel(), coefficients, rotation.ravel(), shift))
    run_bands(_project_rows, out.size // 2, flat(points), lens, out.ravel(), cost=10)
    return out


@kernel
def _distort_rows(m: Numbers, lens: Floats, out: NDArray[np.floating], start: int, stop: int) -> None:
    inner, coefficients = _unpack(lens)
    trough = _trough(coefficients)
    for row in range(start, stop):
        line = out[row]
        for column in range(len(line) // 2):
            scale = 1 / (m[6] * column + (m[7] * row + m[8]))
            x = (m[0] * column + (m[1] * row + m[2])) * scale
            y = (m[3] * column + (m[4] * row + m[5])) * scale
            line[2 * column], line[2 * column + 1] = _to_pixel(x, y, coefficients, trough, inner)


def distorted_grid(
    backward: Floats, coefficients: Floats, inner: Floats, shape: tuple[int, int], dtype: DTypeLike
) -> NDArray[np.floating]:
    if coefficients.shape[0] != 5:
        return NotImplemented
    out = np.empty((*shape, 2), dtype)
    numbers = tuple(backward.flat), np.concatenate((inner.ravel(), coefficients))
    run_bands(_distort_rows, shape[0], *numbers, out.reshape(shape[0], -1), cost=2 * shape[1])
    return out


@kernel
def _invert_rows(
    pixels: Floats,
    lens: Floats,
    width: int,
    steps: int,
    max_step: float,
    tolerance: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    (fx, skew, cx, fy, cy), coefficients = _unpack(lens)
    trough, lanes = _trough(coefficients), np.empty(2 * _LANES)
    is_ideal = coefficients == (0.0, 0.0, 0.0, 0.0, 0.0)
    for first in range(start, stop, _LANES):
        for lane in range(_LANES):
            row = min(first + lane, stop - 1)
            lanes[lane], lanes[_LANES + lane] = pixels[2 * row], pixels[2 * row + 1]
        y = v = (simd.load(lanes, _LANES, _LANES) - cy) / fy
        x = u = (simd.load(lanes, 0, _LANES) - cx - v * skew) / fx
        if not is_ideal:
            x = y = simd.splat(0.0, _LANES)
            found, moving = x > 0, x < 1
            for _ in range(steps):
                du, dv, xx, xy, yy = distort(x, y, coefficients)
                du, dv, determinant = u - du, v - dv, xx * yy - xy * xy
                dx, dy = yy * du - xy * dv, xx * dv - xy * du
                length, r2 = simd.sqrt(dx * dx + dy * dy), x * x + y * y
                # The step is (dx, dy) over the determinant, which the limit on its length cancels.
                divisor = simd.maximum(abs(determinant) * (1 + r2), length * (1 / max_step))
                fraction = simd.where(determinant < 0, -1 - r2, 1 + r2) / divisor
                x, y = simd.where(moving, x + fraction * dx, x), simd.where(moving, y + fraction * dy, y)
                limit = abs(determinant) * (1 + r2) * tolerance
                found = found | moving & (length <= limit) & (xx > 0) & (determinant > 0) & (r2 < trough)
                moving = moving & (length > limit)
                if not simd.bits(moving):
                    break
            x, y = simd.where(found, x, np.nan), simd.where(found, y, np.nan)
        if width == 2:
            x, y = x * fx + y * skew + cx, y * fy + cy
        simd.store(lanes, 0, x)
        simd.store(lanes, _LANES, y)
        for lane in range(min(_LANES, stop - first)):
            at = width * (first + lane)
            out[at + width - 1] = 1
            out[at], out[at + 1] = lanes[lane], lanes[_LANES + lane]


def invert_lens(
    pixels: Floats,
    inner: Floats,
    coefficients: Floats,
    as_pixels: bool,
    steps: int,
    max_step: float,
    tolerance: float,
) -> Floats:
    if coefficients.shape[0] != 5:
        return NotImplemented
    width, lens = 3 - as_pixels, np.concatenate((inner.ravel(), coefficients))
    out = np.empty((*pixels.shape[:-1], width))
    run_bands(
        _invert_rows,
        pixels.size // 2,
        flat(pixels),
        lens,
        width,
        steps,
        max_step,
        tolerance,
        out.ravel(),
        cost=50,
    )
    return out
