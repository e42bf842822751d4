"""The kernel that tracks warped patches."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.threads import run_bands


@helper
def _bilinear(plane: NDArray[np.float32], x: float, y: float) -> np.float32:
    if math.isnan(x + y):
        return np.float32(np.nan)
    height, width = plane.shape
    x, y = min(max(x, 0.0), width - 1.0), min(max(y, 0.0), height - 1.0)
    left, top = np.uint64(x), np.uint64(y)
    right, bottom = left + np.uint64(x > left), top + np.uint64(y > top)
    across, down = np.float32(x - left), np.float32(y - top)
    upper = plane[top, left] + across * (plane[top, right] - plane[top, left])
    lower = plane[bottom, left] + across * (plane[bottom, right] - plane[bottom, left])
    return upper + down * (lower - upper)


@kernel(reassociate=True)
def _standardize(patch: NDArray[np.float32]) -> None:
    total = squares = np.float32(0)
    for i in range(len(patch)):
        total += patch[i]
    mean = total / np.float32(len(patch))
    for i in range(len(patch)):
        patch[i] -= mean
        squares += patch[i] * patch[i]
    scale = np.float32(1 / math.sqrt(squares))
    for i in range(len(patch)):
        patch[i] *= scale


@kernel
def _track_rows(
    source: NDArray[np.float32],
    target: NDArray[np.float32],
    corners: NDArray[np.float64],
    rows: NDArray[np.int64],
    m: tuple[float, ...],
    spacing: float,
    radius: int,
    steps: int,
    min_correlation: float,
    out: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    side = 2 * radius + 1
    template, patch = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    gx, gy = np.zeros(side * side), np.zeros(side * side)
    for row in rows[start:stop]:
        x, y = corners[row, 0], corners[row, 1]
        for i in range(side):
            for j in range(side):
                u, v = x + spacing * (j - radius), y + spacing * (i - radius)
                scale = 1 / (m[6] * u + m[7] * v + m[8])
                u, v = (m[0] * u + m[1] * v + m[2]) * scale, (m[3] * u + m[4] * v + m[5]) * scale
                template[i * side + j] = _bilinear(source, u, v)
        _standardize(template)
        xx = xy = yy = squares = 0.0
        for i in range(1, side - 1):
            for at in range(i * side + 1, i * side + side - 1):
                gx[at] = (template[at + 1] - template[at - 1]) * (0.5 / spacing)
                gy[at] = (template[at + side] - template[at - side]) * (0.5 / spacing)
                xx, xy, yy = xx + gx[at] * gx[at], xy + gx[at] * gy[at], yy + gy[at] * gy[at]
        for _ in range(steps):
            for i in range(side):
                for j in range(side):
                    patch[i * side + j] = _bilinear(
                        target, x + spacing * (j - radius), y + spacing * (i - radius)
                    )
            _standardize(patch)
            ex = ey = squares = 0.0
            for at in range(side * side):
                error = patch[at] - template[at]
                ex, ey, squares = ex + gx[at] * error, ey + gy[at] * error, squares + error * error
            x -= (yy * ex - xy * ey) / (xx * yy - xy * xy)
            y -= (xx * ey - xy * ex) / (xx * yy - xy * xy)
        if 1 - squares / 2 > min_correlation and math.isfinite(x + y):
            out[row, 0], out[row, 1] = x, y


def track_patches(
    source: NDArray[np.float32],
    target: NDArray[np.float32],
    corners: NDArray[np.float64],
    wanted: NDArray[np.bool],
    backward: NDArray[np.float64],
    spacing: float,
    radius: int,
    steps: int,
    min_correlation: float,
) -> NDArray[np.float64]:
    out, rows = np.full(corners.shape, np.nan), np.flatnonzero(wanted)
    arrays, options = (
        (frozen(source), frozen(target), frozen(corners), frozen(rows)),
        (float(spacing), radius, steps, min_correlation),
    )
    run_bands(
        _track_rows, len(rows), *arrays, tuple(backward.flat), *options, out, cost=20 * steps * radius**2
    )
    return out
