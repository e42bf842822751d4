"""Constant arrays that stay on a device, so that a warm call uploads nothing."""

import functools
from collections.abc import Callable, Hashable
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from xpcv._typing import Array, DType
from xpcv.backend.arrays import device, is_cupy, like

P = ParamSpec("P")
T = TypeVar("T")

_MAX_ENTRIES = 1024  # for each function; a video loop uses a few dozen


def synchronize(reference: Array) -> None:
    """Wait for every stream on the device of `reference`.

    Work is ordered within one stream only. So an array that is kept for later calls, which may run on other
    streams, needs this after it is written and before it is freed.
    """
    if is_cupy(reference):
        reference.device.synchronize()


def cached_on_device(make: Callable[Concatenate[Array, P], T]) -> Callable[Concatenate[Array, P], T]:
    """Cache `make(reference, *arguments)` by the device of `reference` and the arguments, which must hash."""
    entries: dict[Hashable, dict[Hashable, T]] = {}
    on_host: dict[Hashable, T] = {}

    @functools.wraps(make)
    def cached(reference: Array, /, *args: P.args, **options: P.kwargs) -> T:
        if (kind := type(reference)) is np.ndarray:
            on_device = on_host
        else:
            where = reference.data.device_id if is_cupy(reference) else str(device(reference))
            on_device = entries.setdefault((kind, where), {})
        key = (*args, *options.items()) if options else args
        if (found := on_device.get(key)) is None:
            found = make(reference, *args, **options)
            synchronize(reference)
            if len(on_device) >= _MAX_ENTRIES:
                on_device.clear()
            on_device[key] = found
        return found

    return cached


@cached_on_device
def _table(reference: Array, values: tuple[float, ...] | bytes, dtype: DType) -> Array:
    return like(list(values), reference, dtype)


def table(values: tuple[float, ...] | bytes, dtype: DType, reference: Array) -> Array:
    """A constant table on the device of `reference`, uploaded once. Nobody may write to it."""
    return _table(reference, values, dtype)
