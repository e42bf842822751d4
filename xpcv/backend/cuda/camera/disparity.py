"""Launchers for semi-global matching."""

import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each
from xpcv.backend.primitives import chunks

_MOST_BYTES = 2**31  # of summed costs at a time, unless one image needs more


def _tiles(planes: Array) -> int:
    return int(planes.shape[0] * blocks(planes.shape[1], 8) * blocks(planes.shape[2], 32))


def census(planes: Array, tie: Array, edge: Array) -> Array:
    out = empty(planes.shape, "uint32", planes)
    launch("camera.disparity.sign_pixels", _tiles(planes), (32, 8), planes, out, *planes.shape[1:], tie, edge)
    return out


def _match(left: Array, right: Array, levels: int, penalties: Any) -> Array:
    (count, height, width), per = left.shape, blocks(levels, 32)
    totals, winners = empty((*left.shape, 32 * per), "uint8", left), empty(left.shape, "int32", left)
    keys, out = empty(left.shape, "int32", left), empty(left.shape, "uint16", left)
    for rows, lines in ((False, count * width), (True, count * height)):
        arguments = left, right, lines, height, width, levels, *penalties, totals, winners, keys
        launch("camera.disparity.follow_paths", blocks(lines, 2), 64, *arguments, PER=per, ROWS=rows)
    total = math.prod(left.shape)
    launch_each("camera.disparity.check_both_ways", total, left, winners, keys, total, width, out)
    return out


def match_signatures(left: Array, right: Array, levels: int, penalties: Any) -> Array:
    parts = chunks(left.shape[0], math.prod(left.shape[1:]) * levels, _MOST_BYTES)
    return namespace(left).concat(
        [_match(left[part, ...], right[part, ...], levels, penalties) for part in parts]
    )


def drop_speckles(values: Array, least: int, spacing: int, tolerance: int) -> Array:
    out = empty(values.shape, "uint16", values)
    arguments = values, out, *values.shape[1:], least, spacing, tolerance
    launch("camera.disparity.poll_neighbours", _tiles(values), (32, 8), *arguments)
    return out


def shared_bits(left: Array, right: Array, values: Array, highest: int) -> Array:
    out = empty(left.shape, "uint8", left)
    arguments = left, right, values, out, *left.shape[1:], highest
    launch("camera.disparity.count_shared_bits", _tiles(left), (32, 8), *arguments)
    return out


def fill_from_background(values: Array) -> Array:
    out, rows = empty(values.shape, "uint16", values), values.shape[0] * values.shape[1]
    launch_each("camera.disparity.fill_rows", 32 * rows, values, out, rows, values.shape[2])
    return out
