"""The rule for functions whose every output pixel depends only on the pixels near it."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeAlias

import dask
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


def channel_means(call: Call) -> Array:
    """The mean of each channel. Colours count as much as they show."""

    def mean(values: Array) -> Array:
        return da.nanmean(da.where(da.isfinite(values), values, np.nan), axis=(0, 1), dtype=np.float64)

    plain = mean(call.image)
    if call.alpha is None:
        return plain
    alpha = call.image[..., -1:].astype(np.float64)
    shown = mean(da.where(alpha <= 0, 0.0, call.image[..., :-1] * alpha)) / da.maximum(plain[-1], 1e-300)
    weighted = da.concatenate([shown, plain[-1:]]).rechunk(-1)
    chosen = dask.delayed(_either)(call.alpha, weighted, plain)
    return da.from_delayed(chosen, plain.shape, meta=plain._meta)


def _either(condition: object, first: Array, second: Array) -> Array:
    return first if condition else second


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
                name: padded(x, ((down, down), (across, across)), border) for name, x in call.images.items()
            }
            result = rule(
                dataclasses.replace(call, images=wrapped, options=call.options | {"border": "nearest"})
            )
            height, width = call.image.shape[:2]
            return map_arrays(lambda x: x[down : down + height, across : across + width], result)
        mean = channel_means(call).to_delayed().item() if border == "mean" else None
        tiles = Tiles(call, (down, across))
        return tiles.assemble(tiles.map(_core_of_result, context(call), mean), example)

    return rule
