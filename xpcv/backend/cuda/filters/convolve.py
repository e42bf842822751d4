"""The launcher for direct 2-D correlation."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def correlate_valid(stack: Array, kernel: Array) -> Array:
    (count, height, width, channels), (rows, columns) = stack.shape, kernel.shape
    out = empty((count, height - rows + 1, width - columns + 1, channels), stack.dtype, stack)
    tiles = count * blocks(out.shape[1], 8) * blocks(out.shape[2] * channels, 32)
    launch(
        "filters.convolve.correlate_windows",
        tiles,
        (32, 8),
        stack,
        out,
        *stack.shape[1:],
        rows,
        columns,
        kernel,
    )
    return out
