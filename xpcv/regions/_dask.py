"""Histograms and Otsu's threshold, whose counts add up across tiles."""

import dataclasses
import functools
from typing import Any

from xpcv._chunked.calls import PROBE_SIZE, Call, empty_like, lazy_result
from xpcv._chunked.statistics import as_whole, whole_extremes, whole_statistics
from xpcv._chunked.tiles import Tile, Tiles, reduce, unbox
from xpcv.backend.arrays import Array, dtype_name
from xpcv.backend.checks import pair
from xpcv.color.intensity import gray_planes
from xpcv.regions.thresholds import above_otsu, otsu_totals


def _tile_histogram(tile: Tile, extremes: tuple[float, float] | None, patch: tuple[int, ...] | None) -> Array:
    changes: dict[str, Any] = {} if patch is None else {"per": patch}
    if extremes is not None:
        low, high = extremes
        changes["value_range"] = (low, high) if low < high else (low, low + 1) if low == high else (0, 1)
    return tile.run(**changes)


def histogram(call: Call) -> Any:
    example, per, (height, width) = call.probe(size=PROBE_SIZE), call.options["per"], call.image.shape[:2]
    known = call.options["value_range"] is not None or dtype_name(call.image.dtype) == "uint8"
    extremes, named = None if known else whole_extremes(call), isinstance(per, str)
    if named and per == "image":
        return lazy_result(
            reduce(Tiles(call, 0).map(_tile_histogram, extremes, None), sum), example, ragged=False
        )
    patch = {"row": (1, width), "column": (height, 1)}[per] if named else tuple(map(int, pair(per, "per")))
    if not named:  # no patch may straddle two tiles
        sides = {axis: max(1, call.image.chunksize[axis] // side) * side for axis, side in enumerate(patch)}
        call = dataclasses.replace(call, pictures={"image": call.image.rechunk(sides)})
    tiles, bins = Tiles(call, 0), example.shape[1 if named else 2 :]
    cells = [
        tuple(-(-size // side) for size in sizes) for sizes, side in zip(tiles.chunks, patch, strict=True)
    ]
    counts = tiles.map(_tile_histogram, extremes, patch).map_blocks(
        functools.partial(unbox, position=0),
        chunks=(*cells, *((size,) for size in bins)),
        new_axis=list(range(2, 2 + len(bins))),
        meta=empty_like(example, 2 + len(bins)),
    )
    return counts.sum(axis=int(per == "row")) if named else counts


def _planes(tile: Tile, statistics: Any) -> Array:
    given = tile.arguments
    with as_whole(statistics):
        return gray_planes(given["image"], given["channel_axis"], given["mask"], centered=True)[0]


def _tile_totals(tile: Tile, statistics: Any) -> Array:
    return otsu_totals(_planes(tile, statistics), statistics[1])


def _tile_mask(tile: Tile, statistics: Any, totals: Array) -> Array:
    return above_otsu(_planes(tile, statistics), statistics[1], totals)[0, ...]


def otsu(call: Call) -> Any:
    example, statistics, tiles = call.probe(size=PROBE_SIZE), whole_statistics(call), Tiles(call, 0)
    totals = reduce(tiles.map(_tile_totals, statistics), sum)
    return tiles.assemble(tiles.map(_tile_mask, statistics, totals), example)
