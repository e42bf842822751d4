"""Kernels for dense flow. A row's last vector overlaps the one before it, so rows must hold at least one."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_RAMP = np.arange(8, dtype=np.float32)


@helper
def load8(array: NDArray, index: int) -> Vector:
    return simd.load(array, index, 8)


@helper
def _cubic_weights(t: Vector) -> tuple[Vector, ...]:
    s = -t + 1
    return t * s * s * -0.5, t * t * (t * 1.5 - 2.5) + 1, s * s * (s * 1.5 - 2.5) + 1, s * t * t * -0.5


@helper
def _along(source: NDArray, at: int, w: tuple[Vector, ...]) -> Vector:
    return (
        load8(source, at - 1) * w[0]
        + load8(source, at) * w[1]
        + load8(source, at + 1) * w[2]
        + load8(source, at + 2) * w[3]
    )


@helper
def pull_row(
    padded: NDArray, us: NDArray, vs: NDArray, y: int, height: int, width: int, out: NDArray
) -> None:
    """Flow is smooth, so the lanes share one or two whole offsets, and each is read with plain loads."""
    pitch = width + 6
    for first in range(0, width, 8):
        x = min(first, width - 8)
        u, v = load8(us, x), load8(vs, x)
        right, down = simd.floor(u), simd.floor(v)
        left, top = right + load8(_RAMP, 0) + x, down + y
        inside = (left >= -1) & (left < width) & (top >= -1) & (top < height)
        across, upright = _cubic_weights(u - right), _cubic_weights(v - down)
        offsets = simd.convert(simd.where(inside, down, 0), np.int32) * pitch + simd.convert(
            simd.where(inside, right, 0), np.int32
        )
        result, waiting = simd.splat(np.float32(np.nan), 8), simd.bits(inside)
        while waiting:
            offset = offsets[simd.lowest_bit(waiting)]
            at, chosen = (y + 3) * pitch + x + 3 + offset, inside & (offsets == offset)
            value = _along(padded, at - pitch, across) * upright[0] + _along(padded, at, across) * upright[1]
            value += (
                _along(padded, at + pitch, across) * upright[2]
                + _along(padded, at + 2 * pitch, across) * upright[3]
            )
            result = simd.where(chosen, value, result)
            waiting &= ~simd.bits(chosen)
        simd.store(out, x, result)


@kernel
def _pull_rows(padded: NDArray, flow: NDArray, out: NDArray, start: int, stop: int) -> None:
    _, height, width = out.shape
    for row in range(start, stop):
        image, y = divmod(row, height)
        pull_row(padded[image], flow[image, 0, y], flow[image, 1, y], y, height, width, out[image, y])


def fits_32_bits(padded: NDArray) -> bool:
    """Whether float32 positions and int32 offsets are exact."""
    return bool(max(padded.shape[1:]) < 2**23 and padded[0].size < 2**31)


def pull_back(padded: NDArray, flow: NDArray) -> NDArray:
    count, _, height, width = flow.shape
    if width < 8 or not fits_32_bits(padded):
        return NotImplemented
    out = np.empty((count, height, width), np.float32)
    run_bands(_pull_rows, count * height, frozen(padded), frozen(flow), out, cost=4 * width)
    return out


@helper
def _mean(first: NDArray, warped: NDArray, at: int) -> Vector:
    return (load8(first, at) + load8(warped, at)) * 0.5


@helper
def _change(first: NDArray, warped: NDArray, at: int) -> Vector:
    return load8(warped, at) - load8(first, at)


@helper
def term_row(
    first: NDArray,
    warped: NDArray,
    us: NDArray,
    vs: NDArray,
    width: int,
    inner: bool,
    constancy: tuple[float, ...],
    out: NDArray,
    plane: int,
) -> None:
    """`first` and `warped` begin at the row above. The five terms go `plane` apart."""
    brightness, gradient, softness, floor = constancy
    softness, floor = softness * softness, floor * floor
    for term in range(5):
        for column in range(0, width, width - 1 if inner else 1):
            out[term * plane + column] = 0
    for column in range(1, width - 1 if inner else 0, 8):
        at = width + min(column, width - 9)
        middle, left, right = (
            _mean(first, warped, at),
            _mean(first, warped, at - 1),
            _mean(first, warped, at + 1),
        )
        above, below = _mean(first, warped, at - width), _mean(first, warped, at + width)
        x, y, t = (right - left) * 0.5, (below - above) * 0.5, _change(first, warped, at)
        xx, yy = right + left - middle * 2, below + above - middle * 2
        xy = _mean(first, warped, at + width + 1) + _mean(first, warped, at - width - 1)
        xy = (xy - _mean(first, warped, at + width - 1) - _mean(first, warped, at - width + 1)) * 0.25
        weight = simd.splat(np.float32(brightness), 8)
        if softness:
            scale = 1 / (x * x + y * y + floor)
            weight *= scale / simd.sqrt(scale * t * t + softness)
        wx, wy = weight * x, weight * y
        a11, a12, a22, b1, b2 = wx * x, wx * y, wy * y, -wx * t, -wy * t
        if softness and gradient:
            xt = (_change(first, warped, at + 1) - _change(first, warped, at - 1)) * 0.5
            yt = (_change(first, warped, at + width) - _change(first, warped, at - width)) * 0.5
            wx, wy = 1 / (xx * xx + xy * xy + floor), 1 / (xy * xy + yy * yy + floor)
            weight = gradient / simd.sqrt(wx * xt * xt + wy * yt * yt + softness)
            wx, wy = wx * weight, wy * weight
            a11, a22 = a11 + wx * xx * xx + wy * xy * xy, a22 + wx * xy * xy + wy * yy * yy
            a12 += (wx * xx + wy * yy) * xy
            b1, b2 = b1 - wx * xx * xt - wy * xy * yt, b2 - wx * xy * xt - wy * yy * yt
        if len(us):
            u, v = load8(us, at - width), load8(vs, at - width)
            b1, b2 = b1 + a11 * u + a12 * v, b2 + a12 * u + a22 * v
        known, to = abs(xx + xy + yy) < np.inf, at - width
        simd.store(out, to, simd.where(known, a11, 0))
        simd.store(out, to + plane, simd.where(known, a12, 0))
        simd.store(out, to + 2 * plane, simd.where(known, a22, 0))
        simd.store(out, to + 3 * plane, simd.where(known, b1, 0))
        simd.store(out, to + 4 * plane, simd.where(known, b2, 0))


@kernel
def _term_rows(
    first: NDArray,
    warped: NDArray,
    flow: NDArray,
    shape: tuple[int, ...],
    constancy: tuple[float, ...],
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    _, height, width = shape
    plane = height * width
    for row in range(start, stop):
        (image, y), above = divmod(row, height), max(row - 1, 0) * width
        us, vs = flow[row * width + image * plane :], flow[row * width + (image + 1) * plane :]
        terms = out[row * width + 4 * image * plane :]
        term_row(first[above:], warped[above:], us, vs, width, 0 < y < height - 1, constancy, terms, plane)


def data_terms(
    first: NDArray, warped: NDArray, constancy: tuple[float, ...], flow: NDArray | None
) -> NDArray:
    count, height, width = first.shape
    if width < 10:
        return NotImplemented
    out = np.empty((count, 5, height, width), np.float32)
    inputs = flat(first), flat(warped), flat(first[:0] if flow is None else flow), first.shape
    run_bands(
        _term_rows, count * height, *inputs, tuple(map(float, constancy)), out.reshape(-1), cost=6 * width
    )
    return out
