"""Doubling and halving the layers of the scale space, as tables for the kernels that resize."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.borders import border_index
from xpcv.backend.cpu.transform.resize import resample

_Table = tuple[NDArray[np.int32], NDArray[np.float32]]


def _table(places: NDArray, size: int, phases: tuple[tuple[float, ...], ...]) -> _Table:
    weights = np.tile(np.array(phases, np.float32), (len(places) // len(phases), 1))
    return np.asarray(border_index(places, size, "mirror"), np.int32), weights


@functools.lru_cache(maxsize=64)
def _doubling(size: int, taps: tuple[float, ...]) -> _Table:
    return _table(
        np.arange(2 * size)[:, None] // 2 + np.arange(len(taps)) - len(taps) // 2, size, (taps, taps[::-1])
    )


@functools.lru_cache(maxsize=256)
def _decimating(size: int) -> _Table:
    offsets, taps = ((0,), (1.0,)) if size % 2 else ((-1, 0, 1, 2), (-0.0625, 0.5625, 0.5625, -0.0625))
    return _table(np.arange(0, size, 2)[:, None] + offsets, size, (taps,))


def double_planes(planes: NDArray[np.float32], taps: tuple[float, ...]) -> NDArray[np.float32]:
    rows, columns = (_doubling(size, taps) for size in planes.shape[1:])
    return resample(planes[..., None], rows, columns, planes.dtype)[..., 0]


def decimate_planes(planes: NDArray[np.float32]) -> NDArray[np.float32]:
    rows, columns = map(_decimating, planes.shape[1:])
    return resample(planes[..., None], rows, columns, planes.dtype)[..., 0]
