"""How thresholds, morphology and labelling are tiled. Labels are joined across the tiles' borders."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import as_array, like, to_numpy
from xpcv.backend.tiling.calls import PROBE_SIZE, Call
from xpcv.backend.tiling.local import local
from xpcv.backend.tiling.tiles import Tile, Tiles, collect, reduce
from xpcv.color._contrast import Contrast, measure_contrast
from xpcv.color._dask import WholeStatistics, as_whole, local_as_whole, whole_statistics
from xpcv.color._gray import gray_planes
from xpcv.filters._dask import window_halo
from xpcv.regions._label import as_regions, connected_components, join_sets
from xpcv.regions._threshold import above_otsu, otsu_totals, sauvola_window


class TileLabels(NamedTuple):
    """A tile's labels along its top, bottom, left and right, and a number for each label from 0.

    `pixels` are the image's own along those sides, if only equal ones may join.
    """

    sides: list[np.ndarray]
    values: np.ndarray
    pixels: list[np.ndarray] | None = None


def _planes_and_contrast(tile: Tile, statistics: WholeStatistics) -> tuple[Array, Contrast]:
    given = tile.arguments
    with as_whole(statistics):
        planes = gray_planes(
            given["image"], given["channel_axis"], given["has_alpha"], given["mask"], centered=True
        )[0]
        return planes, measure_contrast(planes)


def _tile_totals(tile: Tile, statistics: WholeStatistics) -> Array:
    return otsu_totals(*_planes_and_contrast(tile, statistics))


def _tile_mask(tile: Tile, statistics: WholeStatistics, totals: Array) -> Array:
    return above_otsu(*_planes_and_contrast(tile, statistics), totals)[0, ...]


def _otsu(call: Call) -> Tree:
    example, statistics, tiles = call.probe(size=PROBE_SIZE), whole_statistics(call), Tiles(call, 0)
    totals = reduce(tiles.map(_tile_totals, statistics), sum)
    return tiles.assemble(tiles.map(_tile_mask, statistics, totals), example)


def _tile_labels(tile: Tile) -> Array:
    planes, _ = as_regions(tile.arguments["mask"])
    return connected_components(planes, tile.arguments["connectivity"])[0]


def _summarise_labels(tile: Tile, width: int) -> TileLabels:
    """Each label's value is the flat index of its first pixel in the image."""
    labels = to_numpy(_tile_labels(tile))
    highest = np.maximum.accumulate(labels.ravel())  # labels appear in order
    y, x = np.divmod(
        np.searchsorted(highest, np.arange(1, highest[-1] + 1, dtype=highest.dtype)), labels.shape[1]
    )
    return TileLabels(
        sides_of(labels),
        np.concatenate([[-1], (y + tile.corner[0]) * width + x + tile.corner[1]]),
        sides_of(as_regions(tile.arguments["mask"])[0][0]),
    )


def _number(rows: list[list[TileLabels]], connectivity: int) -> dict[tuple[int, ...], np.ndarray]:
    firsts, begins = least_of_component(rows, connectivity)
    distinct, numbers = np.unique(firsts, return_inverse=True)
    if len(distinct) > 2**31:
        raise ValueError(f"mask has {len(distinct):,} regions, more than int32 labels can number")
    return tables_by_tile(numbers.astype(np.int32), begins)


def _renumber(tile: Tile, tables: dict[tuple[int, ...], np.ndarray]) -> Array:
    labels = _tile_labels(tile)
    return like(tables[tile.place], labels)[labels]


def label(call: Call) -> Tree:
    tiles, example = Tiles(call, 0), call.probe(size=PROBE_SIZE)
    tables = collect(tiles.map(_summarise_labels, tiles.shape[1]), _number, call.options["connectivity"])
    return tiles.assemble(tiles.map(_renumber, tables), example)


def sides_of(image: Array) -> list[np.ndarray]:
    return [np.array(to_numpy(side), np.int64) for side in (image[0], image[-1], image[:, 0], image[:, -1])]


def least_of_component(rows: list[list[TileLabels]], connectivity: int) -> tuple[np.ndarray, np.ndarray]:
    """For all the tiles' labels in turn, the least value in their component; and where each tile's begin."""
    counts = np.array([[len(tile.values) for tile in row] for row in rows])
    begins = (np.cumsum(counts) - counts.ravel()).reshape(counts.shape)

    def seam(places: Iterable[tuple[int, int]], side: int) -> np.ndarray:
        """Along one side of some tiles, each pixel's label among all, or -1, and its own value."""
        parts = []
        for r, c in places:
            labels, pixels = rows[r][c].sides[side], rows[r][c].pixels
            names = np.where(labels > 0, labels + begins[r, c], -1)
            parts.append(np.stack([names, labels > 0 if pixels is None else pixels[side]], axis=1))
        return np.concatenate(parts)

    down, across = counts.shape
    seams = [
        (seam(((r - 1, c) for c in range(across)), 1), seam(((r, c) for c in range(across)), 0))
        for r in range(1, down)
    ]
    seams += [
        (seam(((r, c - 1) for r in range(down)), 3), seam(((r, c) for r in range(down)), 2))
        for c in range(1, across)
    ]
    if connectivity == 8:
        seams += [pair for a, b in seams for pair in ((a[1:], b[:-1]), (a[:-1], b[1:]))]
    pairs = np.concatenate(
        [np.zeros((2, 0), np.int64), *(np.stack([a, b])[:, a[:, 1] == b[:, 1], 0] for a, b in seams)], axis=1
    )
    root = join_sets(int(counts.sum()), *pairs[:, (pairs >= 0).all(axis=0)])
    values = np.concatenate([tile.values for row in rows for tile in row])
    np.minimum.at(values, root, values.copy())
    return values[root], begins


def tables_by_tile(values: np.ndarray, begins: np.ndarray) -> dict[tuple[int, ...], np.ndarray]:
    return dict(zip(np.ndindex(begins.shape), np.split(values, begins.ravel()[1:]), strict=True))


def threshold(call: Call) -> Tree:
    if call.options["method"] == "otsu":
        return _otsu(call)
    if call.options["method"] != "sauvola":
        raise ValueError(
            f"method must be 'otsu' or 'sauvola' for a Dask array, got {call.options['method']!r}"
        )
    window = sauvola_window(call.options["window"], call.image.shape)  # that of the whole, not of a tile
    call = dataclasses.replace(call, options=call.options | {"window": window})
    return local_as_whole(lambda options: window_halo(window), centered=False)(call)


def _reach(options: dict[str, Tree], steps: int) -> tuple[int, int]:
    if options["footprint"] is None:
        return (steps * int(options["radius"] or 0),) * 2
    footprint = to_numpy(as_array(options["footprint"], "footprint"))
    down, across = window_halo(footprint.shape if footprint.ndim == 2 else footprint.tolist())
    return steps * down, steps * across


erode = dilate = local(lambda options: _reach(options, 1))
opening = closing = local(lambda options: _reach(options, 2))
