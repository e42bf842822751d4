"""The kernel that tints regions."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _tint_rows(
    canvas: NDArray, labels: NDArray, colors: NDArray, opacity: float, out: NDArray, start: int, stop: int
) -> None:
    height, width, channels = canvas.shape
    for y in range(start, stop):
        row, above, below = labels[y], labels[max(y - 1, 0)], labels[min(y + 1, height - 1)]
        previous, color = 0, 0
        for x in range(width):
            own, weight = row[x], np.float32(0)
            if own != 0:
                left, right = row[np.uint64(max(x - 1, 0))], row[np.uint64(min(x + 1, width - 1))]
                outline = (right != own) | (below[x] != own) | (left == 0) | (above[x] == 0)
                weight = np.float32(1 if outline else opacity)
                if own != previous:
                    previous, color = own, own % len(colors)
            for channel in range(3):
                under = np.float32(canvas[y, x, channel if channels == 3 else 0])
                out[y, x, channel] = np.rint(under + weight * (colors[np.uint64(color), channel] - under))


def tint_labels(canvas: NDArray, labels: NDArray, colors: NDArray, opacity: float) -> NDArray:
    out = np.empty((*labels.shape, 3), np.uint8)
    run_bands(
        _tint_rows,
        len(out),
        frozen(canvas),
        frozen(labels),
        frozen(colors),
        opacity,
        out,
        cost=8 * out.shape[1],
    )
    return out
