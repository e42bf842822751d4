"""The kernel for colour spaces. A strip of pixels is parted into planes, and takes each step in the cache."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import is_integer
from xpcv.backend.cpu.common.channels import load_channels, store_channels
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel, routine
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.common.streams import stream
from xpcv.backend.threads import run_bands

_Route = tuple[tuple[int, ...], tuple[float, ...], tuple[float, ...], tuple[float, ...]]
_STRIP = 256
_FROM_HSV, _TO_HSV, _FROM_RGB, _TO_RGB, _FROM_LAB, _TO_LAB, _FROM_LUV, _TO_LUV = range(8)
_KNEE = 6 / 29


@helper
def _power(x: Vector, exponent: float) -> Vector:
    """Of a positive vector, by series for the logarithm and the exponential. Infinity gives NaN."""
    bits = simd.reinterpret(x, np.int32)
    octave = (bits - 0x3F3504F3) >> 23  # leaves a mantissa from √½ to √2
    mantissa = simd.reinterpret(bits - (octave << 23), np.float32)
    s = (mantissa - 1) / (mantissa + 1)
    logarithm = s * ((s * s * 0.5989786 + 0.9614706) * (s * s) + 2.8853913) + simd.convert(octave, np.float32)
    scaled = simd.minimum(logarithm * exponent, 127)
    whole = simd.rint(scaled)
    t = scaled - whole
    rest = (
        (((t * 1.3400432e-3 + 9.6760365e-3) * t + 5.5503272e-2) * t + 0.24022107) * t + 0.69314718
    ) * t + 1
    return rest * simd.reinterpret(simd.convert(whole, np.int32) + 127 << 23, np.float32) + (x - x)


@helper
def _unit(x: Vector) -> Vector:
    return simd.minimum(1, simd.maximum(0, x))


@helper
def _ratio(a: Vector, b: Vector) -> Vector:
    return simd.where(b == 0, 0, a / b)


@helper
def _times(m: NDArray, at: int, a: Vector, b: Vector, c: Vector) -> tuple[Vector, ...]:
    return (
        a * m[at] + b * m[at + 1] + c * m[at + 2],
        a * m[at + 3] + b * m[at + 4] + c * m[at + 5],
        a * m[at + 6] + b * m[at + 7] + c * m[at + 8],
    )


@helper
def _cube_root(x: Vector) -> Vector:
    """By Newton's steps toward its reciprocal, from a third of the exponent."""
    third = simd.convert(simd.convert(simd.reinterpret(x, np.int32), np.float32) * (1 / 3), np.int32)
    root = simd.reinterpret(0x54A21D2A - third, np.float32)
    for _ in range(3):
        root *= 4 / 3 - (x * (1 / 3) * root) * (root * root)
    return x * root * root


@helper
def _compress(t: Vector) -> Vector:
    return simd.where(t > _KNEE**3, _cube_root(t) - 4 / 29, t * (1 / (3 * _KNEE**2)))


@helper
def _expand(f: Vector) -> Vector:
    root = f + 4 / 29
    return simd.where(root > _KNEE, root * root * root, f * (3 * _KNEE**2))


@helper
def _from_hue(turn: Vector, saturation: Vector, value: Vector) -> Vector:
    return value * (1 - saturation * _unit(2 - abs((turn - simd.floor(turn)) * 6 - 3)))


@helper
def _from_hsv(a: Vector, b: Vector, c: Vector) -> tuple[Vector, ...]:
    return _from_hue(a + 1, b, c), _from_hue(a + 2 / 3, b, c), _from_hue(a + 1 / 3, b, c)


@helper
def _channels(source: NDArray, at: int) -> tuple[Vector, ...]:
    a, b, c = load_channels(source, at, 16)
    return simd.convert(a, np.float32), simd.convert(b, np.float32), simd.convert(c, np.float32)


@helper
def _to_hsv(red: Vector, green: Vector, blue: Vector) -> tuple[Vector, ...]:
    value = simd.maximum(simd.maximum(red, green), blue) + (red + green + blue) * 0  # keeps NaN
    chroma = value - simd.minimum(simd.minimum(red, green), blue)
    others = simd.where(value == green, blue - red + chroma * 2, red - green + chroma * 4)
    hue = _ratio(simd.where(value == red, green - blue, others), chroma * 6)
    return hue - simd.floor(hue), _ratio(chroma, value), value


@helper
def _mix(step: int, k: NDArray, a: Vector, b: Vector, c: Vector) -> tuple[Vector, ...]:
    """What a step does across the channels. `k` holds the route's constants."""
    if step == _FROM_HSV:
        return _from_hsv(a, b, c)
    if step == _TO_HSV:
        return _to_hsv(a, b, c)
    if step in (_FROM_RGB, _TO_RGB):
        return _times(k, 9 * (step == _TO_RGB), a, b, c)
    if step == _TO_LAB:
        return b * 116, (a - b) * 500, (b - c) * 200  # type: ignore[return-value]
    if step == _TO_LUV:
        lightness, total = _compress(b / k[19]) * 116, a + b * 15 + c * 3
        u, v = _ratio(a * 4, total) - k[21], _ratio(b * 9, total) - k[22]
        return lightness, lightness * 13 * u, lightness * 13 * v
    f = a / 116
    y = _expand(f) * k[19]
    if step == _FROM_LAB:
        return _expand(f + b / 500) * k[18], y, _expand(f - c / 200) * k[20]
    u, v = _ratio(b, a * 13) + k[21], _ratio(c, a * 13) + k[22]
    return _ratio(y * 9 * u, v * 4), y, _ratio(y * (12 - u * 3 - v * 20), v * 4)


@routine
def _take_step(planes: NDArray, step: int, k: NDArray) -> None:
    for at in range(0, 3 * _STRIP if step == _FROM_RGB else 0, 32):
        x = simd.load(planes, at, 32)
        simd.store(
            planes, at, simd.where(x > 0.04045, _power((x + 0.055) * (1 / 1.055), 2.4), x * (1 / 12.92))
        )
    for at in range(0, 3 * _STRIP if step == _TO_LAB else 0, 32):
        simd.store(planes, at, _compress(simd.load(planes, at, 32) * (1 / k[18 + at // _STRIP])))
    for at in range(0, _STRIP, 16):
        a, b = simd.load(planes, at, 16), simd.load(planes, _STRIP + at, 16)
        a, b, c = _mix(step, k, a, b, simd.load(planes, 2 * _STRIP + at, 16))
        simd.store(planes, at, a)
        simd.store(planes, _STRIP + at, b)
        simd.store(planes, 2 * _STRIP + at, c)
    for at in range(0, 3 * _STRIP if step == _TO_RGB else 0, 32):
        x = _unit(simd.load(planes, at, 32))
        simd.store(planes, at, simd.where(x > 0.04045 / 12.92, _power(x, 1 / 2.4) * 1.055 - 0.055, x * 12.92))


@kernel
def _convert_strips(
    source: NDArray,
    channels: int,
    steps: NDArray,
    ranges: NDArray,
    constants: NDArray,
    measure: bool,
    out: NDArray,
    start: int,
    stop: int,
) -> float:
    """Returns the greatest value of the source, NaN aside, or 0 unless it is to `measure`."""
    room, made = np.zeros(4 * _STRIP + 16, np.float32), 4 - channels % 2
    planes, greatest = room[to_cache_line(room) :], simd.splat(np.float32(-np.inf), 16)
    low, span, black, scale = ranges[0], ranges[1], ranges[2], ranges[3]
    # Going to or from HSV is so little work that it is done on the way, while memory is waited for.
    direct = len(steps) == 1 and steps[0] <= _TO_HSV
    # Floats in 0–1 have a loop of their own, since the tests and the scaling would be a third of their time.
    plain = (
        direct and steps[0] == _TO_HSV and not is_integer(source) and low == black == 0 and span == scale == 1
    )
    for first in range(start * _STRIP, stop * _STRIP, _STRIP):
        count = min(_STRIP, len(source) // channels - first)
        whole = max(min(count, len(source) // 3 - first - 6), 0) // 16 * 16 if channels == 3 else 0
        for at in range(3 * first, 3 * (first + whole) if plain else 0, 48):
            stream(source, at, 48)
            a, b, c = _channels(source, at)
            greatest = simd.maximum(a, simd.maximum(b, simd.maximum(c, greatest)))
            a, b, c = _to_hsv(a, b, c)
            store_channels(out, at, a, b, c)
        for i in range(0, 0 if plain else whole, 16):
            at = 3 * (first + i)
            stream(source, at, 48)
            a, b, c = _channels(source, at)
            greatest = simd.maximum(a, simd.maximum(b, simd.maximum(c, greatest)))
            if low != 0 or span != 1:
                a, b, c = (a - low) / span, (b - low) / span, (c - low) / span
            if direct:
                a, b, c = _to_hsv(a, b, c) if steps[0] == _TO_HSV else _from_hsv(a, b, c)
                store_channels(out, at, a * scale + black, b * scale + black, c * scale + black)
            else:
                simd.store(planes, i, a)
                simd.store(planes, _STRIP + i, b)
                simd.store(planes, 2 * _STRIP + i, c)
        if direct and whole == count:
            continue
        for plane in range(made):
            channel = plane if channels > 2 else plane // 3
            for i in range(whole, count):
                value = np.float32(source[np.uint64((first + i) * channels + channel)])
                planes[np.uint64(plane * _STRIP + i)] = (value - low) / span
                greatest = simd.maximum(value, greatest)
        for step in steps:
            _take_step(planes, step, constants)
        for i in range(0, 0 if direct else whole, 16):
            a, b = simd.load(planes, i, 16) * scale + black, simd.load(planes, _STRIP + i, 16) * scale + black
            c = simd.load(planes, 2 * _STRIP + i, 16) * scale + black
            store_channels(out, 3 * (first + i), a, b, c)
        for plane in range(made):
            for i in range(whole, count):
                value = planes[np.uint64(plane * _STRIP + i)]
                out[np.uint64(made * (first + i) + plane)] = value * scale + black
    return simd.greatest(greatest) if measure else 0.0


@functools.lru_cache(maxsize=32)
def _tables(route: _Route) -> tuple[NDArray, ...]:
    steps, (low, high), (black, white), constants = route
    ranges = low, high - low, black, white - black
    return frozen(np.array(steps, np.int64)), *(
        frozen(np.array(each, np.float32)) for each in (ranges, constants)
    )


def _convert(pixels: NDArray, route: _Route, measure: bool) -> tuple[NDArray, NDArray]:
    if pixels.dtype.type not in (np.uint8, np.uint16, np.float32):
        return NotImplemented
    count, channels = pixels.shape
    out = np.empty((count, 4 - channels % 2), np.float32)
    arguments = flat(pixels), channels, *_tables(route), measure, out.reshape(-1)
    greatest = max(run_bands(_convert_strips, -(-count // _STRIP), *arguments, cost=2 * _STRIP))
    return out, np.array(greatest, pixels.dtype)


def convert_and_measure(pixels: NDArray, route: _Route) -> tuple[NDArray, NDArray]:
    return _convert(pixels, route, True)


def convert_pixels(pixels: NDArray, route: _Route) -> NDArray:
    found = _convert(pixels, route, False)
    return NotImplemented if found is NotImplemented else found[0]
