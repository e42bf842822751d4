"""The way into every public function and method that takes arrays."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from xpcv.backend.arrays import Array, is_cupy

P = ParamSpec("P")
R = TypeVar("R")


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Run on the device of the arguments, and without NumPy's warnings about NaN, which is ordinary data."""

    @functools.wraps(function)
    def enter(*args: P.args, **options: P.kwargs) -> R:
        with np.errstate(all="ignore"):
            on_gpu = _first_gpu_array((*args, *options.values()))
            if on_gpu is None:
                return function(*args, **options)
            with on_gpu.device:  # CuPy allocates and launches on the current device
                return function(*args, **options)

    return enter


def _first_gpu_array(values: tuple[Any, ...]) -> Array | None:
    for value in values:
        if type(value) in (list, tuple) and value:
            value = value[0]
        if type(value) not in (np.ndarray, int, float, str) and is_cupy(value):
            return value
    return None
