"""The kernel for direct 2-D correlation."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    store_part,
    with_slack,
)
from xpcv.backend.threads import run_bands


@kernel
def _correlate_rows(
    source: NDArray, shape: tuple[int, ...], weights: NDArray, out: NDArray, start: int, stop: int
) -> None:
    """A row's last vectors overlap those before them. If rows are shorter than that, `source` has slack."""
    _, height, width, channels = shape
    rows, span = height - weights.shape[0] + 1, (width - weights.shape[1] + 1) * channels
    for row in range(start, stop):
        corner = (row // rows * height + row % rows) * width * channels
        for first in range(0, span, 2 * LANES):
            x = max(min(first, span - 2 * LANES), 0)
            near = far = simd.splat(weights.dtype.type(0), LANES)
            for down in range(weights.shape[0]):
                for right in range(weights.shape[1]):
                    at = corner + (down * width + right) * channels + x
                    near += simd.load(source, at, LANES) * weights[down, right]
                    far += simd.load(source, at + LANES, LANES) * weights[down, right]
            store_part(out, row * span + x, near, span - x)
            store_part(out, row * span + x + LANES, far, span - x - LANES)


def correlate_valid(stack: NDArray, kernel: NDArray) -> NDArray:
    count, height, width, channels = stack.shape
    out = np.empty((count, height - kernel.shape[0] + 1, width - kernel.shape[1] + 1, channels), stack.dtype)
    span = out[0, 0].size
    arguments = (
        with_slack(stack) if span < 2 * LANES else flat(stack),
        stack.shape,
        frozen(kernel),
        out.reshape(-1),
    )
    run_bands(_correlate_rows, count * out.shape[1], *arguments, cost=span * (1 + kernel.size / 16))
    return out
