"""How edge detectors are tiled. Weak edges are linked across the tiles' borders."""

from collections.abc import Callable

import numpy as np

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import like, namespace
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.images import as_planes
from xpcv.backend.tiling.calls import PROBE_SIZE, Call, lazy_result, task
from xpcv.backend.tiling.local import local
from xpcv.backend.tiling.tiles import Tile, Tiles, collect
from xpcv.color._dask import WholeStatistics, as_whole, local_as_whole, whole_statistics
from xpcv.edges._canny import canny_candidates
from xpcv.edges._hysteresis import STRONG, as_threshold, double_threshold, link_edges
from xpcv.filters._taps import gaussian_radius
from xpcv.regions._dask import TileLabels, least_of_component, sides_of, tables_by_tile
from xpcv.regions._label import connected_components


def _tile_candidates(tile: Tile, statistics: WholeStatistics) -> Array:
    """The (1, H, W) candidates of the tile's core, for Canny or for hysteresis alone."""
    given = tile.arguments
    if "strength" in given:
        planes, layout = as_planes(given["strength"], "strength")
        planes = cast(planes, working_dtype(planes))
        return double_threshold(
            planes, planes > 0, *(as_threshold(given[name], planes, layout, name) for name in ("low", "high"))
        )
    with as_whole(statistics):
        candidates, _ = canny_candidates(
            *(given[name] for name in ("image", "sigma", "low", "high", "mask", "channel_axis", "has_alpha"))
        )
    return namespace(candidates).asarray(candidates[:, *tile.core], copy=True)


def _summarise_candidates(tile: Tile, statistics: WholeStatistics) -> TileLabels:
    """Only the components on the tile's border matter. Their value is 0 if they hold a strong pixel."""
    candidates = _tile_candidates(tile, statistics)
    labels, strong = sides_of(connected_components(candidates > 0, 8)[0]), sides_of(link_edges(candidates)[0])
    _, first, numbers = np.unique(np.concatenate([[0], *labels]), return_index=True, return_inverse=True)
    sides = np.split(numbers[1:], np.cumsum([len(side) for side in labels[:-1]]))
    return TileLabels(sides, 1 - np.concatenate([[0], *strong])[first])


def _strong_sides(rows: list[list[TileLabels]]) -> dict[tuple[int, ...], list[np.ndarray]]:
    tables = tables_by_tile(*least_of_component(rows, 8))
    return {(r, c): [table[side] == 0 for side in rows[r][c].sides] for (r, c), table in tables.items()}


def _link_tile(
    tile: Tile, statistics: WholeStatistics, strong_sides: dict[tuple[int, ...], list[np.ndarray]]
) -> Array:
    candidates = _tile_candidates(tile, statistics)
    for side, strong in zip(
        (np.s_[0, 0], np.s_[0, -1], np.s_[0, :, 0], np.s_[0, :, -1]), strong_sides[tile.place], strict=True
    ):
        candidates[side][like(strong, candidates)] = STRONG
    return link_edges(candidates)[0]


def canny(call: Call) -> Tree:
    """Canny's detector, or its last stage."""
    example, halo, statistics = call.probe(size=PROBE_SIZE), 0, (None, None)
    if "image" in call.images:
        halo = gaussian_radius(call.options["sigma"]) + 2
        automatic = all(call.options.get(name, 0) is None for name in ("low", "high"))
        statistics = whole_statistics(call, with_contrast=automatic)
    tiles = Tiles(call, halo)
    strong_sides = collect(tiles.map(_summarise_candidates, statistics), _strong_sides)
    return tiles.assemble(tiles.map(_link_tile, statistics, strong_sides), example)


def _thresholds_from(statistics: WholeStatistics, function: Callable[..., Tree], sigma: float) -> Tree:
    """Any pixel on the right device will do, since only the statistics are read."""
    pixel = next(each for each in statistics if each is not None)
    with as_whole(statistics):
        return function(namespace(pixel).zeros_like(pixel[0, :1, :1], dtype="float32"), sigma=sigma)


def auto_thresholds(call: Call) -> Tree:
    thresholds = task(_thresholds_from, whole_statistics(call), call.function, call.options["sigma"])
    return lazy_result(thresholds, call.probe(size=PROBE_SIZE), ragged=False)


hysteresis = canny
thin = local(lambda options: 1)
sobel = local_as_whole(lambda options: 1)
