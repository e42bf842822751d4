"""Launchers for sliding-window detectors."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch_each

_RUN = 8


def score_windows(plane: Array, filters: Array) -> Array:
    count, height, width, _ = filters.shape
    rows, columns = plane.shape[0] - height + 1, plane.shape[1] - width + 1
    out, warps = empty((count, rows, columns), "float32", plane), count * rows * blocks(columns, _RUN)
    sizes = plane.shape[1], count, height, width, rows, columns
    launch_each("detect.sliding_window.score_runs", 32 * warps, plane, filters, out, warps, *sizes)
    return out


def best_placements(scores: Array, anchors: Array, gains: Array, shape: tuple[int, int]) -> Array:
    out = empty((scores.shape[0], *shape), "float32", scores)
    total, sizes = math.prod(out.shape), (*scores.shape[1:], *shape, gains.shape[2])
    launch_each("detect.sliding_window.place_each_part", total, scores, anchors, gains, out, total, *sizes)
    return out
