"""What the array API standard lacks. Each has a native version, which `portable()` leaves on."""

import functools
import importlib
import math
import typing
from collections.abc import Callable, Iterator
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np

from xpcv._typing import Array, Rng, Tree
from xpcv.backend.arrays import (
    all_on_host,
    arrays_in,
    device,
    dtype_name,
    is_cupy,
    is_host,
    is_torch,
    like,
    map_arrays,
    namespace,
    to_numpy,
)
from xpcv.backend.dispatch import LISTENERS, kernels_are_on, notify

P = ParamSpec("P")
R = TypeVar("R")
Generator: TypeAlias = "np.random.Generator"  # for algorithms, which import no array library

# A CPU passes over this many numbers in about the time that the host takes to start one kernel.
SMALL_PROBLEM = 2**15


def gather(x: Array, indices: Array) -> Array:
    """Rows of `x` at `indices` of any shape, which must be in range: CuPy would wrap them around."""
    if isinstance(x, np.ndarray) and isinstance(indices, np.ndarray) and indices.ndim:
        return x.take(indices, axis=0)
    xp = namespace(x)
    return xp.reshape(xp.take(x, xp.reshape(indices, (-1,)), axis=0), (*indices.shape, *x.shape[1:]))


def constant(x: Array) -> Array:
    """The same values, which autograd takes as given."""
    return x.detach() if is_torch(x) else x


def scalars(x: Array) -> list[float]:
    """The numbers of a 1-D host array, for arithmetic in Python. A tensor's keep their gradient."""
    return list(x.unbind()) if is_torch(x) else x.tolist()


def from_scalars(rows: list[list[float]]) -> Array:
    """The float64 host matrix of numbers that were computed from `scalars`."""
    if not is_torch(first := rows[0][0]):
        return np.array(rows)
    xp = namespace(typing.cast(Array, first))
    return xp.stack([xp.stack([xp.zeros_like(first) + entry for entry in row]) for row in rows])


def _ordered_bits(bits: Array) -> Array:
    """The bits of float64 as int64 in the same order, and back."""
    return bits ^ (bits >> 63 & 2**63 - 1)


def scatter(
    target: Array, indices: Array, values: Array | float, how: Literal["add", "min", "max", "set"]
) -> Array:
    """Combine `values` into rows `indices` (1-D) of `target`, in place, and return it.

    Repeated indices all count, except with "set", where they must carry equal values. CuPy adds and
    compares only types of 32 and 64 bits.
    """
    if how != "set" and dtype_name(target.dtype).endswith(("bool", "int8", "16")):
        raise TypeError(f"scatter needs 32 or 64 bits to {how} on a GPU, got {target.dtype}")
    if is_torch(target):
        values = like(values, target, target.dtype).expand(*indices.shape, *target.shape[1:])
        if how in ("add", "set"):
            return target.index_put_((indices,), values, accumulate=how == "add")
        return target.index_reduce_(0, indices, values, f"a{how}")
    library: Any = importlib.import_module("cupy") if is_cupy(target) else np
    arrays = target, indices, like(values, target, target.dtype)
    view, indices, values = (
        x if is_cupy(x) or isinstance(x, np.ndarray) else library.from_dlpack(x) for x in arrays
    )
    if how == "set":
        view[indices] = values
    elif how != "add" and is_cupy(target) and target.dtype == np.float64:
        # CuPy would compare them as float32.
        keys = _ordered_bits(view.view(np.int64))
        scatter(keys, indices, _ordered_bits(library.asarray(values).view(np.int64)), how)
        view[...] = _ordered_bits(keys).view(np.float64)
    else:
        {"add": library.add, "min": library.minimum, "max": library.maximum}[how].at(view, indices, values)
    return target


def sum_by_index(indices: Array, size: int, values: Array | None = None) -> Array:
    """For each of 0..size-1, the sum of the rows of `values` with that index, or their int64 count."""
    xp = namespace(indices, values)
    if values is None:
        if isinstance(indices, np.ndarray):
            return np.bincount(indices, minlength=size)
        return scatter(xp.zeros(size, dtype=xp.int64, device=device(indices)), indices, 1, "add")
    totals = xp.zeros((size, *values.shape[1:]), dtype=values.dtype, device=device(indices))
    return scatter(totals, indices, values, "add")


def top_per_group(values: Array, groups: Array, group_count: int, count: int) -> tuple[Array, Array]:
    """The positions of the `count` greatest `values` in each group, ties by position, with no sync.

    `groups` must ascend and `values` hold no NaN. Returns (group_count, count) positions and which of
    them are real; those come first, and the rest are 0.
    """
    xp = namespace(values, groups)
    bounds = xp.searchsorted(groups, xp.arange(group_count + 1, dtype=groups.dtype, device=device(groups)))
    slots = bounds[:-1, None] + xp.arange(count, device=device(groups))
    real = slots < bounds[1:, None]
    positions = xp.zeros(slots.shape, dtype=xp.int64, device=device(groups))
    if isinstance(values, np.ndarray):
        for group in range(group_count if count else 0):
            part = values[bounds[group] : bounds[group + 1]]
            floor = np.partition(part, -count)[-count] if len(part) > count else -np.inf
            best = np.flatnonzero(part >= floor)
            best = best[xp.argsort(part[best], descending=True)[:count]]
            positions[group, : len(best)] = best + bounds[group]
    elif values.shape[0]:
        order = xp.argsort(values, descending=True)
        if group_count > 1:
            order = xp.take(order, xp.argsort(xp.take(groups, order)))
        positions = xp.where(real, gather(order, xp.where(real, slots, 0)), 0)
    return positions, real


def kth_greatest(values: Array, k: int) -> Array:
    """The value in each row that `k` others come before, in descending order. There must be no NaN."""
    if isinstance(values, np.ndarray):
        return np.partition(values, -1 - k, axis=1)[:, -1 - k]
    return namespace(values).sort(values, axis=1)[:, -1 - k]


def true_positions(mask: Array) -> Array:
    """The flat indices of the true elements. Waits for the device once."""
    xp = namespace(mask)
    return xp.nonzero(xp.reshape(mask, (-1,)))[0]


def chunks(count: int, item_size: int, budget: int = 2**22) -> Iterator[slice]:
    """Slices of 0..count, each of about `budget` elements when an item has `item_size` of them."""
    step = max(1, budget // max(1, item_size))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def cache_chunks(count: int, item_size: int, reference: Array) -> Iterator[slice]:
    """`chunks` for long chains of array code: small for a CPU's cache, or large to fill a GPU."""
    return chunks(count, item_size, 2**15 if isinstance(reference, np.ndarray) else 2**24)


def thin_product(rows: Array, matrix: Array) -> Array:
    """(N, D) @ (D, M) for a small `matrix`, in pieces that wake no BLAS threads.

    They would spin long after so little work, on the cores that the kernels need.
    """
    parts = list(chunks(rows.shape[0], math.prod(matrix.shape), 2**18))
    if not isinstance(rows, np.ndarray) or len(parts) < 2:
        return rows @ matrix
    return np.concatenate([rows[part] @ matrix for part in parts])


def by_rows(
    function: Callable[[Array], tuple[Array, ...]], planes: Array, halo: int = 0
) -> tuple[Array, ...]:
    """`function` of (B, H, W) planes, whose like-shaped results depend on `halo` rows on either side.

    On the host it runs a band at a time, so that its temporaries stay in the cache.
    """
    count, height, width = planes.shape
    budget = max(2**18, 16 * halo * count * width)
    if not isinstance(planes, np.ndarray) or planes.size <= 2 * budget:
        return function(planes)
    results: tuple[Array, ...] = ()
    for rows in chunks(height, count * width, budget):
        top = max(rows.start - halo, 0)
        parts = function(planes[:, top : rows.stop + halo])
        results = results or tuple(np.empty(planes.shape, part.dtype) for part in parts)
        for result, part in zip(results, parts, strict=True):
            result[:, rows] = part[:, rows.start - top : rows.stop - top]
    return results


def fast_length(size: int) -> int:
    """The least length of at least `size` that has no prime factor above 5, for FFTs."""
    odd = (3**a * 5**b for a in range(6) for b in range(4))
    return min(factor * 2 ** max(0, math.ceil(math.log2(size / factor))) for factor in odd)


def generator(rng: Rng) -> np.random.Generator:
    """The host generator behind `rng=`. Drawing on the host makes every back end see the same numbers."""
    if isinstance(rng, bool) or not isinstance(rng, int | np.integer | np.random.Generator):
        raise TypeError(f"rng must be a seed or a NumPy Generator, got {rng!r}")
    if not isinstance(rng, np.random.Generator) and rng < 0:
        raise ValueError(f"rng must be a seed of at least 0, got {rng}")
    return rng if isinstance(rng, np.random.Generator) else np.random.Generator(np.random.PCG64(_seeds(rng)))


@functools.lru_cache(maxsize=64)
def _seeds(seed: int) -> "np.random.SeedSequence":
    """Half of the time that a generator takes to make."""
    return np.random.SeedSequence(seed)


def on_host(step: str, first: Array, *args: object, **options: object) -> Tree:
    """Run a step that is sequential by nature, "topic.module.function" of `xpcv.backend.host`, on NumPy.

    Arrays in the result return to the device of `first`. The step must not write to its arguments.
    """
    if type(first) is not np.ndarray and is_torch(first):
        name = step.rpartition(".")[2]
        raise ValueError(f"{name} runs on the host, and has no gradient; detach() the tensors first")
    return _find_host_step(step)(first, *args, **options)


@functools.cache
def _find_host_step(step: str) -> Callable[..., Tree]:
    module, _, name = step.rpartition(".")
    return host_step(getattr(importlib.import_module(f"xpcv.backend.host.{module}"), name))


def host_step(function: Callable[P, R]) -> Callable[P, R]:
    """Run array-API code on the host: for work on a few numbers, which costs a device more in launches.

    The arrays in the arguments are copied with one wait, and those in the result return to their device.
    """

    @functools.wraps(function)
    def run(*args: P.args, **options: P.kwargs) -> R:
        if LISTENERS:
            notify("host", function.__name__.lstrip("_"))
        if all_on_host((*args, *options.values())):
            return function(*args, **options)
        elsewhere = [array for array in arrays_in((args, options)) if not is_host(array)]
        args, options = to_numpy((args, options))
        return map_arrays(lambda array: like(array, elsewhere[0]), function(*args, **options))

    return run


def host_step_if_small(function: Callable[P, R]) -> Callable[P, R]:
    """A `host_step` for CuPy arrays of few numbers in all: for iterative work on samples, of any size.

    `portable()` turns this off, so that the tests reach the device's path with small inputs.
    """
    moved = host_step(function)

    @functools.wraps(function)
    def run(*args: P.args, **options: P.kwargs) -> R:
        arrays = [] if all_on_host((*args, *options.values())) else arrays_in((args, options))
        small = any(map(is_cupy, arrays)) and sum(array.size for array in arrays) <= SMALL_PROBLEM
        return moved(*args, **options) if small and kernels_are_on() else function(*args, **options)

    return run
