"""Launchers for separable filters."""

import functools
import math

from xpcv._typing import Array, DType
from xpcv.backend.arrays import dtype_name
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each

_THREADS, _TILE_ROWS = 256, 16
# A kernel is compiled for each of these that is used.
_RADII = (2, 4, 8, 12, 16, 24, 32, 48)
# A thread's registers hold a margin of this many bytes on either side of its outputs.
_MAX_MARGIN_BYTES = 192
# Taps that fit no tile take two passes if their window is larger than this.
_MAX_WINDOW = 36


@functools.lru_cache(maxsize=256)
def _half_filter(taps: tuple[float, ...]) -> tuple[tuple[float, ...], int, float] | None:
    """The fields of a `Filter` of common/tiles.cuh, or None if the taps have no symmetry."""
    radius = len(taps) // 2
    for sign in (1.0, -1.0):
        if taps[radius + 1 :] == tuple(sign * tap for tap in reversed(taps[:radius])):
            return taps[radius:], radius, sign
    return None


def _radius_bucket(radius: int) -> int:
    return next((bucket for bucket in _RADII if radius <= bucket), radius)


def correlate_separable(
    stack: Array, taps_y: tuple[float, ...], taps_x: tuple[float, ...], border: str, dtype: DType
) -> Array:
    return correlate_into(empty(stack.shape, dtype, stack), stack, taps_y, taps_x, border)


def correlate_into(
    out: Array, stack: Array, taps_y: tuple[float, ...], taps_x: tuple[float, ...], border: str
) -> Array:
    """`correlate_separable` into a contiguous array of the stack's size."""
    count, height, width, channels = stack.shape
    is_double = "float64" in (dtype_name(stack.dtype), dtype_name(out.dtype))
    work, code = "float64" if is_double else "float32", INDEX_BORDERS.index(border)
    down, across = _half_filter(taps_y), _half_filter(taps_x)
    radius = _radius_bucket(max(len(taps_y), len(taps_x)) // 2)
    margin = 4 * blocks(radius * channels, 4)
    if down and across and margin * (8 if is_double else 4) <= _MAX_MARGIN_BYTES and width * channels < 2**30:
        tiles = count * blocks(height, _TILE_ROWS) * blocks(width * channels, _THREADS - 2 * margin)
        arguments = stack, out, height, width, *down, *across, code
        launch(
            "filters.separable.correlate_tiles",
            tiles,
            _THREADS,
            *arguments,
            F=work,
            SIZE=radius + 1,
            CHANNELS=channels,
        )
        return out
    if len(taps_y) * len(taps_x) > _MAX_WINDOW:
        stack, taps_y = (
            _correlate_windows(empty(stack.shape, work, stack), stack, taps_y, (1.0,), work, code),
            (1.0,),
        )
    return _correlate_windows(out, stack, taps_y, taps_x, work, code)


def _correlate_windows(
    out: Array, stack: Array, taps_y: tuple[float, ...], taps_x: tuple[float, ...], work: str, border: int
) -> Array:
    total = math.prod(stack.shape)
    taps = table(taps_y, work, stack), len(taps_y), table(taps_x, work, stack), len(taps_x)
    launch_each(
        "filters.separable.correlate_windows", total, stack, out, total, *stack.shape[1:], *taps, border
    )
    return out
