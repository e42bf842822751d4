"""Launchers that trace and erase the runs of edge pixels along lines."""

import math
from typing import TYPE_CHECKING

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

if TYPE_CHECKING:
    from xpcv.hough._line_fitting import Traces


def trace_runs(
    codes: Array, tracks: "Traces", tolerances: tuple[int, int], spread: int, min_steps: int, max_gap: float
) -> tuple[Array, Array]:
    count, slots = math.prod(tracks.slope.shape), max(codes.shape[1:]) // min_steps + 1
    out = empty((count, slots, 9), "int64", codes), empty((count, 4), "int64", codes)
    limits = *tolerances, spread, min_steps, max_gap, slots
    launch(
        "hough.segments.trace_lines",
        count,
        32,
        codes,
        tracks.slope.shape[1],
        *codes.shape[1:],
        *tracks,
        *limits,
        *out,
    )
    return out


def erase_runs(codes: Array, runs: Array, tolerance: int, spread: int) -> Array:
    xp, (_, height, width), size = namespace(codes), codes.shape, math.prod(codes.shape)
    words = empty(4 * blocks(size, 4), "uint8", codes)
    words[:size] = xp.reshape(codes, (-1,))
    launch(
        "hough.segments.erase_pixels", runs.shape[0], 32, codes, height, width, runs, tolerance, spread, words
    )
    return xp.reshape(words[:size], codes.shape)
