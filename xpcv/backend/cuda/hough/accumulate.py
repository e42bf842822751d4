"""Launchers that vote for lines."""

from typing import TYPE_CHECKING

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, zeros

if TYPE_CHECKING:
    from xpcv.hough._accumulate import Binning

_SHARED_BINS = 12 * 1024


def cast_votes(codes: Array, binning: "Binning", spread: int) -> Array:
    count, height, width = codes.shape
    if max(height, width) >= 2**28:
        return NotImplemented
    # Room for every pixel, so that the host never needs to learn how many there are.
    pixels, counts = empty(codes.shape, "uint64", codes), zeros(count, "int32", codes)
    tiles = count * blocks(height, 32) * blocks(width, 128)
    launch("hough.accumulate.list_pixels", tiles, (32, 8), codes, pixels, counts, height, width)
    families, window = len(binning.table) // 4, min(binning.bins, _SHARED_BINS)
    out = empty((count, families, binning.bins), "int32", codes)
    layout = table(binning.table, "int64", codes), families, binning.bins, window, binning.shift
    grid = count * families * blocks(binning.bins, window)
    arguments = pixels, counts, height * width, out, *layout, spread
    launch("hough.accumulate.vote", grid, 512, *arguments, shared=4 * window)
    return out
