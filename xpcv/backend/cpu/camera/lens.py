"""Kernels for the lens models. Coefficients come as a tuple, whose length picks the model as it compiles."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.triples import Floats, Number
from xpcv.backend.models import FOLD_ANGLES
from xpcv.backend.threads import run_bands

Numbers: TypeAlias = tuple[float, ...]

Root: TypeAlias = Callable[..., Number]  # the square root of one number, or of a vector

_LANES = 8
_RADII = np.tan(np.linspace(0, math.pi / 2, FOLD_ANGLES)[:-1]) ** 2


@helper
def _angle_over_radius(r2: Number, sqrt: Root) -> Number:
    """atan(r) / r, by halving the angle twice, and then the series. Unlike `atan`, it vectorises."""
    first = 1 / (1 + sqrt(1 + r2))
    second = 1 / (1 + sqrt(1 + r2 * first * first))
    total, t2 = 0 * r2, r2 * (first * second) * (first * second)
    for power in range(15, -1, -1):
        total = 1 / (2 * power + 1) - t2 * total
    return 4 * first * second * total


@helper
def _radial(r2: Number, k: Numbers, sqrt: Root) -> tuple[Number, Number]:
    """The factor on the radius, and twice its derivative by the squared radius."""
    if len(k) == 4:
        ratio = _angle_over_radius(r2, sqrt)
        a2 = ratio * ratio * r2
        factor = ratio * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3]))))
        slope = 1 + a2 * (3 * k[0] + a2 * (5 * k[1] + a2 * (7 * k[2] + a2 * 9 * k[3])))
        return factor, (slope - factor * (1 + r2)) / ((1 + r2) * (r2 + 1e-30))
    factor, rise = 1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4])), 2 * (k[0] + r2 * (2 * k[1] + 3 * r2 * k[4]))
    if len(k) == 5:
        return factor, rise
    scale = 1 / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])))
    return factor * scale, (rise - factor * scale * 2 * (k[5] + r2 * (2 * k[6] + 3 * r2 * k[7]))) * scale


@helper
def distort(x: Number, y: Number, k: Numbers, sqrt: Root) -> tuple[Number, Number, Number, Number, Number]:
    """The distorted point, and the xx, xy and yy entries of the Jacobian."""
    r2 = x * x + y * y
    (p1, p2), (factor, rise) = (0.0, 0.0) if len(k) == 4 else (k[2], k[3]), _radial(r2, k, sqrt)
    factor = factor + 2 * (p1 * y + p2 * x)
    xx, yy = factor + x * (rise * x + 4 * p2), factor + y * (rise * y + 4 * p1)
    return x * factor + p2 * r2, y * factor + p1 * r2, xx, rise * x * y + 2 * (p1 * x + p2 * y), yy


@helper
def _trough(k: Numbers, radii: Floats) -> float:
    if len(k) == 5:
        k1, k2, k3 = k[0], k[1], k[4]
        root = math.sqrt(25 * k2 * k2 - 63 * k1 * k3)
        r2 = -3 * k1 / (root + 5 * k2) if k2 > 0 else (root - 5 * k2) / (21 * k3)
        return r2 if r2 > 0 and 1 + r2 * (3 * k1 + r2 * (5 * k2 + 7 * r2 * k3)) <= 0 else np.inf
    for i in range(len(radii)):
        factor, rise = _radial(radii[i], k, math.sqrt)
        if not factor + rise * radii[i] > 0:
            return radii[i]
    return np.inf


@helper
def _to_pixel(
    x: float, y: float, coefficients: Numbers, trough: float, inner: Numbers
) -> tuple[float, float]:
    fx, skew, cx, fy, cy = inner
    u, v, xx, xy, yy = distort(x, y, coefficients, math.sqrt)
    v = v if (xx > 0) & (xx * yy > xy * xy) & (x * x + y * y < trough) else np.nan
    return fx * u + skew * v + cx, fy * v + cy


@helper
def _unpack(lens: Floats) -> Numbers:
    """The entries of K that vary."""
    return lens[0], lens[1], lens[2], lens[4], lens[5]


@kernel
def _project_rows(
    points: Floats, lens: Floats, coefficients: Numbers, radii: Floats, out: Floats, start: int, stop: int
) -> None:
    inner, m = _unpack(lens), lens[9:]
    trough = _trough(coefficients, radii)
    for row in range(start, stop):
        x, y, z = points[3 * row], points[3 * row + 1], points[3 * row + 2]
        depth = m[6] * x + m[7] * y + m[8] * z + m[11]
        scale = 1 / depth if depth > 0 else np.nan
        x, y = m[0] * x + m[1] * y + m[2] * z + m[9], m[3] * x + m[4] * y + m[5] * z + m[10]
        out[2 * row], out[2 * row + 1] = _to_pixel(x * scale, y * scale, coefficients, trough, inner)


def project_points(
    points: Floats, rotation: Floats, shift: Floats, inner: Floats, coefficients: Floats
) -> Floats:
    out = np.empty((*points.shape[:-1], 2))
    lens = np.concatenate((inner.ravel(), rotation.ravel(), shift))
    run_bands(
        _project_rows,
        out.size // 2,
        flat(points),
        lens,
        tuple(coefficients.tolist()),
        _RADII,
        out.ravel(),
        cost=10,
    )
    return out


@kernel
def _distort_rows(
    m: Numbers,
    lens: Floats,
    coefficients: Numbers,
    radii: Floats,
    out: NDArray[np.floating],
    start: int,
    stop: int,
) -> None:
    inner = _unpack(lens)
    trough = _trough(coefficients, radii)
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
    out = np.empty((*shape, 2), dtype)
    numbers = tuple(backward.flat), inner.flatten(), tuple(coefficients.tolist()), _RADII
    run_bands(_distort_rows, shape[0], *numbers, out.reshape(shape[0], -1), cost=2 * shape[1])
    return out


@kernel
def _invert_rows(
    pixels: Floats,
    lens: Floats,
    coefficients: Numbers,
    radii: Floats,
    width: int,
    steps: int,
    max_step: float,
    tolerance: float,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    fx, skew, cx, fy, cy = _unpack(lens)
    trough, lanes = _trough(coefficients, radii), np.empty(2 * _LANES)
    is_ideal = len(coefficients) != 4
    for coefficient in coefficients:
        is_ideal &= coefficient == 0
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
                du, dv, xx, xy, yy = distort(x, y, coefficients, simd.sqrt)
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
    width, lens = 3 - as_pixels, (inner.flatten(), tuple(coefficients.tolist()), _RADII)
    out = np.empty((*pixels.shape[:-1], width))
    run_bands(
        _invert_rows,
        pixels.size // 2,
        flat(pixels),
        *lens,
        width,
        steps,
        max_step,
        tolerance,
        out.ravel(),
        cost=50,
    )
    return out
