"""The kernel that blends the curves of CLAHE's tiles."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _blend_rows(
    levels: NDArray, curves: NDArray, tall: int, wide: int, out: NDArray, start: int, stop: int
) -> None:
    """Each row first blends the curves above and below it, which leaves two look-ups for a pixel."""
    (down, across, bins), width = curves.shape, levels.shape[1]
    row, first, second = (
        np.empty((across, bins), np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    later = (np.maximum(2 * np.arange(width) - wide, 0) % (2 * wide) / (2 * wide)).astype(np.float32)
    for y in range(start, stop):
        top, rest = divmod(max(2 * y - tall, 0), 2 * tall)
        bottom, lower = min(top + 1, down - 1), np.float32(rest / (2 * tall))
        for column in range(across):
            for level in range(bins):
                above = curves[top, column, level]
                row[column, level] = above + (curves[bottom, column, level] - above) * lower
        source, target, half = levels[y], out[y], (wide + 1) // 2
        for column in range(across):
            left, right = row[column], row[min(column + 1, across - 1)]
            for x in range(
                np.uint64(column * wide + half * (column > 0)),
                np.uint64(min(width, (column + 1) * wide + half)),
            ):
                first[x], second[x] = left[source[x]], right[source[x]]
        for x in range(width):
            target[x] = np.int32(np.rint(first[x] + (second[x] - first[x]) * later[x]))


def blend_curves(levels: NDArray, curves: NDArray, tile: tuple[int, int]) -> NDArray:
    if levels.dtype != np.uint8:
        return NotImplemented
    out = np.empty(levels.shape, np.uint8)
    run_bands(_blend_rows, len(out), frozen(levels), frozen(curves), *tile, out, cost=3 * levels.shape[1])
    return out
