"""The launcher for the median."""

from xpcv._typing import Array
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def window_medians(stack: Array, window: tuple[int, int], border: str) -> Array:
    (count, height, width, channels), out = stack.shape, empty(stack.shape, stack.dtype, stack)
    tiles = count * blocks(height, 8) * blocks(width * channels, 32)
    arguments = stack, out, height, width, channels, INDEX_BORDERS.index(border)
    if window in ((3, 3), (5, 5)):
        launch("filters.median.median_in_registers", tiles, (32, 8), *arguments, SIDE=window[0])
    else:
        launch("filters.median.median_by_pivots", tiles, (32, 8), *arguments, *window)
    return out
