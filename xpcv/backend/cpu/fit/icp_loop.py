"""Kernels for ICP's steps in 3-D. That of the step onto planes knows only the default loss."""

from typing import Any

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel


@kernel
def _eliminate(system: Any, least: float) -> None:
    """Gauss-Jordan on a positive definite [A | B]. A pivot below `least` makes the solution NaN."""
    for pivot in range(len(system)):
        scale = 1 / system[pivot, pivot] if system[pivot, pivot] > least else np.nan
        for column in range(system.shape[1]):
            system[pivot, column] *= scale
        for row in range(len(system)):
            factor = system[row, pivot] * (row != pivot)
            for column in range(system.shape[1]):
                system[row, column] -= factor * system[pivot, column]


@kernel
def _step(
    moved: Any,
    rows: Any,
    distances: Any,
    targets: Any,
    normals: Any,
    owners: Any,
    ways: Any,
    scale: float,
    reach: float,
) -> Any:
    entries, sums, count = np.zeros(16), np.zeros((12, 16)), len(ways)
    for i in range(len(moved)):
        if distances[i] < reach:
            row, miss = rows[i], 0.0
            for axis in range(3):
                entries[4 * axis + 3] = normal = normals[owners[row], axis]
                miss += normal * (targets[row, axis] - moved[i, axis])
                for j in range(3):
                    entries[4 * axis + j] = normal * moved[i, j]
            entries[12], damping = miss, (1 + (distances[i] / scale) ** 2) * (1 + (2 * miss / scale) ** 2)
            damping *= 1 + (10 * normals[owners[row], 3]) ** 2
            weighted = simd.load(entries, 0, 16) * (1 / damping**2)
            for j in range(12):
                simd.store(sums, 16 * j, simd.load(sums, 16 * j, 16) + weighted * entries[j])
    system, cayley, largest = np.zeros((count, count + 1)), np.zeros((4, 8)), 0.0
    for way in range(count):
        for i in range(12):
            system[way, count] += ways[way, i] * sums[i, 12]
            for other in range(count if ways[way, i] else 0):
                for j in range(12):
                    system[way, other] += ways[way, i] * sums[i, j] * ways[other, j]
        largest = max(largest, system[way, way])
    _eliminate(system, 1e-10 * largest)
    for i in range(16):
        half = 0.0
        for way in range(count):
            half += system[way, count] * ways[way, i] / 2
        cayley[i // 4, i % 4], cayley[i // 4, 4 + i % 4] = (i % 5 == 0) - half, (i % 5 == 0) + half
    _eliminate(cayley, -np.inf)
    return cayley


def step_onto_planes(moved: Any, *others: Any) -> Any:
    *arrays, loss, scale, reach = others
    if moved.shape[1] != 3 or loss != "geman_mcclure":
        return NotImplemented
    return _step(frozen(moved), *map(frozen, arrays), scale, reach)[:, 4:]


@kernel
def _probe(moved: Any, m: Any, before: Any, motion: Any, products: Any) -> None:
    for i in range(len(before)):
        row = i * len(moved) // len(before)
        x, y, z = moved[row, 0], moved[row, 1], moved[row, 2]
        for axis in range(3):
            now = motion[i, axis] = (
                m[axis, 0] * x + m[axis, 1] * y + m[axis, 2] * z + m[axis, 3] - moved[row, axis]
            )
            products[0] += now * now / len(before)
            products[1] += now * before[i, axis] / len(before)
            products[2] += before[i, axis] ** 2 / len(before)


def probe_motion(moved: Any, step: Any, before: Any) -> Any:
    if moved.shape[1] != 3:
        return NotImplemented
    motion, products = np.empty(before.shape), np.zeros(3)
    _probe(frozen(moved), frozen(step), frozen(before), motion, products)
    return motion, products
