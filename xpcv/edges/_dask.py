"""Connected components across tiles. No halo is wide enough for them, so the tiles' borders are joined."""

from typing import Any, NamedTuple

import numpy as np

from xpcv._chunked.calls import PROBE_SIZE, Call
from xpcv._chunked.statistics import as_whole, whole_statistics
from xpcv._chunked.tiles import Tile, Tiles, collect
from xpcv.backend.arrays import Array, like, namespace, to_numpy
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.images import as_binary, as_planes
from xpcv.edges.detectors import canny_grades
from xpcv.edges.linking import STRONG, as_threshold, grade, link_edges
from xpcv.filters.taps import gaussian_taps
from xpcv.regions.components import connected_components, join_sets


class _Summary(NamedTuple):
    """A tile's labels along its top, bottom, left and right, and a number for each label from 0."""

    sides: list[np.ndarray]
    values: np.ndarray


def _sides(image: Array) -> list[np.ndarray]:
    return [np.array(to_numpy(side), np.int64) for side in (image[0], image[-1], image[:, 0], image[:, -1])]


def _least_of_component(rows: list[list[_Summary]], connectivity: int) -> tuple[np.ndarray, np.ndarray]:
    """For all the tiles' labels in turn, the least value in their component; and where each tile's begin."""
    counts = np.array([[len(tile.values) for tile in row] for row in rows])
    begins = (np.cumsum(counts) - counts.ravel()).reshape(counts.shape)

    def seam(places: Any, side: int) -> np.ndarray:
        return np.concatenate(
            [np.where((labels := rows[r][c].sides[side]) > 0, labels + begins[r, c], -1) for r, c in places]
        )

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
    pairs = np.concatenate([np.zeros((2, 0), np.int64), *map(np.stack, seams)], axis=1)
    root = join_sets(int(counts.sum()), *pairs[:, (pairs >= 0).all(axis=0)])
    values = np.concatenate([tile.values for row in rows for tile in row])
    np.minimum.at(values, root, values.copy())
    return values[root], begins


def _tables(values: np.ndarray, begins: np.ndarray) -> dict[Any, np.ndarray]:
    return dict(zip(np.ndindex(begins.shape), np.split(values, begins.ravel()[1:]), strict=True))


def _tile_labels(tile: Tile) -> Array:
    return connected_components(as_binary(tile.arguments["mask"], "mask")[0], tile.arguments["connectivity"])[
        0
    ]


def _summarise_labels(tile: Tile, width: int) -> _Summary:
    """Each label's value is the place of its first pixel in the image."""
    labels = to_numpy(_tile_labels(tile))
    highest = np.maximum.accumulate(labels.ravel())  # labels appear in order
    y, x = np.divmod(
        np.searchsorted(highest, np.arange(1, highest[-1] + 1, dtype=highest.dtype)), labels.shape[1]
    )
    return _Summary(_sides(labels), np.concatenate([[-1], (y + tile.corner[0]) * width + x + tile.corner[1]]))


def _number(rows: list[list[_Summary]], connectivity: int) -> dict[Any, np.ndarray]:
    firsts, begins = _least_of_component(rows, connectivity)
    distinct, numbers = np.unique(firsts, return_inverse=True)
    if len(distinct) > 2**31:
        raise ValueError(f"mask has {len(distinct):,} regions, more than int32 labels can number")
    return _tables(numbers.astype(np.int32), begins)


def _renumber(tile: Tile, tables: dict[Any, np.ndarray]) -> Array:
    labels = _tile_labels(tile)
    return like(tables[tile.place], labels)[labels]


def label(call: Call) -> Any:
    tiles, example = Tiles(call, 0), call.probe(size=PROBE_SIZE)
    tables = collect(tiles.map(_summarise_labels, tiles.shape[1]), _number, call.options["connectivity"])
    return tiles.assemble(tiles.map(_renumber, tables), example)


def _tile_grades(tile: Tile, statistics: Any) -> Array:
    """The (1, H, W) grades of the tile's core, for Canny or for hysteresis alone."""
    given = tile.arguments
    if "strength" in given:
        planes, layout = as_planes(given["strength"], "strength")
        planes = cast(planes, working_dtype(planes))
        return grade(
            planes, planes > 0, *(as_threshold(given[name], planes, layout, name) for name in ("low", "high"))
        )
    with as_whole(statistics):
        grades, _ = canny_grades(
            *(given[name] for name in ("image", "sigma", "low", "high", "mask", "channel_axis"))
        )
    return namespace(grades).asarray(grades[:, *tile.core], copy=True)


def _summarise_grades(tile: Tile, statistics: Any) -> _Summary:
    """Only the components on the tile's border matter. Their value is 0 if they hold a strong pixel."""
    grades = _tile_grades(tile, statistics)
    labels, strong = _sides(connected_components(grades > 0, 8)[0]), _sides(link_edges(grades)[0])
    _, first, numbers = np.unique(np.concatenate([[0], *labels]), return_index=True, return_inverse=True)
    sides = np.split(numbers[1:], np.cumsum([len(side) for side in labels[:-1]]))
    return _Summary(sides, 1 - np.concatenate([[0], *strong])[first])


def _strong_sides(rows: list[list[_Summary]]) -> dict[Any, list[np.ndarray]]:
    tables = _tables(*_least_of_component(rows, 8))
    return {(r, c): [table[side] == 0 for side in rows[r][c].sides] for (r, c), table in tables.items()}


def _link_tile(tile: Tile, statistics: Any, strong_sides: dict[Any, list[np.ndarray]]) -> Array:
    grades = _tile_grades(tile, statistics)
    for side, strong in zip(
        (np.s_[0, 0], np.s_[0, -1], np.s_[0, :, 0], np.s_[0, :, -1]), strong_sides[tile.place], strict=True
    ):
        grades[side][like(strong, grades)] = STRONG
    return link_edges(grades)[0]


def edges(call: Call) -> Any:
    """Canny's detector, or its last stage."""
    example, halo, statistics = call.probe(size=PROBE_SIZE), 0, (None, None)
    if "image" in call.pictures:
        halo = len(gaussian_taps(call.options["sigma"])) // 2 + 2
        automatic = all(call.options.get(name, 0) is None for name in ("low", "high"))
        statistics = whole_statistics(call, with_contrast=automatic)
    tiles = Tiles(call, halo)
    strong_sides = collect(tiles.map(_summarise_grades, statistics), _strong_sides)
    return tiles.assemble(tiles.map(_link_tile, statistics, strong_sides), example)
