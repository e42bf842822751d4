"""Repeating a call on the CPU without its checks and set-up, which cost more than a small image's pixels.

Many calls come to one kernel, whose other arguments follow from the image's shape and dtype and the options.
A plan is that launch, noted down, much as an FFT library keeps a plan for each size.
"""

import contextvars
import functools
from collections.abc import Callable, Hashable
from typing import NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Tree
from xpcv.backend.dispatch import LISTENERS, kernels_are_on
from xpcv.backend.threads import LAUNCHES, Launch, run_bands

P = ParamSpec("P")
R = TypeVar("R")

_MAX_PLANS = 64  # for each function
_MAX_PARAMETER = 1024  # numbers in a matrix or a filter's weights
_IMMUTABLE = (bytes, int, float, str, type, type(None), np.dtype, np.number)


class Plan(NamedTuple):
    """A launch without its `source` and `target`, which are places among its arguments."""

    launch: Launch
    source: int
    target: int
    shape: tuple[int, ...]
    dtype: np.dtype


def decline_plan() -> None:
    """Say that this call is more than its launch: it reads pixels, or writes some, on its own."""
    if (launches := LAUNCHES.get()) is not None:
        launches.append(None)


def _is_constant(value: object) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, _IMMUTABLE)


def _by_value(argument: object) -> object:
    is_small = type(argument) is np.ndarray and argument.size <= _MAX_PARAMETER and argument.dtype.kind != "O"
    return (argument.shape, argument.dtype, argument.tobytes()) if is_small else argument  # type: ignore[attr-defined]


def _place_of(array: NDArray, arguments: tuple[object, ...]) -> int | None:
    """Which one argument is all of the array's memory, flat."""
    places = [
        i for i, x in enumerate(arguments) if isinstance(x, np.ndarray) and np.may_share_memory(x, array)
    ]
    found: Tree = arguments[places[0]] if len(places) == 1 else None
    is_whole = found is not None and (found.shape, found.itemsize) == ((array.size,), array.itemsize)
    return places[0] if is_whole and array.flags.c_contiguous else None


def _make_plan(image: NDArray, result: object, launches: list[Launch | None]) -> Plan | None:
    if len(launches) != 1 or (launch := launches[0]) is None or type(result) is not np.ndarray:
        return None
    source, target = _place_of(image, launch.arguments), _place_of(result, launch.arguments)
    if source is None or target is None or source == target:
        return None
    kernel: Tree = launch.kernel
    machine_code = kernel.get_overload(tuple(map(kernel.typeof_pyval, (*launch.arguments, 0, 0))))
    kept = tuple(None if i in (source, target) else x for i, x in enumerate(launch.arguments))
    return Plan(
        launch._replace(kernel=machine_code, arguments=kept), source, target, result.shape, result.dtype
    )


def planned(function: Callable[P, R]) -> Callable[P, R]:
    """For a public function of an image that reads pixels only in its kernels, or else calls `decline_plan`.

    A kernel that returns anything true has met something that its caller must handle.
    """
    plans: dict[Hashable, Plan | None] = {}
    seen: set[Hashable] = set()

    def record(key: Hashable, args: Tree, options: Tree) -> R:
        """A call's second time, so that sizes that never recur cost nothing."""
        if len(seen) >= _MAX_PLANS:
            seen.clear()
            plans.clear()
        if key not in seen or not args[0].flags.c_contiguous:
            if _is_constant(key):
                seen.add(key)
            return function(*args, **options)
        launches: list[Launch | None] = []
        context = contextvars.copy_context()
        context.run(LAUNCHES.set, launches)
        # The launch may keep a view of a parameter, which the caller is free to change.
        args = (args[0], *(each.copy() if type(each) is np.ndarray else each for each in args[1:]))
        result = context.run(function, *args, **options)
        plans[key] = _make_plan(args[0], result, launches)
        return result

    @functools.wraps(function)
    def enter(*args: Tree, **options: Tree) -> Tree:
        if not args or type(image := args[0]) is not np.ndarray or LISTENERS or not kernels_are_on():
            return function(*args, **options)
        # With the types, since 3.0 equals 3 and is no size.
        key = (image.shape, image.dtype, *map(_by_value, args[1:]), *map(type, args))
        if options:
            key += (*options.items(), *map(type, options.values()))
        try:
            plan = plans.get(key, key)
        except TypeError:  # a list or a large array, or an array among the options
            plan = None
        if plan is key:
            return record(key, args, options)
        if type(plan) is Plan and image.flags.aligned:
            (kernel, count, kept, cost), source, target, shape, dtype = plan
            arguments, result = list(kept), np.empty(shape, dtype)
            arguments[source], arguments[target] = image.ravel(), result.ravel()
            if not any(run_bands(kernel, count, *arguments, cost=cost)):
                return result
        return function(*args, **options)

    return enter
