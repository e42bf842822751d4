"""The kernel that refits RANSAC's best model and measures its support."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.ransac_loop import has_solver, refine_rows, refiner_of, squared_residual
from xpcv.backend.cpu.fit.samples import scramble
from xpcv.backend.models import (
    FUNDAMENTAL,
    KernelModel,
    RefitOptions,
)


@kernel
def _count_cells(points: Floats, rows: NDArray[np.int64], first: int, cell: float, shift: float) -> int:
    """By open addressing."""
    size = 16
    while size < 2 * len(rows):
        size *= 2
    table, count = np.full(size, -1, np.int64), 0
    for row in rows:
        key = 0
        for axis in range(first, first + 2):
            key = (
                key << 20 | int(min(max(np.floor(points[row, axis] / cell + shift), -1e15), 1e15)) & 2**20 - 1
            )
        slot = scramble((key ^ key >> 17) & 2**32 - 1) & size - 1
        while table[slot] != key and table[slot] >= 0:
            slot = (slot + 1) & size - 1
        count += table[slot] < 0
        table[slot] = key
    return count


@kernel
def _refit(
    points: Floats,
    refiner: tuple[int, int, float, float],
    threshold: float,
    options: tuple[int, int, float, float, float, float, float, float, int],
    inliers: NDArray[np.bool],
    out: Floats,
) -> None:
    """`out` starts with the model, and gets the numbers of its support after that."""
    (
        steps,
        max_passes,
        softness,
        surroundings,
        precision_factor,
        min_precision,
        cell_size,
        cell_shift,
        triangles,
    ) = options
    kind, zero, limit = min(refiner[0], FUNDAMENTAL), np.int64(0), threshold**2
    models, before, rows = np.empty((1, 9)), np.empty(9), np.zeros(len(points), np.int64)
    model = models[0]
    for i in range(9):
        model[i] = out[i]
    count, nearby, squares, largest = 0, 0, 0.0, 0.0
    for _ in range(max_passes):
        refine_rows(points, refiner, np.full(steps - 1, 1.0), threshold, softness, models, zero, zero + 1)
        for i in range(9):
            before[i] = model[i]
        refine_rows(points, refiner, np.full(1, 1.0), threshold, softness, models, zero, zero + 1)
        changed, count, nearby, squares, largest = 0, 0, 0, 0.0, 0.0
        for row in range(len(points)):
            x, y, u, v = points[row, 0], points[row, 1], points[row, 2], points[row, 3]
            error = squared_residual(kind, model, x, y, u, v, 0.0, 0.0)
            fits = inliers[row] = error < limit
            changed += fits != (squared_residual(kind, before, x, y, u, v, 0.0, 0.0) < limit)
            nearby += error < surroundings * surroundings * limit
            own = error if fits else 0.0
            rows[count] = row
            count, squares, largest = count + fits, squares + own, max(largest, own)
        if not changed:
            break

    precision = min(precision_factor * math.sqrt(largest) + min_precision * threshold, threshold)
    slivers, distinct = 0, count
    for i in range(triangles):
        a = rows[i * count // (3 * triangles)]
        b = rows[(i + triangles) * count // (3 * triangles)]
        c = rows[(i + 2 * triangles) * count // (3 * triangles)]
        x, y = points[b, 2] - points[a, 2], points[b, 3] - points[a, 3]
        u, v = points[c, 2] - points[a, 2], points[c, 3] - points[a, 3]
        longest = max(max(x * x + y * y, u * u + v * v), (x - u) ** 2 + (y - v) ** 2)
        slivers += (x * v - y * u) ** 2 <= precision**2 * longest
    for side in range(0, 4, 2):
        distinct = min(distinct, _count_cells(points, rows[:count], side, cell_size * precision, cell_shift))
    for i in range(9):
        out[i] = model[i]
    out[9], out[10], out[11] = count, nearby - count, squares
    out[12], out[13], out[14] = precision, distinct, slivers / triangles


def refit_with_support(
    points: Floats,
    estimator: KernelModel,
    model: Floats,
    threshold: float,
    options: RefitOptions,
    extra: Floats,
) -> tuple[NDArray[np.bool], Floats]:
    if not has_solver(estimator):
        return NotImplemented
    inliers, out = np.empty(len(points), bool), np.empty(15 + len(extra))
    out[:9] = model
    if len(extra):
        out[15:] = extra
    _refit(frozen(points), refiner_of(estimator), threshold, tuple(options), inliers, out)
    return inliers, out
