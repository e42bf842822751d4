"""How corners and their responses are found in a tiled image."""

import dataclasses
import math

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import like, namespace
from xpcv.backend.tiling.calls import PROBE_SIZE, Call, lazy_result
from xpcv.backend.tiling.tiles import Tile, Tiles, collect
from xpcv.color._dask import as_whole, local_as_whole, whole_statistics
from xpcv.features._keypoints import Keypoints
from xpcv.filters._dask import gaussian_halo

# Tiles share out points along a line that no symmetry puts one on, so that rounding cannot move it across.
_SEAM = 0.2371


def _tile_corners(
    tile: Tile, statistics: tuple[Array | None, Array | None], shape: tuple[int, int]
) -> Keypoints:
    with as_whole(statistics):
        found = tile.run(count=None)
    (top, left), (rows, columns) = tile.corner, (part.stop - part.start for part in tile.core)
    low = [start - _SEAM if start else -math.inf for start in (left, top)]
    high = [
        stop - _SEAM if stop < side else math.inf
        for stop, side in ((left + columns, shape[1]), (top + rows, shape[0]))
    ]
    xy = found.xy + like(tile.origin[::-1], found.xy)
    own = namespace(xy).all((xy >= like(low, xy)) & (xy < like(high, xy)), axis=1)
    return dataclasses.replace(found, xy=xy)[own][: tile.arguments["count"]]


def _strongest(rows: list[list[Keypoints]], count: int | None) -> Keypoints:
    parts = [found for row in rows for found in row]
    xp = namespace(parts[0].xy)
    found = Keypoints(
        *(xp.concat([getattr(part, name) for part in parts]) for name in Keypoints.__dataclass_fields__)
    )
    order = xp.lexsort(
        xp.stack([found.xy[:, 0], xp.round(found.xy[:, 1] * 1e4), -found.response.astype("float64")])
    )
    return found[order[:count]]


def corners(call: Call) -> Tree:
    example, options = call.probe(size=PROBE_SIZE), call.options
    # A point moves by up to σ + 2 from its peak, which is judged against its neighbours' whole windows.
    halo = math.ceil(5 * options["sigma"]) + options["min_distance"] + 24
    found = Tiles(call, halo).map(_tile_corners, whole_statistics(call), call.image.shape[:2])
    return lazy_result(collect(found, _strongest, options["count"]), example, ragged=True)


harris = local_as_whole(lambda options: gaussian_halo(options["sigma"], 1), with_contrast=False)
structure_tensor = local_as_whole(lambda options: gaussian_halo(options["sigma"], 1))
