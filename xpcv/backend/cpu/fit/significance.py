"""The kernel that refits RANSAC's best model and measures its support."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import helper, kernel, owned, routine
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.closed_forms import Form
from xpcv.backend.cpu.fit.refits import Refiner, fill_errors, refine_rows, refiners_of
from xpcv.backend.models import (
    KernelModel,
    RefitOptions,
)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def _cell(value: float, density: float, shift: float) -> int:
    return int(min(max(np.floor(value * density + shift), -1e15), 1e15)) & 2**20 - 1


@routine
def _count_cells(
    points: Floats, rows: NDArray[np.int64], first: int, dimensions: int, cell: float, shift: float
) -> int:
    """By open addressing. The table is sparse, since every collision is a mispredicted branch."""
    bits = 4
    while 1 << bits < 4 * len(rows):
        bits += 1
    table, count, density = np.full(1 << bits, -1, np.int64), 0, 1 / cell
    for signed in rows:
        row = np.uint64(signed)
        key = _cell(points[row, first], density, shift) << 20 | _cell(points[row, first + 1], density, shift)
        if dimensions == 3:
            key = key << 20 | _cell(points[row, first + 2], density, shift)
        slot = np.uint64(key) * _GOLDEN >> np.uint64(64 - bits)
        while table[slot] >= 0 and table[slot] != key:
            slot = np.uint64(np.int64(slot) + 1 & len(table) - 1)
        count += table[slot] < 0
        table[slot] = key
    return count


@kernel
def _refit(
    points: Floats,
    kind: int,
    dimensions: int,
    refiner: Refiner | None,
    form: Form | None,
    threshold: float,
    options: Floats,
    model: Floats,
    inliers: NDArray[np.bool],
    out: Floats,
) -> None:
    """`out` gets the refitted model, and the numbers of its support."""
    steps, max_passes, softness, surroundings = int(options[0]), int(options[1]), options[2], options[3]
    precision_factor, min_precision, cell_size, cell_shift = options[4], options[5], options[6], options[7]
    triangles, models = int(options[8]), np.empty((1, model.shape[1]))
    for i in range(model.shape[1]):
        models[0, i] = model[0, i]
    zero, limit, rows = np.int64(0), threshold**2, np.zeros(len(points), np.int64)
    earlier, errors, ones = np.empty(len(points)), np.empty(len(points)), np.full(steps, 1.0)
    count, nearby, squares, largest = 0, 0, 0.0, 0.0
    for _ in range(max_passes):
        if steps > 1:
            refine_rows(points, refiner, form, ones[1:], threshold, softness, models, zero, zero + 1)
        fill_errors(points, kind, models[0], np.inf, earlier)
        refine_rows(points, refiner, form, ones[:1], threshold, softness, models, zero, zero + 1)
        fill_errors(points, kind, models[0], np.inf, errors)
        changed, count, nearby, squares, largest = 0, 0, 0, 0.0, 0.0
        for row in range(len(points)):
            error = errors[row]
            fits = inliers[row] = error < limit
            changed += fits != (earlier[row] < limit)
            nearby += error < surroundings * surroundings * limit
            own = error if fits else 0.0
            rows[np.uint64(count)] = row
            count, squares, largest = count + fits, squares + own, max(largest, own)
        if not changed:
            break

    precision = min(precision_factor * math.sqrt(largest) + min_precision * threshold, threshold)
    slivers, distinct = 0, count
    for i in range(triangles if points.shape[1] == 4 else 0):
        a = rows[i * count // (3 * triangles)]
        b = rows[(i + triangles) * count // (3 * triangles)]
        c = rows[(i + 2 * triangles) * count // (3 * triangles)]
        x, y = points[b, 2] - points[a, 2], points[b, 3] - points[a, 3]
        u, v = points[c, 2] - points[a, 2], points[c, 3] - points[a, 3]
        longest = max(max(x * x + y * y, u * u + v * v), (x - u) ** 2 + (y - v) ** 2)
        slivers += (x * v - y * u) ** 2 <= precision**2 * longest
    for side in range(0, points.shape[1], dimensions):
        distinct = min(
            distinct, _count_cells(points, rows[:count], side, dimensions, cell_size * precision, cell_shift)
        )
    size = model.shape[1]
    for i in range(size):
        out[i] = models[0, i]
    out[size], out[size + 1], out[size + 2] = count, nearby - count, squares
    out[size + 3], out[size + 4], out[size + 5] = precision, distinct, slivers / triangles


@functools.lru_cache(maxsize=64)
def _settings(estimator: KernelModel, options: RefitOptions) -> tuple[tuple[object, ...], Floats]:
    return (estimator.kind, estimator.dimensions, *refiners_of(estimator)), np.array(options, np.float64)


def refit_with_support(
    points: Floats,
    estimator: KernelModel,
    model: Floats,
    threshold: float,
    options: RefitOptions,
    extra: Floats | None,
) -> tuple[NDArray[np.bool], Floats]:
    if estimator.kind is None:
        return NotImplemented
    size, (shape, numbers) = estimator.parameters + 6, _settings(estimator, options)
    inliers, out = np.empty(len(points), bool), np.empty(size)
    _refit(owned(points), *shape, threshold, numbers, owned(model), inliers, out)
    return inliers, out if extra is None else np.concatenate([out, extra])
