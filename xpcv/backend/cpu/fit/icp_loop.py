"""Kernels for ICP's steps in 3-D. That of the step onto planes knows only the default loss."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel, owned
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.triples import Floats, Number, Triple, times

_BATCH = 64
# The normal equations are sums of n n' p p' for a normal and a homogeneous point, and of n p times the
# residual. Each has a slot of eight lanes, in which pairs of coordinates are numbered like this.
_PAIRS = np.array([[0, 1, 3, 6], [1, 2, 4, 7], [3, 4, 5, 8], [6, 7, 8, 9]])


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


@helper
def _add_four(sums: Floats, slot: int, point: Triple, factor: Number) -> None:
    for i in range(3):
        simd.store(sums, 8 * (slot + i), simd.load(sums, 8 * (slot + i), 8) + point[i] * factor)
    simd.store(sums, 8 * (slot + 3), simd.load(sums, 8 * (slot + 3), 8) + factor)


@helper
def _add_pairs(sums: Floats, slot: int, point: Triple, factor: Number) -> None:
    for i in range(3):
        for j in range(i + 1):
            at = 8 * (slot + i * (i + 1) // 2 + j)
            simd.store(sums, at, simd.load(sums, at, 8) + point[i] * point[j] * factor)
    _add_four(sums, slot + 6, point, factor)


@helper
def _sum_matches(matches: Floats, count: int, scales: tuple[float, float, float], sums: Floats) -> None:
    """`matches` has a line for each of: the point, the normal, the roughness, the residual, the distance."""
    for at in range(0, count, 8):
        point = (
            simd.load(matches, at, 8),
            simd.load(matches, _BATCH + at, 8),
            simd.load(matches, 2 * _BATCH + at, 8),
        )
        x, y, z = (
            simd.load(matches, 3 * _BATCH + at, 8),
            simd.load(matches, 4 * _BATCH + at, 8),
            simd.load(matches, 5 * _BATCH + at, 8),
        )
        residual, a = (
            simd.load(matches, 7 * _BATCH + at, 8),
            simd.load(matches, 8 * _BATCH + at, 8) * (1 / scales[0]),
        )
        b, c = residual * (1 / scales[1]), simd.load(matches, 6 * _BATCH + at, 8) * (1 / scales[2])
        damping = (1 + a * a) * (1 + b * b) * (1 + c * c)
        normal, weighted = (x, y, z), times((x, y, z), 1 / (damping * damping))
        for i in range(3):
            for j in range(i + 1):
                _add_pairs(sums, 10 * (i * (i + 1) // 2 + j), point, weighted[i] * normal[j])
            _add_four(sums, 60 + 4 * i, point, weighted[i] * residual)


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
    buffer, matches, count = np.zeros(8 * 73), np.zeros((9, _BATCH)), len(generators)
    slots = buffer[to_cache_line(buffer) :]
    for first in range(0, len(moved), _BATCH):
        kept = np.uint64(0)
        for signed in range(first, min(first + _BATCH, len(moved))):
            at, residual = np.uint64(signed), 0.0
            row = np.uint64(rows[at])
            patch = np.uint64(owners[row])
            for axis in range(3):
                matches[axis, kept], matches[3 + axis, kept] = moved[at, axis], normals[patch, axis]
                residual += normals[patch, axis] * (targets[row, axis] - moved[at, axis])
            matches[6, kept], matches[7, kept], matches[8, kept] = normals[patch, 3], residual, distances[at]
            kept += np.uint64(distances[at] < radius)
        for spare in range(np.int64(kept), -(-np.int64(kept) // 8) * 8):
            for line in range(9):
                matches[line, spare] = 0
        _sum_matches(matches, np.int64(kept), scales, slots)
    totals, sums = np.empty(72), np.empty((12, 13))
    for slot in range(72):
        totals[slot] = simd.total(simd.load(slots, 8 * slot, 8))
    for entry in range(12):
        sums[entry, 12] = totals[60 + entry]
        for other in range(12):
            sums[entry, other] = totals[10 * _PAIRS[entry // 4, other // 4] + _PAIRS[entry % 4, other % 4]]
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
    matches = owned(moved), owned(rows), owned(distances)
    planes = owned(targets), owned(normals), owned(owners)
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
    _probe(owned(moved), owned(step), owned(before), motion, products)
    return motion, products
