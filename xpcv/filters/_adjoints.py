"""The separable filter beside its adjoint, for the backward pass of autograd. It is found by name."""

import functools

from xpcv._typing import DType
from xpcv.backend.arrays import host_namespace
from xpcv.backend.borders import border_index
from xpcv.filters import _separable
from xpcv.filters._taps import Taps
from xpcv.transform._adjoints import Maps, resampler, transposed
from xpcv.transform._resize import Table


@functools.lru_cache(64)
def _filter_transposed(size: int, taps: Taps, border: str) -> Table:
    xp = host_namespace
    indices = border_index(xp.arange(size)[:, None] + xp.arange(len(taps)) - len(taps) // 2, size, border)
    return transposed((indices, xp.broadcast_to(xp.asarray(taps), indices.shape)), size)


def correlate_separable(
    shape: tuple[int, int], planes: int, taps_y: Taps, taps_x: Taps, border: str, dtype: DType
) -> Maps:
    back = resampler(
        _filter_transposed(shape[0], taps_y, border), _filter_transposed(shape[1], taps_x, border)
    )
    return lambda x: _separable.correlate_separable(x, taps_y, taps_x, border, x.dtype), back
