"""Repeating a call on the CPU without its checks and set-up, which cost more than a small image's pixels.

Many calls come to one kernel, whose other arguments follow from the image's shape and dtype and the options.
A plan is that launch, noted down, much as an FFT library keeps a plan for each size.
"""

import contextvars
import functools
import operator
from collections.abc import Callable, Hashable
from typing import NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import is_record, namespace
from xpcv.backend.dispatch import LISTENERS, kernels_are_on
from xpcv.backend.threads import LAUNCHES, Launch, get_threads, is_worth_sharing, run_bands

P = ParamSpec("P")
R = TypeVar("R")

_MAX_PLANS = 64  # for each function
_MAX_PARAMETER = 1024  # numbers in a matrix or a filter's weights
_IMMUTABLE = (bytes, int, float, str, type, type(None), np.dtype, np.number)


class Plan(NamedTuple):
    """Launches that draw their arguments from a pool: the flat image, new `buffers`, and the `constants`.

    The image takes the dtype `view`, if the kernel's items have another size.
    Each step is a kernel, what picks its arguments, its cost if threads may share it, and `Launch.tolerated`.
    Each result is a shape, a dtype, a place in the pool and an offset in bytes; `gather` makes one of them.
    """

    view: np.dtype | None
    buffers: list[tuple[int, np.dtype]]
    constants: list[object]
    steps: list[tuple[Callable[..., Tree], Callable[[list[Tree]], Tree], float, float]]
    results: list[tuple[tuple[int, ...], np.dtype, int, int]]
    gather: Callable[[list[NDArray]], Tree]


def decline_plan() -> None:
    """Say that this call is more than its launches: it reads pixels, or writes some, on its own."""
    if (launches := LAUNCHES.get()) is not None:
        launches.append(None)


def tolerate_in_plan(limit: float) -> None:
    """Say that the caller has nothing to do while the last kernel returns no more than `limit`."""
    if (launches := LAUNCHES.get()) and (last := launches[-1]):
        launches[-1] = last._replace(tolerated=limit)


def _copy_items(source: NDArray, target: NDArray, start: int, stop: int) -> None:
    target[start:stop] = source[start:stop]


def copy_in_plan(x: Array) -> Array:
    """A copy of an array of any library, made so that a plan can repeat it."""
    if LAUNCHES.get() is None or type(x) is not np.ndarray:
        return namespace(x).asarray(x, copy=True)
    out = np.empty(x.shape, x.dtype)
    run_bands(_copy_items, x.size, x.ravel(), out.ravel(), cost=x.itemsize / 16)
    return out


def _is_constant(value: object) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, _IMMUTABLE)


def _by_value(array: NDArray) -> object:
    is_small = array.size <= _MAX_PARAMETER and array.dtype.kind != "O"
    return (array.shape, array.dtype, array.tobytes()) if is_small else array


def _overlapping(array: object, others: list[NDArray]) -> list[int]:
    is_array = isinstance(array, np.ndarray)
    return [i for i, other in enumerate(others) if is_array and np.may_share_memory(array, other)]


def _parts(result: Tree) -> tuple[list[Tree], Callable[[list[NDArray]], Tree]]:
    """A result's arrays, and how to make another such result."""
    if is_record(result):
        kind = type(result)
        return list(vars(result).values()), lambda arrays: kind(*arrays)
    return (result, list) if type(result) is list else ([result], operator.itemgetter(0))


def _buffers(image: NDArray, results: list[NDArray], launches: list[Launch]) -> list[NDArray] | None:
    """The image and what the launches write, flat, if each reads all of just one of those before it."""
    views = (x for x in launches[0].arguments if isinstance(x, np.ndarray) and _overlapping(x, [image]))
    buffers = [next((x for x in views if x.ndim == 1 and x.nbytes == image.nbytes), image.ravel())]
    for index, launch in enumerate(launches):
        arrays = [x for x in launch.arguments if isinstance(x, np.ndarray)]
        later = [x for each in launches[index + 1 :] for x in each.arguments if isinstance(x, np.ndarray)]
        needed = [*results, *(x for x in later if not x.flags.writeable)]
        read = [(x, buffers[i]) for x in arrays for i in _overlapping(x, buffers)]
        if len(read) != 1 or len({(x.shape, x.itemsize) for x in read[0]}) > 1:
            return None
        written = [x for x in arrays if x is not read[0][0] and x.flags.writeable and _overlapping(x, needed)]
        if not written or any(x.ndim > 1 or len(_overlapping(x, arrays)) > 1 for x in written):
            return None
        buffers += written
    return buffers if all(x.flags.c_contiguous for x in buffers) else None


def _make_plan(image: NDArray, result: object, launches: list[Launch]) -> Plan | None:
    arrays, gather = _parts(result)
    if any(type(x) is not np.ndarray for x in arrays) or not (buffers := _buffers(image, arrays, launches)):
        return None
    view = None if buffers[0].itemsize == image.itemsize else buffers[0].dtype
    plan = Plan(view, [(x.size, x.dtype) for x in buffers[1:]], [], [], [], gather)
    for x in arrays:
        if len(homes := _overlapping(x, buffers)) != 1 or homes == [0] or not x.flags.c_contiguous:
            return None
        home = buffers[homes[0]]
        if not 0 <= (offset := x.ctypes.data - home.ctypes.data) <= home.nbytes - x.nbytes:
            return None
        plan.results.append((x.shape, x.dtype, homes[0], offset))
    for launch in launches:
        kernel: Tree = launch.kernel
        arguments, places = (*launch.arguments, 0, launch.items), []
        for x in arguments:
            if not (homes := _overlapping(x, buffers)):
                homes = [len(buffers) + len(plan.constants)]
                plan.constants.append(x)
            places.append(homes[0])
        if kernel is not _copy_items:
            kernel = kernel.get_overload(tuple(map(kernel.typeof_pyval, arguments)))
        cost = launch.cost if is_worth_sharing(launch.items * launch.cost) else 0
        plan.steps.append((kernel, operator.itemgetter(*places), cost, launch.tolerated))
    return plan


def _replay(plan: Plan, image: NDArray) -> Tree:
    """The result, or None if a kernel has met something that its caller must handle."""
    view, buffers, constants, steps, results, gather = plan
    pool: list[Tree] = [image.ravel() if view is None else image.ravel().view(view)]
    for size, dtype in buffers:
        pool.append(np.empty(size, dtype))
    pool += constants
    for kernel, pick, cost, tolerated in steps:
        if cost and get_threads() > 1:
            *arguments, _, count = pick(pool)
            found = max(each or 0 for each in run_bands(kernel, count, *arguments, cost=cost))
        else:
            found = kernel(*pick(pool))
        if found and not found <= tolerated:
            return None
    arrays = []
    for shape, dtype, place, offset in results:
        arrays.append(np.ndarray(shape, dtype, pool[place], offset))
    return gather(arrays)


def _with_plans(function: Callable[P, R], chains: bool) -> Callable[P, R]:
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
        noted: list[Launch | None] = []
        context = contextvars.copy_context()
        context.run(LAUNCHES.set, noted)
        # The launch may keep a view of a parameter, which the caller is free to change.
        args = (args[0], *(each.copy() if type(each) is np.ndarray else each for each in args[1:]))
        result = context.run(function, *args, **options)
        launches = [each for each in noted if each]
        is_whole = 0 < len(launches) == len(noted) and (chains or len(launches) == 1)
        plans[key] = _make_plan(args[0], result, launches) if is_whole else None
        return result

    @functools.wraps(function)
    def enter(*args: Tree, **options: Tree) -> Tree:
        is_plain = args and type(image := args[0]) is np.ndarray and not LISTENERS and kernels_are_on()
        if not is_plain or LAUNCHES.get() is not None:  # a caller's plan must see the launches
            return function(*args, **options)
        # With the types, since 3.0 equals 3 and is no size.
        key: Tree = image.shape, image.dtype
        for each in args[1:]:
            key += (_by_value(each) if type(each) is np.ndarray else each, type(each))
        for name in options:
            key += (name, each := options[name], type(each))
        try:
            plan: Tree = plans.get(key, key)
        except TypeError:  # a list or a large array, or an array among the options
            plan = None
        if plan is key:
            return record(key, args, options)
        if plan and image.flags.aligned and (result := _replay(plan, image)) is not None:
            return result
        return function(*args, **options)

    return enter


def planned(function: Callable[P, R]) -> Callable[P, R]:
    """For a public function of an image that reads pixels only in its kernels, or else calls `decline_plan`.

    Only calls with one launch get a plan. The result is an array, or a list or record of arrays. A kernel
    that returns a positive number or True has met something that its caller must handle.
    """
    return _with_plans(function, False)


def planned_chain(function: Callable[P, R]) -> Callable[P, R]:
    """`planned` for any number of launches, each of which reads the image or what another has written."""
    return _with_plans(function, True)
