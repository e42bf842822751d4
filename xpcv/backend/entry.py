"""The way into every public function and method that takes arrays."""

import contextvars
import functools
from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar

import numpy as np

from xpcv._typing import Array, T, Tree
from xpcv.backend.arrays import (
    DIFFERENTIABLE,
    ORDINARY,
    differentiating,
    is_array,
    is_cupy,
    is_dask,
    is_record,
    is_torch,
    map_arrays,
    on_device,
)
from xpcv.backend.docstrings import with_shared_options
from xpcv.backend.tensors import to_tensor

P = ParamSpec("P")
R = TypeVar("R")

# What `np.errstate` sets. Making it afresh would be half the cost of entering a call.
(_blank := contextvars.Context()).run(np.seterr, all="ignore")
((_ERROR_STATE, _IGNORE_ALL),) = _blank.items()


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Run on the device of the arguments, and without NumPy's warnings about NaN, which is ordinary data.

    PyTorch tensors are viewed as NumPy or CuPy arrays, and Dask arrays are processed lazily in pieces.
    """

    quiet = np.errstate(all="ignore")(function)

    @functools.wraps(function)
    def enter(*args: P.args, **options: P.kwargs) -> Tree:
        values = (*args, *options.values()) if options else args
        if ORDINARY.issuperset(map(type, values)) or not (foreign := _foreign_arrays(values)):
            token = _ERROR_STATE.set(_IGNORE_ALL)
            try:
                return function(*args, **options)
            finally:
                _ERROR_STATE.reset(token)
        if any(map(is_dask, foreign)):
            from xpcv.backend.tiling.lazy import call_lazily  # imports Dask

            with np.errstate(all="ignore"):
                return call_lazily(enter, args, options)
        if any(map(is_torch, foreign)):
            if DIFFERENTIABLE.get() is not None:
                return function(*args, **options)
            from xpcv.backend.autograd.calls import call_with_tensors

            return call_with_tensors(quiet, args, options)
        with on_device(next(filter(is_cupy, foreign), foreign[0])):
            return quiet(*args, **options)

    enter.__doc__ = with_shared_options(function)
    return enter


def _foreign_arrays(values: Iterable[object]) -> list[Array]:
    """The arrays that are not NumPy's among arguments, their records, and the first items of their lists."""
    found = []
    for value in values:
        if type(value) in ORDINARY:
            continue
        if isinstance(value, (list, tuple)):
            if value and type(value[0]) not in ORDINARY:
                found += _foreign_arrays(value[:1])
        elif is_record(value):
            found += _foreign_arrays(vars(value).values())
        elif is_array(value):
            found.append(value)
    return found


def checks_fields(check: Callable[[T], None]) -> Callable[[T], None]:
    """For a record's `__post_init__`, which converts its arrays: a record made of tensors holds tensors."""

    @functools.wraps(check)
    def enter(record: T) -> None:
        if not (given := _foreign_arrays(vars(record).values())):
            return check(record)
        # A transform's matrix may be learned. Other records refuse a tensor that requires a gradient.
        if check.__qualname__.startswith("Transform.") and any(
            is_torch(x) and x.requires_grad for x in given
        ):
            from xpcv.backend.autograd.calls import namespace_for

            with differentiating(DIFFERENTIABLE.get() or namespace_for(given)):
                return check(record)
        with on_device(given[0]):
            check(record)
        if any(map(is_torch, given)):
            vars(record).update(map_arrays(to_tensor, vars(record)))

    return enter
