"""The statistics of the whole image that defaults follow, gathered from its tiles."""

import contextlib
from collections.abc import Iterator
from typing import Any

import dask

from xpcv._chunked.calls import Call
from xpcv._chunked.tiles import Tile, Tiles, collect, reduce
from xpcv.backend.arrays import Array, dtype_name, namespace
from xpcv.backend.images import as_stack
from xpcv.color import contrast
from xpcv.color.intensity import gray_planes, luminance, sparse_grid, typical_value
from xpcv.color.ranges import finite_extremes

_NARROW = ("bool", "uint8", "int8", "uint16", "int16", "float16", "float32")


@contextlib.contextmanager
def as_whole(statistics: tuple[Array | None, contrast.Contrast | None]) -> Iterator[None]:
    """Make what runs on a tile use the offset and contrast of the whole image."""
    offset, level = contrast.WHOLE_OFFSET.set(statistics[0]), contrast.WHOLE_CONTRAST.set(statistics[1])
    try:
        yield
    finally:
        contrast.WHOLE_CONTRAST.reset(level)
        contrast.WHOLE_OFFSET.reset(offset)


def _samples(tile: Tile, shape: tuple[int, ...]) -> Array:
    rows, columns = (
        slice(-start % grid.step, None, grid.step)
        for start, grid in zip(tile.corner, sparse_grid(shape), strict=True)
    )
    planes = luminance(as_stack(tile.arguments["image"], tile.arguments["channel_axis"])[0])[:, rows, columns]
    return namespace(planes).astype(planes, "float64").reshape(1, -1)


def _offset(rows: list[list[Array]]) -> Array:
    return typical_value(namespace(rows[0][0]).concat([samples for row in rows for samples in row], axis=1))


def _blocks(tile: Tile, offset: Array | None, centered: bool, shape: tuple[int, ...]) -> Array:
    """The blocks whose top-left pixel is in the tile."""
    with as_whole((offset, None)):
        arguments = tile.arguments
        planes = gray_planes(
            arguments["image"], arguments["channel_axis"], arguments.get("mask"), centered=centered
        )[0]
    planes = planes[:, tile.core[0].start : tile.core[0].stop + 1, tile.core[1].start : tile.core[1].stop + 1]
    if any(size < min(2, side) for size, side in zip(planes.shape[1:], shape, strict=True)):
        planes = planes * float("nan")
    return contrast.measure_blocks(planes)


def _merge_blocks(parts: list[Array]) -> Array:
    xp = namespace(*parts)
    stacked = xp.stack(parts)
    return xp.concat(
        [
            xp.min(stacked[..., :2], axis=0),
            xp.max(stacked[..., 2:4], axis=0),
            xp.sum(stacked[..., 4:], axis=0),
        ],
        axis=1,
    )


def _pair(offset: Array | None, blocks: Array | None) -> tuple[Array | None, contrast.Contrast | None]:
    return offset, None if blocks is None else contrast.contrast_from_blocks(blocks)


def whole_statistics(call: Call, *, with_contrast: bool = True, centered: bool = True) -> Any:
    """What `as_whole` takes: delayed, or at once if no pass over the image is needed."""
    offset = blocks = None
    shape = call.image.shape[:2]
    if centered and dtype_name(call.image.dtype) not in _NARROW:
        offset = collect(Tiles(call, 0).map(_samples, shape), _offset)
    if with_contrast:
        blocks = reduce(Tiles(call, 1).map(_blocks, offset, centered, shape), _merge_blocks)
    return (None, None) if offset is None and blocks is None else dask.delayed(_pair)(offset, blocks)


def _extremes(tile: Tile, name: str) -> tuple[float, float]:
    low, high = finite_extremes(tile.arguments[name])
    return float(low), float(high)


def _widest(parts: list[tuple[float, float]]) -> tuple[float, float]:
    return min(low for low, _ in parts), max(high for _, high in parts)


def whole_extremes(call: Call) -> Any:
    """The delayed least and greatest finite values."""
    return reduce(Tiles(call, 0).map(_extremes, next(iter(call.pictures))), _widest)
