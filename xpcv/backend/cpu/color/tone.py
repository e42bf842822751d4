"""The kernel that maps pixels through a table."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import flat, kernel
from xpcv.backend.threads import run_bands


@kernel
def _look_up(pixels: NDArray, table: NDArray, out: NDArray, start: int, stop: int) -> None:
    source, target = pixels[start:stop], out[start:stop]
    for i in range(len(source)):
        target[i] = table[source[i]]


def look_up(pixels: NDArray, table: NDArray) -> NDArray:
    values = flat(pixels)
    if (
        values.dtype == table.dtype == np.uint8
        and values.size >= 2**18
        and values.size % 2 == 0
        and values.ctypes.data % 2 == 0
    ):
        # Two bytes at a time halve the look-ups.
        wide = table.astype(np.uint16)
        return (
            look_up(values.view(np.uint16), (wide[:, None] << 8 | wide).ravel())
            .view(np.uint8)
            .reshape(pixels.shape)
        )
    out = np.empty(pixels.shape, table.dtype)
    run_bands(_look_up, out.size, values, flat(table), out.reshape(-1), cost=1)
    return out
