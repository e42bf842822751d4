"""Kernels for ICP's steps in 3-D. That of the step onto planes knows only the default loss."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel

Floats: TypeAlias = NDArray[np.float64]

_LANES = np.arange(4.0)


@helper
def _eliminate(system: Floats, min_pivot: float) -> None:
    """Gauss-Jordan on a positive definite [A | B]. A pivot below `min_pivot` makes the solution NaN."""
    for pivot in range(len(system)):
        scale = 1 / system[pivot, pivot] if system[pivot, pivot] > min_pivot else np.nan
        for column in range(system.shape[1]):
            system[pivot, column] *= scale
        for row in range(len(system)):
            factor = system[row, pivot] * (row != pivot)
            for column in range(system.shape[1]):
                system[row, column] -= factor * system[pivot, column]


@kernel
def _step(
    moved: Floats,
    rows: NDArray[np.int32],
    distances: Floats,
    targets: Floats,
    normals: Floats,
    owners: NDArray[np.int32],
    generators: Floats,
    scales: tuple[float, float, float],
    radius: float,
    min_pivot: float,
) -> Floats:
    sums, count = np.zeros((12, 16)), len(generators)
    lanes, (by_distance, by_residual, by_roughness) = simd.load(_LANES, 0, 4), scales
    for i in range(len(moved)):
        if distances[i] < radius:
            row = np.uint64(rows[i])
            normal, x, y, z = simd.load(normals, 4 * owners[row], 4), moved[i, 0], moved[i, 1], moved[i, 2]
            residual = normal[0] * (targets[row, 0] - x) + normal[1] * (targets[row, 1] - y)
            residual += normal[2] * (targets[row, 2] - z)
            a, b, c = (
                distances[i] * (1 / by_distance),
                residual * (1 / by_residual),
                normal[3] * (1 / by_roughness),
            )
            damping = (1 + a * a) * (1 + b * b) * (1 + c * c)
            point = simd.where(
                lanes < 2,
                simd.where(lanes < 1, x, simd.splat(y, 4)),
                simd.where(lanes < 3, z, simd.splat(1.0, 4)),
            )
            # Each row of the sums has four entries for each axis of the normal, and then the residual's.
            weighted = point * (1 / (damping * damping))
            for axis in range(3):
                entries = point * normal[axis]
                for j in range(4):
                    at, entry = 16 * (4 * axis + j), entries[j]
                    for other in range(axis + 1):
                        term = weighted * normal[other] * entry
                        simd.store(sums, at + 4 * other, simd.load(sums, at + 4 * other, 4) + term)
                    sums[4 * axis + j, 12] += weighted[j] * (normal[axis] * residual)
    for i in range(12):
        for j in range(i):
            sums[j, i] = sums[i, j]
    system, cayley, largest = np.zeros((count, count + 1)), np.zeros((4, 8)), 0.0
    for generator in range(count):
        for i in range(12):
            system[generator, count] += generators[generator, i] * sums[i, 12]
            for other in range(count if generators[generator, i] else 0):
                for j in range(12):
                    system[generator, other] += generators[generator, i] * sums[i, j] * generators[other, j]
        largest = max(largest, system[generator, generator])
    _eliminate(system, min_pivot * largest)
    for i in range(16):
        half = 0.0
        for generator in range(count):
            half += system[generator, count] * generators[generator, i] / 2
        cayley[i // 4, i % 4], cayley[i // 4, 4 + i % 4] = (i % 5 == 0) - half, (i % 5 == 0) + half
    _eliminate(cayley, -np.inf)
    return cayley


def step_onto_planes(
    moved: Floats,
    rows: NDArray[np.int32],
    distances: Floats,
    targets: Floats,
    normals: Floats,
    owners: NDArray[np.int32],
    generators: Floats,
    loss: str,
    scales: tuple[float, float, float],
    radius: float,
    min_pivot: float,
) -> Floats:
    if moved.shape[1] != 3 or loss != "geman_mcclure":
        return NotImplemented
    matches = frozen(moved), frozen(rows), frozen(distances)
    planes = frozen(targets), frozen(normals), frozen(owners)
    return _step(*matches, *planes, frozen(generators), scales, radius, min_pivot)[:, 4:]


@kernel
def _probe(moved: Floats, m: Floats, before: Floats, motion: Floats, products: Floats) -> None:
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


def probe_motion(moved: Floats, step: Floats, before: Floats) -> tuple[Floats, Floats]:
    if moved.shape[1] != 3:
        return NotImplemented
    motion, products = np.empty(before.shape), np.zeros(3)
    _probe(frozen(moved), frozen(step), frozen(before), motion, products)
    return motion, products
