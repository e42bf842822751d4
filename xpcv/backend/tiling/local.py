"""The rule for functions whose every output pixel depends only on the pixels near it."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeAlias

import dask.array as da
import numpy as np

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import map_arrays, namespace
from xpcv.backend.borders import border_index
from xpcv.backend.checks import pair
from xpcv.backend.tiling.calls import PROBE_SIZE, Call, Rule
from xpcv.backend.tiling.tiles import Tile, Tiles

# The rows and columns that a tile needs around it, given the options of the call.
Halo: TypeAlias = Callable[[dict[str, Tree]], int | tuple[int, int]]
Context: TypeAlias = Callable[[], contextlib.AbstractContextManager[None]]


def channel_means(image: Array) -> Array:
    return da.nanmean(da.where(da.isfinite(image), image, np.nan), axis=(0, 1), dtype=np.float64)


def _core_of_result(tile: Tile, context: Context, mean: Array | None) -> Tree:
    with context():
        result = tile.run() if mean is None else tile.run(border="constant", fill=mean)
    return map_arrays(lambda x: namespace(x).asarray(x[tile.core], copy=True) if x.ndim >= 2 else x, result)


def padded(image: Array, widths: Sequence[tuple[int, int]], border: str) -> Array:
    for axis, (before, after) in enumerate(widths):
        size = image.shape[axis]
        ends = (np.arange(-before, 0), np.arange(size, size + after))
        first, last = (
            [da.take(image, border_index(end, size, border), axis=axis)] if len(end) else [] for end in ends
        )
        image = da.concatenate([*first, image, *last], axis=axis)
    return image


def local(halo: Halo, context: Callable[[Call], Context] = lambda call: contextlib.nullcontext) -> Rule:
    """Each tile runs with its `halo`, inside the `context` of the call, which may be delayed."""

    def rule(call: Call) -> Tree:
        example, border = call.probe(size=PROBE_SIZE), call.options.get("border")
        down, across = pair(halo(call.options), "halo")
        if border == "wrap":
            wrapped = {
                name: padded(x, ((down, down), (across, across)), border) for name, x in call.pictures.items()
            }
            result = rule(
                dataclasses.replace(call, pictures=wrapped, options=call.options | {"border": "nearest"})
            )
            height, width = call.image.shape[:2]
            return map_arrays(lambda x: x[down : down + height, across : across + width], result)
        mean = channel_means(call.image).to_delayed().item() if border == "mean" else None
        tiles = Tiles(call, (down, across))
        return tiles.assemble(tiles.map(_core_of_result, context(call), mean), example)

    return rule
