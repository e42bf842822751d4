"""How colour functions are tiled, and the statistics of the whole image that defaults follow."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import TypeAlias

import dask

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import dtype_name, namespace
from xpcv.backend.checks import pair
from xpcv.backend.images import as_stack
from xpcv.backend.tiling.calls import PROBE_SIZE, Call, Rule, empty_like, lazy_result
from xpcv.backend.tiling.local import Halo, local
from xpcv.backend.tiling.tiles import Tile, Tiles, collect, reduce, unbox
from xpcv.color import _contrast as contrast
from xpcv.color._gray import gray_planes, luminance, sparse_grid, typical_value
from xpcv.color._ranges import finite_extremes

# The offset and the `block_rows` of the whole image, where a function needs them.
WholeStatistics: TypeAlias = tuple[Array | None, Array | None]

_NARROW = ("bool", "uint8", "int8", "uint16", "int16", "float16", "float32")


@contextlib.contextmanager
def as_whole(statistics: WholeStatistics) -> Iterator[None]:
    """Make what runs on a tile use the offset and contrast of the whole image."""
    offset, level = contrast.WHOLE_OFFSET.set(statistics[0]), contrast.WHOLE_ROWS.set(statistics[1])
    try:
        yield
    finally:
        contrast.WHOLE_ROWS.reset(level)
        contrast.WHOLE_OFFSET.reset(offset)


def _samples(tile: Tile, shape: tuple[int, ...]) -> Array:
    rows, columns = (
        slice(-start % grid.step, None, grid.step)
        for start, grid in zip(tile.corner, sparse_grid(shape), strict=True)
    )
    planes = luminance(
        as_stack(tile.arguments["image"], tile.arguments["channel_axis"], tile.arguments["has_alpha"])[0]
    )[:, rows, columns]
    return namespace(planes).astype(planes, "float64").reshape(1, -1)


def _offset(rows: list[list[Array]]) -> Array:
    return typical_value(namespace(rows[0][0]).concat([samples for row in rows for samples in row], axis=1))


def _blocks(tile: Tile, offset: Array | None, centered: bool, shape: tuple[int, ...]) -> Array:
    """The blocks whose top-left pixel is in the tile."""
    with as_whole((offset, None)):
        arguments = tile.arguments
        planes = gray_planes(
            arguments["image"],
            arguments["channel_axis"],
            arguments["has_alpha"],
            arguments.get("mask"),
            centered=centered,
        )[0]
    planes = planes[:, tile.core[0].start : tile.core[0].stop + 1, tile.core[1].start : tile.core[1].stop + 1]
    if planes.shape[2] < min(2, shape[1]):
        planes = planes * float("nan")
    return contrast.block_rows(planes)[..., : 0 if planes.shape[1] < min(2, shape[0]) else None]


def _merge_blocks(tiles: list[list[Array]]) -> Array:
    xp = namespace(tiles[0][0])
    rows = xp.concat([xp.stack(band) for band in tiles], axis=3)
    return xp.concat([xp.min(rows[:, :2], axis=0), xp.max(rows[:, 2:4], axis=0), xp.sum(rows[:, 4:], axis=0)])


def whole_statistics(call: Call, *, with_contrast: bool = True, centered: bool = True) -> Tree:
    """What `as_whole` takes: delayed, or at once if no pass over the image is needed."""
    offset = blocks = None
    shape = call.image.shape[:2]
    if centered and dtype_name(call.image.dtype) not in _NARROW:
        offset = collect(Tiles(call, 0).map(_samples, shape), _offset)
    if with_contrast:
        blocks = collect(Tiles(call, 1).map(_blocks, offset, centered, shape), _merge_blocks)
    return (None, None) if offset is None and blocks is None else dask.delayed((offset, blocks))


def _extremes(tile: Tile, name: str) -> tuple[float, float]:
    low, high = finite_extremes(tile.arguments[name])
    return float(low), float(high)


def _widest(parts: list[tuple[float, float]]) -> tuple[float, float]:
    return min(low for low, _ in parts), max(high for _, high in parts)


def whole_extremes(call: Call) -> Tree:
    """The delayed least and greatest finite values."""
    return reduce(Tiles(call, 0).map(_extremes, next(iter(call.images))), _widest)


def _tile_histogram(tile: Tile, extremes: tuple[float, float] | None, patch: tuple[int, ...] | None) -> Array:
    changes: dict[str, tuple[float, ...]] = {} if patch is None else {"per": patch}
    if extremes is not None:
        low, high = extremes
        changes["value_range"] = (low, high) if low < high else (low, low + 1) if low == high else (0, 1)
    return tile.run(**changes)


def histogram(call: Call) -> Tree:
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
        call = dataclasses.replace(call, images={"image": call.image.rechunk(sides)})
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


def local_as_whole(halo: Halo, **which: bool) -> Rule:
    """`local` for functions that follow those statistics of the whole image `which` are named."""
    return local(
        halo, lambda call: dask.delayed(functools.partial)(as_whole, whole_statistics(call, **which))
    )


to_gray = convert = local(lambda options: 0)
