"""Stacks that are chunked along the batch, for every image function."""

import functools
from collections.abc import Callable

import dask
import dask.array as da
import numpy as np

from xpcv._typing import Tree
from xpcv.backend.arrays import arrays_in
from xpcv.backend.images import Layout
from xpcv.backend.tiling.calls import Call, empty_like, lazy_result, leaf, shaped_like


def _run(function: Callable[..., Tree], names: list[str], options: dict[str, Tree], *blocks: Tree) -> Tree:
    return function(**dict(zip(names, blocks, strict=True)), **options)


def _item(results: Tree, index: tuple[int, ...]) -> Tree:
    return functools.reduce(lambda nested, i: nested[i], index, results)


def map_over_batch(call: Call) -> Tree:
    depth, arrays = len(call.batch), call.images | call.per_image
    if depth == 0:
        arrays = {name: x[None] for name, x in arrays.items()}
    sizes = next(iter(arrays.values())).chunks[: max(1, depth)]
    try:
        single, batched = call.probe(), call.probe((1,) * len(sizes))
    except (ValueError, TypeError) as error:
        raise type(error)(
            f"{error} (a Dask array is taken as a batch of images; otherwise call .compute())"
        ) from error
    ragged = isinstance(batched, list) and not isinstance(single, list)
    if not ragged and all(
        a.ndim == b.ndim for a, b in zip(arrays_in(single), arrays_in(batched), strict=True)
    ):
        raise TypeError(f"{call.name} must have its arrays in memory; call .compute() first")

    # Wrapped once, so that Dask neither copies the options into every task nor looks inside them.
    run = dask.delayed(functools.partial(_run, call.function, list(arrays), call.options), traverse=False)
    grid = tuple(map(len, sizes))
    blocks = [x.to_delayed().reshape(grid) for x in arrays.values()]
    tasks = {index: run(*(each[index] for each in blocks)) for index in np.ndindex(grid)}

    if ragged:
        places = [[(chunk, i) for chunk, size in enumerate(axis) for i in range(size)] for axis in sizes]
        results = []
        for image in np.ndindex(tuple(map(len, places))):
            chunk, within = zip(*(axis[i] for axis, i in zip(places, image, strict=True)), strict=True)
            results.append(lazy_result(dask.delayed(_item)(tasks[chunk], within), single, ragged=True))
        return Layout(call.batch, None, None).ragged(results)

    def assemble(position: int, array: Tree) -> Tree:
        if (
            arrays_in(batched)[position].ndim == array.ndim
        ):  # the same for every image, as an accumulator's axes are
            return array
        pieces, meta = np.empty(grid + (1,) * array.ndim, object), empty_like(array, len(grid) + array.ndim)
        for index, task in tasks.items():
            shape = (*(axis[i] for axis, i in zip(sizes, index, strict=True)), *array.shape)
            pieces[index + (0,) * array.ndim] = da.from_delayed(
                dask.delayed(leaf)(task, position), shape, meta=meta
            )
        whole = da.block(pieces.tolist())
        return whole if depth else whole[0]

    return call.restore(shaped_like(single, assemble))
