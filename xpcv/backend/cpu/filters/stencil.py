"""The kernel for 3×3 derivatives, which are so little work that lines between two passes would double it."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import border_index
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_LANES = 16
_NOTHING = np.empty(0, np.float32)


@helper
def _column(source: NDArray, rows: tuple[int, ...], x: int, lanes: int) -> tuple[Vector, ...]:
    return (
        simd.convert(simd.load(source, rows[0] + x, lanes), np.float32),
        simd.convert(simd.load(source, rows[1] + x, lanes), np.float32),
        simd.convert(simd.load(source, rows[2] + x, lanes), np.float32),
    )


@helper
def _smooth(values: tuple[Vector, ...], taps: tuple[float, ...]) -> Vector:
    return values[1] * taps[1] + (values[0] + values[2]) * taps[0]


@helper
def _differ(values: tuple[Vector, ...], taps: tuple[float, ...]) -> Vector:
    return values[1] * 0 + (values[0] - values[2]) * taps[2]  # a NaN in the middle spoils it too


@helper
def _apply(
    source: NDArray,
    rows: tuple[int, ...],
    xs: tuple[int, ...],
    taps: tuple[float, ...],
    outs: tuple[NDArray, NDArray],
    lanes: int,
) -> None:
    a, b = _column(source, rows, xs[0], lanes), _column(source, rows, xs[1], lanes)
    c, at = _column(source, rows, xs[2], lanes), rows[1] + xs[1]
    out, second = outs
    if not len(second):
        simd.store(out, at, _smooth((a[1], b[1], c[1]), taps) + _smooth(b, taps))
    else:
        simd.store(out, at, _differ((_smooth(a, taps), _smooth(b, taps), _smooth(c, taps)), taps))
        simd.store(second, at, _smooth((_differ(a, taps), _differ(b, taps), _differ(c, taps)), taps))


@kernel
def _stencil_rows(
    source: NDArray,
    shape: tuple[int, ...],
    weights: NDArray,
    border: int,
    second: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    _, height, width, channels = shape
    span, taps = width * channels, (weights[0], weights[1], weights[2])
    before, beyond = border_index(-1, width, border) * channels, border_index(width, width, border) * channels
    for row in range(start, stop):
        y = row % height
        above, below = border_index(y - 1, height, border), border_index(y + 1, height, border)
        rows = (row - y + above) * span, row * span, (row - y + below) * span
        for first in range(0, span, _LANES):
            x = max(min(first, span - channels - _LANES), channels)
            simd.prefetch(source, rows[2] + span + x)
            simd.prefetch(out, rows[1] + span + x)
            simd.prefetch(second, (rows[1] + span + x) * min(len(second), 1))
            _apply(source, rows, (x - channels, x, x + channels), taps, (out, second), _LANES)
        for i in range(2 * channels):
            channel, last = i >> 1, span - channels + (i >> 1)
            xs = (
                (last - channels, last, beyond + channel)
                if i & 1
                else (before + channel, channel, channels + channel)
            )
            _apply(source, rows, xs, taps, (out, second), 1)


def fits(stack: NDArray, dtype: DType) -> bool:
    return stack.itemsize <= 4 and dtype == np.float32 and (stack.shape[2] - 2) * stack.shape[3] >= _LANES


def stencil_into(
    out: NDArray, stack: NDArray, taps: tuple[float, ...], border: str, second: NDArray = _NOTHING
) -> NDArray:
    """`taps` are the outer and the middle one of an even filter, and the first of an odd one.

    With a `second` result, the odd filter goes along x and the even one along y, and then the other way
    round. Otherwise the result is the sum of the even filter along each axis.
    """
    arguments = (
        flat(stack),
        stack.shape,
        np.array(taps, np.float32),
        INDEX_BORDERS.index(border),
        second.ravel(),
        out.ravel(),
    )
    run_bands(
        _stencil_rows, len(stack) * stack.shape[1], *arguments, cost=stack.shape[2] * stack.shape[3] / 2
    )
    return out
