"""Corners and lines in a tiled image."""

import math
from typing import Any

import dask
import numpy as np

from xpcv._chunked.calls import PROBE_SIZE, Call, lazy_result
from xpcv._chunked.statistics import as_whole, whole_statistics
from xpcv._chunked.tiles import Tile, Tiles, collect, reduce
from xpcv.backend.arrays import Array, like, namespace
from xpcv.backend.primitives import true_positions
from xpcv.features.keypoints import Keypoints
from xpcv.hough.directions import ListedCodes, edge_codes
from xpcv.hough.straight import Lines, choose_lines, plan_search
from xpcv.hough.voting import cast_votes

# Tiles share out points along a line that no symmetry puts one on, so that rounding cannot move it across.
_SEAM = 0.2371


def _tile_corners(tile: Tile, statistics: Any, shape: tuple[int, int]) -> Keypoints:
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
    return Keypoints(xy, found.scale, found.angle, found.response, found.descriptors)[own][
        : tile.arguments["count"]
    ]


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


def corners(call: Call) -> Any:
    example, options = call.probe(size=PROBE_SIZE), call.options
    # A point moves by up to σ + 2 from its peak, which is judged against its neighbours' whole windows.
    halo = math.ceil(5 * options["sigma"]) + options["min_distance"] + 24
    found = Tiles(call, halo).map(_tile_corners, whole_statistics(call), call.image.shape[:2])
    return lazy_result(collect(found, _strongest, options["count"]), example, ragged=True)


def _vote_and_list(tile: Tile, shape: tuple[int, int]) -> tuple[Array, list[Array]]:
    """The tile's votes in the whole image's accumulator, and its entries for `ListedCodes`."""
    codes = edge_codes(tile.arguments["edges"], tile.arguments["direction"])[0][:, *tile.core]
    *_, ballot, spread = plan_search(shape, tile.arguments["rho_step"], tile.arguments["theta_step"])
    top, left = tile.corner
    table = list(ballot.table)
    table[2::4] = [
        a * left + b * top + c for a, b, c in zip(table[::4], table[1::4], table[2::4], strict=True)
    ]
    pixels = true_positions(codes > 0)
    y, x = pixels // codes.shape[2], pixels % codes.shape[2]
    entries = ((y + top) * shape[1] + x + left) << 8 | codes[0, y, x]
    return cast_votes(codes, ballot._replace(table=tuple(table)), spread), [entries]


def _add_up(parts: list[tuple[Array, list[Array]]]) -> tuple[Array, list[Array]]:
    return sum(votes for votes, _ in parts), [entries for _, listed in parts for entries in listed]


def _choose(tally: tuple[Array, list[Array]], shape: tuple[int, int], options: dict[str, Any]) -> Lines:
    votes, listed = tally
    entries = namespace(votes).concat([*listed, like([math.prod(shape) << 8], votes)])
    entries.sort()
    search = plan_search(shape, options["rho_step"], options["theta_step"])
    limits = (options[name] for name in ("count", "threshold", "min_distance"))
    with np.errstate(all="ignore"):
        return choose_lines(ListedCodes((1, *shape), entries), votes, search, *limits)[0]


def lines(call: Call) -> Any:
    example, tiles = call.probe(size=PROBE_SIZE), Tiles(call, 2)
    plan_search(
        tiles.shape, call.options["rho_step"], call.options["theta_step"]
    )  # refuses too many bins now
    tally = reduce(tiles.map(_vote_and_list, tiles.shape), _add_up)
    return lazy_result(dask.delayed(_choose)(tally, tiles.shape, call.options), example, ragged=True)
