"""How lines are found in a tiled image: the votes of the tiles add up."""

import functools
import math
import operator

import numpy as np

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import like, namespace
from xpcv.backend.primitives import true_positions
from xpcv.backend.tiling.calls import PROBE_SIZE, Call, lazy_result, task
from xpcv.backend.tiling.tiles import Tile, Tiles, reduce
from xpcv.hough._accumulate import cast_votes
from xpcv.hough._directions import ListedCodes, edge_codes
from xpcv.hough._lines import Lines, lines_from_votes, plan_search


def _vote_and_list(tile: Tile, shape: tuple[int, int]) -> tuple[Array, list[Array]]:
    """The tile's votes in the whole image's accumulator, and its entries for `ListedCodes`."""
    codes = edge_codes(tile.arguments["edges"], tile.arguments["direction"])[0][:, *tile.core]
    *_, binning, spread = plan_search(shape, tile.arguments["rho_step"], tile.arguments["theta_step"])
    top, left = tile.corner
    table = list(binning.table)
    table[2::4] = [
        a * left + b * top + c for a, b, c in zip(table[::4], table[1::4], table[2::4], strict=True)
    ]
    pixels = true_positions(codes > 0)
    y, x = pixels // codes.shape[2], pixels % codes.shape[2]
    entries = ((y + top) * shape[1] + x + left) << 8 | codes[0, y, x]
    return cast_votes(codes, binning._replace(table=tuple(table)), spread), [entries]


def _add_up(parts: list[tuple[Array, list[Array]]]) -> tuple[Array, list[Array]]:
    total = functools.reduce(operator.add, (votes for votes, _ in parts))
    return total, [entries for _, listed in parts for entries in listed]


def _choose(tally: tuple[Array, list[Array]], shape: tuple[int, int], options: dict[str, Tree]) -> Lines:
    votes, listed = tally
    entries = namespace(votes).concat([*listed, like([math.prod(shape) << 8], votes)])
    entries.sort()
    search = plan_search(shape, options["rho_step"], options["theta_step"])
    limits = options["count"], options["threshold"], options["min_distance"]
    with np.errstate(all="ignore"):
        return lines_from_votes(ListedCodes((1, *shape), entries), votes, search, *limits)[0]


def lines(call: Call) -> Tree:
    example, tiles = call.probe(size=PROBE_SIZE), Tiles(call, 2)
    plan_search(tiles.shape, call.options["rho_step"], call.options["theta_step"])  # may refuse, and now
    tally = reduce(tiles.map(_vote_and_list, tiles.shape), _add_up)
    return lazy_result(task(_choose, tally, tiles.shape, call.options), example, ragged=True)
