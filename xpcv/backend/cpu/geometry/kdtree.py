"""Kernels for k-d trees."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import slide
from xpcv.backend.cpu.common.jit import flat, helper, kernel, owned
from xpcv.backend.cpu.geometry.kdtree_splits import LEAF, fill_leaves, split_nodes
from xpcv.backend.threads import get_threads, run_bands

_LANE_NUMBERS, _AXES, _SHUT = np.arange(8, dtype=np.int32), np.arange(32, dtype=np.int32) % 4, 2**31 - 1
_BATCH, _MAX_DEPTH = 32, 10  # queries that descend together, and steps of three levels

Floats: TypeAlias = NDArray[np.float64]
Tree: TypeAlias = tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]


def build_tree(points: NDArray[np.float32]) -> Tree:
    count, depth = len(points), ((len(points) - 1) // LEAF).bit_length()
    if count >= 2**30:
        return NotImplemented
    leaves, rows = np.empty((1 << depth, 3, LEAF), np.float32), np.empty(LEAF << depth, np.int32)
    (low, high), threads = np.zeros((2, 2 << depth, 4), np.float32), get_threads()
    arrays = leaves.reshape(-1), rows, low.reshape(-1), high.reshape(-1), count
    fill_leaves(flat(points), *arrays[:2])
    top = min(depth, threads.bit_length() + 1) if threads > 1 else 0
    for level in range(top + 1):
        size, last = len(rows) >> level, level + 1 if level < top else depth + 1
        used = -(-count // size)  # only the nodes that hold points are work to share
        run_bands(split_nodes, used, *arrays, level, last, cost=size * 2 * (last - level))
        if used < 1 << level:
            split_nodes(*arrays, level, last, used, 1 << level)
    low[0], high[0] = low[1], high[1]
    return leaves, rows, low, high


@helper
def _to_slots(
    leaves: NDArray[np.float32], slot: int, queries: NDArray[np.float32], query: int
) -> simd.Vector:
    x = simd.load(leaves, 3 * slot, 16) - queries[query, 0]
    y = simd.load(leaves, 3 * slot + 16, 16) - queries[query, 1]
    z = simd.load(leaves, 3 * slot + 32, 16) - queries[query, 2]
    return x * x + y * y + z * z


@helper
def _spread_point(queries: NDArray[np.float32], query: int) -> simd.Vector:
    """x, y, z and a spare lane, eight times."""
    axes, point = simd.load(_AXES, 0, 32), simd.splat(queries[query, 0], 32)
    return simd.where(axes == 2, queries[query, 2], simd.where(axes == 1, queries[query, 1], point))


@helper
def _to_boxes(
    low: NDArray[np.float32], high: NDArray[np.float32], first: int, point: simd.Vector, lanes: simd.Vector
) -> simd.Vector:
    """The squared distances to eight nodes as integers, which order as the floats do, and end in the lane."""
    apart = simd.maximum(simd.load(low, 4 * first, 32) - point, point - simd.load(high, 4 * first, 32))
    apart = simd.maximum(apart, 0)
    apart *= apart
    gaps = simd.strided(apart, 0, 4) + simd.strided(apart, 1, 4) + simd.strided(apart, 2, 4)
    return simd.reinterpret(gaps, np.int32) & ~7 | lanes


@helper
def _descend(
    queries: NDArray[np.float32],
    tree: Tree,
    first: int,
    count: int,
    steps: int,
    groups: NDArray[np.int64],
    waiting: NDArray[np.int32],
) -> None:
    """Take some queries down through their nearest nodes, in turns, so that none waits for its own last step.

    Each gets its last group of nodes, and the keys of the nodes that it passed and of that group.
    """
    (leaves, _, low, high), lanes = tree, simd.load(_LANE_NUMBERS, 0, 8)
    top = len(leaves)
    while top > 8:
        top >>= 3
    for i in range(count):
        groups[i] = top & 8
    for depth in range(steps + 1):
        for i in range(count):
            group = groups[i]
            keys = _to_boxes(low, high, group, _spread_point(queries, first + i), lanes)
            if depth == 0:
                keys = simd.where((lanes + group >= top) & (lanes + group < 2 * top), keys, _SHUT)
            nearest = simd.least(keys)
            node = group + (nearest & 7)
            if depth < steps:
                groups[i], keys = 8 * node, simd.where(keys == nearest, _SHUT, keys)
            else:
                for axis in range(3):
                    simd.prefetch(leaves, (3 * (node - len(leaves)) + axis) * LEAF)
            simd.store(waiting, 8 * (_MAX_DEPTH * i + depth), keys)


@helper
def _insert(
    distances: simd.Vector,
    chosen: int,
    rows: NDArray[np.int32],
    slot: int,
    best: NDArray[np.float32],
    found: NDArray[np.int32],
) -> None:
    """Put the `chosen` lanes of a leaf among the sixteen nearest points, which are in order."""
    nearest, members = simd.load(best, 0, 16), simd.load(found, 0, 16)
    while chosen:
        lane, chosen, before = simd.lowest_bit(chosen), chosen & chosen - 1, slide(nearest, -1)
        distance, row = distances[lane], rows[np.uint64(slot + lane)]
        members = simd.where(
            nearest > distance, simd.where(before > distance, slide(members, -1), row), members
        )
        nearest = simd.minimum(simd.maximum(before, distance), nearest)
    simd.store(best, 0, nearest)
    simd.store(found, 0, members)


@kernel
def _search_rows(
    queries: NDArray[np.float32],
    leaves: NDArray[np.float32],
    rows: NDArray[np.int32],
    low: NDArray[np.float32],
    high: NDArray[np.float32],
    limit: float,
    eager: bool,
    out: NDArray[np.int32],
    start: int,
    stop: int,
) -> None:
    """Descends three levels at a time, nearest node first.

    An `eager` search takes any point within the limit, and looks first where it last found one.
    """
    count, first_leaf, last_hit = out.shape[1], len(rows) // LEAF, 0
    waiting, groups = np.empty(8 * _MAX_DEPTH * _BATCH, np.int32), np.empty(_BATCH, np.int64)
    best, lanes, steps = np.empty(16, np.float32), simd.load(_LANE_NUMBERS, 0, 8), 0
    bounds, found = best.view(np.int32), np.empty(16, np.int32)
    while first_leaf >> 3 * steps > 8 and not eager:
        steps += 1
    for query in range(start, stop):
        member = (query - start) % _BATCH
        if member == 0:
            _descend(
                queries, (leaves, rows, low, high), query, min(_BATCH, stop - query), steps, groups, waiting
            )
        if eager and simd.bits(_to_slots(leaves, last_hit, queries, query) < limit * limit):
            out[query, 0] = 0
            continue
        point = _spread_point(queries, query)
        simd.store(best, 0, simd.splat(limit * limit, 16))
        simd.store(found, 0, simd.splat(np.int32(-1), 16))
        group, root = groups[member], _MAX_DEPTH * member
        depth = root + steps
        keys = simd.load(waiting, 8 * depth, 8)
        while True:
            if not simd.bits(keys | 7 < bounds[count - 1]):
                if depth == root:
                    break
                depth, group = depth - 1, group >> 3 & ~7
                keys = simd.load(waiting, 8 * depth, 8)
                continue
            nearest = simd.least(keys)
            node, keys = group + (nearest & 7), simd.where(keys == nearest, _SHUT, keys)
            if node < first_leaf:
                simd.store(waiting, 8 * depth, keys)
                depth, group = depth + 1, 8 * node
                keys = _to_boxes(low, high, group, point, lanes)
                continue
            slot = (node - first_leaf) * LEAF
            distances = _to_slots(leaves, slot, queries, query)
            if count == 1:
                least = simd.least(distances)
                row = rows[np.uint64(slot + (simd.lowest_bit(simd.bits(distances == least)) & LEAF - 1))]
                found[0] = row if least < best[0] else found[0]
                best[0] = least if least < best[0] else best[0]
                if eager and found[0] >= 0:
                    last_hit = slot
                    break
                continue
            _insert(distances, simd.bits(distances < best[count - 1]), rows, slot, best, found)
        for i in range(count):
            out[query, i] = found[i]


def _for_kernels(tree: Tree) -> Tree:
    leaves, rows, low, high = tree
    if len(leaves) < 4:  # nodes are read in eights
        low, high = np.resize(low, (8, 4)), np.resize(high, (8, 4))
    return owned(leaves), owned(rows), owned(low), owned(high)


def find_neighbors(queries: NDArray[np.float32], tree: Tree, count: int, limit: float) -> NDArray[np.int32]:
    out, queries = np.empty((len(queries), count), np.int32), np.array(queries, order="C")
    run_bands(_search_rows, len(out), queries, *_for_kernels(tree), limit, False, out, cost=30 * count)
    return out


@helper
def _move(points: Floats, row: int, m: Floats, axis: int) -> float:
    x, y = points[row, 0], points[row, 1]
    if points.shape[1] == 3:
        return m[axis, 0] * x + m[axis, 1] * y + m[axis, 2] * points[row, 2] + m[axis, 3]
    return (m[axis, 0] * x + m[axis, 1] * y + m[axis, 2]) / (m[2, 0] * x + m[2, 1] * y + m[2, 2])


@kernel
def _match_rows(
    points: Floats,
    matrix: Floats,
    leaves: NDArray[np.float32],
    rows: NDArray[np.int32],
    low: NDArray[np.float32],
    high: NDArray[np.float32],
    limit: float,
    eager: bool,
    targets: Floats,
    moved: Floats,
    found: NDArray[np.int32],
    distances: Floats,
    start: int,
    stop: int,
) -> None:
    """An `eager` search leaves `found` as it is, with -1 for no match, and measures nothing."""
    queries, size = np.zeros((stop - start, 3), np.float32), points.shape[1]
    for row in range(start, stop):
        for axis in range(size):
            queries[row - start, axis] = moved[row, axis] = _move(points, row, matrix, axis)
    _search_rows(queries, leaves, rows, low, high, limit, eager, found[start:stop], np.int64(0), stop - start)
    for row in range(start, start if eager else stop):
        match, total = max(found[row, 0], 0), 0.0
        for axis in range(size):
            total += (targets[match, axis] - moved[row, axis]) ** 2
        distances[row], found[row, 0] = math.sqrt(total) if found[row, 0] >= 0 else limit, match


def _match(
    points: Floats, matrix: Floats, targets: Floats, tree: Tree, limit: float, eager: bool
) -> tuple[Floats, NDArray[np.int32], Floats]:
    count, search = len(points), (*_for_kernels(tree), limit, eager)
    moved, found, distances = np.empty(points.shape), np.empty((count, 1), np.int32), np.empty(count)
    results = moved, found, distances
    run_bands(_match_rows, count, owned(points), owned(matrix), *search, owned(targets), *results, cost=150)
    return moved, found[:, 0], distances


def match_points(
    points: Floats, matrix: Floats, targets: Floats, tree: Tree, limit: float
) -> tuple[Floats, NDArray[np.int32], Floats]:
    return _match(points, matrix, targets, tree, limit, False)


def find_covered(points: Floats, matrix: Floats, tree: Tree, limit: float) -> NDArray[np.bool]:
    return _match(points, matrix, points, tree, limit, True)[1] >= 0
