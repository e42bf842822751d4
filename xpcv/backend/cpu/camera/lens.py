"""The kernel for the map that undistorts an image."""

from typing import Any

import numpy as np

from xpcv.backend.cpu.common.jit import kernel
from xpcv.backend.threads import run_bands


@kernel
def _distort_rows(m: Any, coefficients: Any, inner: Any, out: Any, start: int, stop: int) -> None:
    (k1, k2, p1, p2, k3), (fx, skew, cx, _, fy, cy) = coefficients, inner
    for row in range(start, stop):
        line = out[row]
        for column in range(len(line) // 2):
            scale = 1 / (m[6] * column + (m[7] * row + m[8]))
            x, y = (
                (m[0] * column + (m[1] * row + m[2])) * scale,
                (m[3] * column + (m[4] * row + m[5])) * scale,
            )
            r2 = x * x + y * y
            gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
            rise = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3))
            xx, yy = gain + x * (rise * x + 4 * p2), gain + y * (rise * y + 4 * p1)
            xy = rise * x * y + 2 * (p1 * x + p2 * y)
            gain = gain if (xx > 0) & (xx * yy > xy * xy) else np.nan
            u, v = x * gain + p2 * r2, y * gain + p1 * r2
            line[2 * column], line[2 * column + 1] = fx * u + skew * v + cx, fy * v + cy


def distorted_grid(backward: Any, coefficients: Any, inner: Any, shape: Any, dtype: Any) -> Any:
    out, numbers = (
        np.empty((*shape, 2), dtype),
        (tuple(each.flat) for each in (backward, coefficients, inner[:2])),
    )
    run_bands(_distort_rows, shape[0], *numbers, out.reshape(shape[0], -1), cost=2 * shape[1])
    return out
