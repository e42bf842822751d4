"""The kernel that tracks warped patches."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_SIDE, _SIZE = 15, 15 * 16  # a patch's rows have a spare lane
_RAMP = np.arange(16, dtype=np.float32) - _SIDE // 2
_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@helper
def _bilinear(plane: NDArray[np.float32], x: Vector, y: Vector, places: NDArray[np.int32]) -> Vector:
    """At float64 positions. The border repeats."""
    height, width = plane.shape
    lost = simd.convert((x + y) * 0, np.float32)
    x, y = simd.minimum(simd.maximum(x, 0), width - 1), simd.minimum(simd.maximum(y, 0), height - 1)
    left, top = simd.minimum(simd.floor(x), width - 2), simd.minimum(simd.floor(y), height - 2)
    simd.store(places, 0, top * width + left)
    across, down = simd.convert(x - left, np.float32), simd.convert(y - top, np.float32)
    above = simd.reinterpret(gather(plane, 0, places, 0, 16, np.uint64), np.float32)
    below = simd.reinterpret(gather(plane, width, places, 0, 16, np.uint64), np.float32)
    upper = _between(simd.strided(above, 0, 2), simd.strided(above, 1, 2), across)
    return (
        _between(upper, _between(simd.strided(below, 0, 2), simd.strided(below, 1, 2), across), down) + lost
    )


@helper
def _between(a: Vector, b: Vector, weight: Vector) -> Vector:
    """A value without weight brings in no NaN."""
    return simd.where(weight > 0, simd.where(weight < 1, a + weight * (b - a), b), a)


@helper
def _load_patch(
    plane: NDArray[np.float32],
    m: tuple[float, ...],
    x: float,
    y: float,
    spacing: float,
    patch: NDArray[np.float32],
    places: NDArray[np.int32],
) -> None:
    """With mean 0 and length 1."""
    ramp = simd.load(_RAMP, 0, 16)
    u, total, squares = simd.convert(ramp, np.float64) * spacing + x, ramp * 0, ramp * 0
    for row in range(_SIDE):
        v = y + spacing * (row - _SIDE // 2)
        scale = 1 / (u * m[6] + (v * m[7] + m[8]))
        values = _bilinear(
            plane, (u * m[0] + (v * m[1] + m[2])) * scale, (u * m[3] + (v * m[4] + m[5])) * scale, places
        )
        simd.store(patch, 16 * row, values)
        total += simd.where(ramp < 8, values, 0)
    mean = simd.total(total) / (_SIDE * _SIDE)
    for at in range(0, _SIZE, 16):
        values = simd.where(ramp < 8, simd.load(patch, at, 16) - mean, 0)
        simd.store(patch, at, values)
        squares += values * values
    factor = 1 / math.sqrt(simd.total(squares))
    for at in range(0, _SIZE, 16):
        simd.store(patch, at, simd.load(patch, at, 16) * factor)


@kernel
def _track_rows(
    planes: tuple[NDArray[np.float32], NDArray[np.float32]],
    corners: NDArray[np.float64],
    rows: NDArray[np.int64],
    matrices: tuple[tuple[float, ...], tuple[float, ...]],
    spacing: float,
    steps: int,
    min_correlation: float,
    out: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    patches, places = (np.empty(_SIZE, np.float32), np.empty(_SIZE, np.float32)), np.empty(16, np.int32)
    (template, patch), ramp = patches, simd.load(_RAMP, 0, 16)
    for i in range(start, stop):
        x, y, squares = corners[rows[i], 0], corners[rows[i], 1], ramp * 0
        for step in range(steps + 1):  # the first only loads the template
            side = int(step > 0)
            _load_patch(planes[side], matrices[side], x, y, spacing, patches[side], places)
            if not side:
                continue
            xx = xy = yy = ex = ey = squares = ramp * 0
            for at in range(0, _SIZE, 16):
                error = simd.load(patch, at, 16) - simd.load(template, at, 16)
                squares += error * error
                if 0 < at < _SIZE - 16:
                    gx = simd.load(template, at + 1, 16) - simd.load(template, at - 1, 16)
                    gy = simd.load(template, at + 16, 16) - simd.load(template, at - 16, 16)
                    gx, gy = simd.where(abs(ramp) < 7, gx, 0), simd.where(abs(ramp) < 7, gy, 0)
                    xx, xy, yy, ex, ey = (
                        xx + gx * gx,
                        xy + gx * gy,
                        yy + gy * gy,
                        ex + gx * error,
                        ey + gy * error,
                    )
            a, b, c, along, down = (
                simd.total(xx),
                simd.total(xy),
                simd.total(yy),
                simd.total(ex),
                simd.total(ey),
            )
            gain = 2 * spacing / (a * c - b * b)
            x, y = x - (c * along - b * down) * gain, y - (a * down - b * along) * gain
        if 1 - simd.total(squares) / 2 > min_correlation and math.isfinite(x + y):
            out[rows[i], 0], out[rows[i], 1] = x, y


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
    if (
        2 * radius + 1 != _SIDE
        or min(*source.shape, *target.shape) < 2
        or max(source.size, target.size) >= 2**31
    ):
        return NotImplemented
    out, rows = np.full(corners.shape, np.nan), np.flatnonzero(wanted)
    arrays = (
        (frozen(source), frozen(target)),
        frozen(corners),
        frozen(rows),
        (tuple(backward.ravel().tolist()), _IDENTITY),
    )
    run_bands(
        _track_rows, len(rows), *arrays, float(spacing), steps, min_correlation, out, cost=4 * steps * _SIZE
    )
    return out
