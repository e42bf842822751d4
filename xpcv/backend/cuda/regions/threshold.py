"""Launchers for Otsu's and Sauvola's thresholds."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, empty, launch, launch_each, zeros
from xpcv.backend.cuda.filters.separable import correlate_separable

_RUN = 8192


def level_totals(planes: Array, low: Array, span: Array, per_span: float, bins: int, shift: int) -> Array:
    count, pixels = planes.shape[0], planes.shape[1] * planes.shape[2]
    totals = zeros((count, bins, 2), "int64", planes)
    arguments = planes, low, span, totals, pixels, per_span * 2**shift, bins, shift, _RUN
    launch("regions.threshold.total_runs", count * blocks(pixels, _RUN), BLOCK, *arguments, shared=8 * bins)
    return totals


def otsu_level(totals: Array, span: Array, per_span: float, tie: float) -> Array:
    out = empty(span.shape, "float32", span)
    launch(
        "regions.threshold.best_split", span.shape[0], 32, totals, span, out, totals.shape[1], per_span, tie
    )
    return out


def sauvola_mask(planes: Array, low: Array, high: Array, window: tuple[int, int], k: float) -> Array:
    count, height, width = planes.shape
    scaled, total = empty((3 * count, height, width, 1), "float32", planes), math.prod(planes.shape)
    launch_each("regions.threshold.scale_pixels", total, planes, low, high, scaled, total, height * width)
    taps_y, taps_x = ((1 / side,) * side for side in window)
    means = correlate_separable(scaled, taps_y, taps_x, "mirror", "float32")
    out = empty(planes.shape, "bool", planes)
    launch_each("regions.threshold.compare_pixels", total, scaled, means, out, total, k)
    return out
