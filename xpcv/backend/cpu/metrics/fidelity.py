"""The kernel for the mean squared error."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import is_integer, item_bytes
from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.cpu.common.streams import stream
from xpcv.backend.threads import run_bands

_LANES, _PIECE = 64, 2**13
_PAIRS = _LANES // 2


@kernel
def _sum_pieces(a: NDArray, b: NDArray, sums: NDArray, start: int, stop: int) -> None:
    """For each of (B, pieces): the sum of squares, the number of them, and the greatest value."""
    size = len(a) // len(sums)
    for item in range(start, stop):
        image, piece = divmod(item, sums.shape[1])
        first, end = image * size + piece * _PIECE, image * size + min(size, (piece + 1) * _PIECE)
        squares = missing = tops = simd.splat(np.float32(0), _LANES)
        exact = simd.splat(np.int32(0), _PAIRS)
        whole = end - (end - first) % _LANES
        for at in range(first, whole, _LANES):
            stream(a, at, _LANES)
            stream(b, at, _LANES)
            x, y = simd.load(a, at, _LANES), simd.load(b, at, _LANES)
            if item_bytes(a) == 1:  # one instruction squares 16-bit numbers and adds them in pairs
                small = simd.convert(simd.convert(x, np.int16) - simd.convert(y, np.int16), np.int32)
                exact += simd.strided(small * small, 0, 2) + simd.strided(small * small, 1, 2)
                continue
            if is_integer(a):
                gap = simd.convert(simd.maximum(x, y) - simd.minimum(x, y), np.float32)
            else:
                gap = simd.convert(x - y, np.float32)
                higher = simd.maximum(simd.convert(simd.maximum(x, y), np.float32), tops)
                tops = simd.where(gap != gap, tops, higher)
                missing, gap = simd.where(gap != gap, missing + 1, missing), simd.where(gap != gap, 0, gap)
            squares += gap * gap
        total, count = simd.total(simd.convert(squares, np.float64)), whole - first - simd.total(missing)
        total += simd.total(exact)
        top = np.float64(simd.greatest(tops))
        for at in range(whole, end):
            apart = np.float64(a[at]) - b[at]
            if apart == apart:
                total, count = total + apart * apart, count + 1
                top = top if is_integer(a) else max(top, a[at], b[at])
        sums[image, piece, 0], sums[image, piece, 1], sums[image, piece, 2] = total, count, top


@kernel
def _merge_pieces(sums: NDArray, errors: NDArray) -> float:
    top = 0.0
    for image in range(len(sums)):
        total = count = 0.0
        for piece in range(sums.shape[1]):
            total, count = total + sums[image, piece, 0], count + sums[image, piece, 1]
            top = max(top, sums[image, piece, 2])
        errors[image] = total / count
    return top


def mean_squared_error(a: NDArray, b: NDArray) -> tuple[NDArray, np.float64]:
    if a.dtype != b.dtype or a.dtype.char not in "BHf":
        return NotImplemented
    sums, errors = np.empty((len(a), -(-a.size // (len(a) * _PIECE)), 3)), np.empty(len(a))
    run_bands(_sum_pieces, sums.size // 3, flat(a), flat(b), sums, cost=_PIECE / 8)
    return errors, np.float64(_merge_pieces(sums, errors))
