"""Launchers for semi-global matching."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch
from xpcv.backend.primitives import chunks

_MAX_BYTES = 2**31  # of summed costs at a time, unless one image needs more


def census_pair(
    left: Array,
    right: Array,
    spans: tuple[Array, Array],
    taps: tuple[float, ...],
    noise: tuple[float, ...],
    tie: float,
    edge: float,
) -> tuple[Array, Array]:
    count, height, width = left.shape
    codes, tiles = empty((2, *left.shape), "uint32", left), count * blocks(height, 16) * blocks(width, 32)
    arguments = left, right, *spans, codes, count, height, width, taps, noise, tie, edge
    launch("camera.disparity.census_tiles", (tiles, 2), (32, 8), *arguments)
    return codes[0, ...], codes[1, ...]


def match_codes(left: Array, right: Array, levels: int, penalties: tuple[int, int, int, int]) -> Array:
    _, height, width = left.shape
    per_lane = 1 << (blocks(levels, 32) - 1).bit_length()
    out = empty(left.shape, "uint16", left)
    for part in chunks(left.shape[0], 2 * height * width * 32 * per_lane, _MAX_BYTES):
        pair, count = (left[part, ...], right[part, ...]), part.stop - part.start
        totals = empty((2, count, height, width, 32 * per_lane), "uint8", left)
        sizes = count, height, width, levels
        launch(
            "camera.disparity.follow_paths",
            count * (height + width),
            64,
            *pair,
            totals,
            *sizes,
            *penalties,
            PER=per_lane,
        )
        scratch = empty((count * height, 2, width), "int32", left)
        arguments = (
            pair[0],
            totals,
            scratch,
            out[part, ...],
            math.prod(pair[0].shape),
            width,
            levels,
            penalties[0],
        )
        launch("camera.disparity.pick_winners", count * height, 256, *arguments, PER=per_lane)
    return out


def clean_matches(
    left: Array, right: Array, matches: Array, highest: int, support: tuple[int, int, int]
) -> tuple[Array, Array, Array]:
    count, height, width = matches.shape
    kept, filled, shared = (empty(matches.shape, dtype, matches) for dtype in ("uint16", "uint16", "uint8"))
    arguments = left, right, matches, kept, filled, shared, height, width, highest, *support
    launch("camera.disparity.clean_rows", count * height, 256, *arguments)
    return kept, filled, shared


def rate_matches(
    planes: Array,
    span: Array,
    smoothed: Array,
    kept: Array,
    shared: Array,
    window: int,
    chance: int,
    enough: int,
) -> tuple[Array, Array, Array]:
    count, height, width = planes.shape
    values, valid, confidence = (
        empty(planes.shape, dtype, planes) for dtype in ("float32", "bool", "float32")
    )
    arguments = planes, span, smoothed, kept, shared, values, valid, confidence, height, width, chance, enough
    launch(
        "camera.disparity.rate_tiles",
        count * blocks(height, 32) * blocks(width, 32),
        (32, 8),
        *arguments,
        WINDOW=window,
    )
    return values, valid, confidence
