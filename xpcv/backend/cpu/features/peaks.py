"""Kernels of the peak finder."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands


@helper
def _leads(
    source: NDArray[np.floating], origin: int, height: int, width: int, y: int, x: int, radius: int
) -> bool:
    own = origin + y * width + x
    for row in range(max(y - radius, 0), min(y + radius + 1, height)):
        for other in range(
            origin + row * width + max(x - radius, 0), origin + row * width + min(x + radius + 1, width)
        ):
            if source[other] > source[own] or (source[other] == source[own] and other < own):
                return False
    return True


@helper
def _beaten_by_ring(source: NDArray[np.floating], at: int, width: int, own: Vector, half: int) -> int:
    """As bits, which of 16 pixels are led by one that is `half` rows or columns away."""
    earlier = later = simd.splat(source.dtype.type(-np.inf), 16)
    for row in range(half + 1):
        for step in range(-half if row else half, half + 1, 1 if row == half else 2 * half):
            earlier = simd.maximum(simd.load(source, at - row * width - step, 16), earlier)
            later = simd.maximum(simd.load(source, at + row * width + step, 16), later)
    return simd.bits((earlier >= own) | (later > own))


@kernel
def _peak_rows(
    source: NDArray[np.floating],
    shape: tuple[int, ...],
    floor: NDArray[np.floating],
    radius: int,
    out: NDArray[np.bool_],
    start: int,
    stop: int,
) -> None:
    """Vectors rule out nearly every pixel by its nearest rings; the rest search windows that double."""
    _, height, width = shape
    rings = min(radius, 3)
    for row in range(start, stop):
        y, level = row % height, floor[row // height]
        x = 0
        while x < width:
            inner = rings <= y < height - rings and rings <= x < width - rings and width >= 16 + 2 * rings
            x = min(x, width - 16 - rings) if inner else x  # the last vector overlaps the one before
            at = row * width + x
            if inner:
                own, lanes, settled = simd.load(source, at, 16), 16, rings
                candidates = simd.bits(own > level)
                if candidates:
                    candidates &= ~_beaten_by_ring(source, at, width, own, 1)
                if candidates and rings > 1:
                    candidates &= ~_beaten_by_ring(source, at, width, own, 2)
                if candidates and rings > 2:
                    candidates &= ~_beaten_by_ring(source, at, width, own, 3)
            else:
                candidates, lanes, settled = np.int64(source[at] > level), 1, 0
            while candidates:
                lane, half, leads = simd.lowest_bit(candidates), settled, True
                candidates &= candidates - 1
                while leads and half < radius:
                    half = min(radius, 2 * half + 1)
                    leads = _leads(source, (row - y) * width, height, width, y, x + lane, half)
                out[at + lane] = leads
            x += lanes


def local_maxima(planes: NDArray[np.floating], floor: NDArray[np.floating], radius: int) -> NDArray[np.bool_]:
    count, height, width = planes.shape
    out = np.zeros(planes.shape, bool)
    run_bands(
        _peak_rows,
        count * height,
        flat(planes),
        planes.shape,
        frozen(floor),
        radius,
        out.reshape(-1),
        cost=width,
    )
    return out


def rank_peaks(
    planes: NDArray[np.floating], pixels: NDArray[np.int32], counts: NDArray[np.int32], count: int
) -> tuple[NDArray[np.int32], NDArray[np.floating]]:
    shape = len(planes), min(count, pixels.shape[1])
    best, values = np.full(shape, -1, pixels.dtype), np.zeros(shape, planes.dtype)
    for image, total in enumerate(counts.tolist() if count else []):
        own = pixels[image, :total]
        heights = planes[image].take(own)
        if len(own) > count:
            strong = np.flatnonzero(heights >= np.partition(heights, -count)[-count])
            own, heights = own[strong], heights[strong]
        order = np.lexsort((own, -heights))[:count]
        best[image, : len(order)], values[image, : len(order)] = own[order], heights[order]
    return best, values


@helper
def _value(image: NDArray[np.floating], x: int, y: int) -> float:
    return np.float64(image[y, x]) if 0 <= y < image.shape[0] and 0 <= x < image.shape[1] else np.nan


@helper
def _within_pixel(offset: float) -> float:
    return min(max(offset, -0.5), 0.5) if np.isfinite(offset) else 0.0


@helper
def top_near(image: NDArray[np.floating], x: int, y: int) -> tuple[float, float]:
    """The step from a pixel to the top of the quadratic around it."""
    left, top, right = _value(image, x - 1, y), _value(image, x, y), _value(image, x + 1, y)
    up, down = _value(image, x, y - 1), _value(image, x, y + 1)
    dx, dy = (right - left) / 2, (down - up) / 2
    xx, yy = left + right - 2 * top, up + down - 2 * top
    falling = _value(image, x + 1, y + 1) + _value(image, x - 1, y - 1)
    xy = (falling - _value(image, x + 1, y - 1) - _value(image, x - 1, y + 1)) / 4
    determinant = xx * yy - xy * xy
    u, v = (xy * dy - yy * dx) / determinant, (xy * dx - xx * dy) / determinant
    if abs(u) <= 0.5 and abs(v) <= 0.5 and determinant > 0:
        return u, v
    return _within_pixel(-dx / xx), _within_pixel(-dy / yy)


@kernel
def _refine_each(planes: NDArray[np.floating], pixels: NDArray[np.int32], out: NDArray[np.float64]) -> None:
    for index in range(len(planes)):
        image = planes[index]
        for peak in range(pixels.shape[1]):
            y, x = divmod(max(pixels[index, peak], 0), image.shape[1])
            u, v = top_near(image, x, y)
            out[index, peak, 0], out[index, peak, 1] = x + u, y + v


def refine_peaks(planes: NDArray[np.floating], pixels: NDArray[np.int32]) -> NDArray[np.float64]:
    out = np.empty((*pixels.shape, 2))
    _refine_each(frozen(planes), frozen(pixels), out)
    return out
