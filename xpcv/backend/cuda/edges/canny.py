"""The launcher for Canny's detector, up to hysteresis."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch
from xpcv.backend.cuda.filters.separable import correlate_separable

_THREADS, _TILE_ROWS, _HALO = 256, 16, 2
_MAX_RADIUS = 24


def candidate_edges(
    planes: Array,
    taps: tuple[float, ...],
    low: tuple[float, Array | None],
    high: tuple[float, Array | None],
    tie: float,
    min_tilt: float,
) -> Array:
    count, height, width = planes.shape
    if len(taps) // 2 > _MAX_RADIUS:
        planes, taps = correlate_separable(planes[..., None], taps, taps, "mirror", "float32"), (1.0,)
    radius = len(taps) // 2
    margin = 4 * max(1, blocks(radius, 4))
    out = empty((count, height, width), "uint8", planes)
    tiles = count * blocks(height, _TILE_ROWS) * blocks(width, _THREADS - 2 * (margin + _HALO))
    arguments = planes, out, height, width, taps[radius:], radius, *low, *high, tie, min_tilt
    launch("edges.canny.threshold_tiles", tiles, _THREADS, *arguments, SIZE=margin + 1)
    return out
