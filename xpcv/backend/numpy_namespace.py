"""The array API on NumPy, with the commonest functions taken straight to NumPy's C code.

On a few hundred numbers, the layers of Python around that code cost more than the arithmetic.
"""

import types
from collections.abc import Callable, Sequence

import array_api_compat.numpy as standard
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from xpcv._typing import Namespace, Tree


def _reduction(ufunc: np.ufunc, result: DTypeLike | None = None) -> Callable[..., NDArray]:
    def reduce(
        x: ArrayLike, /, axis: Tree = None, dtype: DTypeLike | None = result, **options: Tree
    ) -> NDArray:
        return ufunc.reduce(x, axis, dtype, **options)

    return reduce


def _all(x: ArrayLike, /, axis: Tree = None, **options: Tree) -> Tree:
    if axis is None and not options and type(x) is np.ndarray and x.dtype.kind == "b":
        return np.True_ if np.count_nonzero(x) == x.size else np.False_
    return np.logical_and.reduce(x, axis, bool, **options)


def _cumulative_sum(x: NDArray, /, *, axis: int | None = None, **options: Tree) -> NDArray:
    if options or (axis is None and x.ndim != 1):
        return standard.cumulative_sum(x, axis=axis, **options)
    return x.cumsum(axis)


def _flip(x: NDArray, /, *, axis: Tree = None) -> NDArray:
    if type(axis) is not int or not -x.ndim <= axis < x.ndim:
        return np.flip(x, axis)
    return x[(*(slice(None),) * (axis % x.ndim), slice(None, None, -1))]


def _sort(x: NDArray, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> NDArray:
    (ordered := np.array(x)).sort(axis, "stable" if stable else None)
    return _flip(ordered, axis=axis) if descending else ordered


def _argsort(x: NDArray, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> NDArray:
    if not descending:
        return x.argsort(axis, "stable" if stable else None)
    # Sorting from the far end keeps ties in their order.
    return x.shape[axis] - 1 - _flip(_flip(x, axis=axis).argsort(axis, "stable"), axis=axis)


def _method(name: str) -> Callable[..., NDArray]:
    method = getattr(np.ndarray, name)
    return lambda x, /, *args, **options: method(np.asarray(x), *args, **options)


def _astype(x: NDArray, dtype: DTypeLike, /, *, copy: bool = True, device: object = None) -> NDArray:
    return x.astype(dtype, copy=copy)


def _stack(arrays: Sequence[ArrayLike], /, axis: int = 0) -> NDArray:
    index = (*(slice(None),) * axis, None) if axis >= 0 else (..., None, *(slice(None),) * (-1 - axis))
    return np.concatenate([np.asarray(each)[index] for each in arrays], axis)


def _unstack(x: NDArray, /, *, axis: int = 0) -> tuple[NDArray, ...]:
    if axis:
        others = list(range(x.ndim))
        x = x.transpose(others.pop(axis), *others)
    return tuple(map(x.__getitem__, range(x.shape[0])))  # iterating would end by raising an error


_QUICKER = {
    "sum": _reduction(np.add),
    "max": _reduction(np.maximum),
    "min": _reduction(np.minimum),
    "all": _all,
    "any": _reduction(np.logical_or, bool),
    "cumulative_sum": _cumulative_sum,
    "flip": _flip,
    "sort": _sort,
    "argsort": _argsort,
    "astype": _astype,
    "stack": _stack,
    "unstack": _unstack,
    "unique_values": lambda x, /: np.unique(x, equal_nan=False),
    **{name: _method(name) for name in ("reshape", "take", "argmax", "argmin", "searchsorted", "repeat")},
    **{name: _method(name) for name in ("nonzero", "round")},
    **{name: getattr(np, name) for name in ("arange", "asarray", "empty", "zeros", "ones", "full", "eye")},
    **{name: getattr(np, name) for name in ("empty_like", "zeros_like", "ones_like", "full_like")},
}

host_namespace: Namespace = types.ModuleType(standard.__name__)
host_namespace.__dict__.update(vars(standard), **_QUICKER)
