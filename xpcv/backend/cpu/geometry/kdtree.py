"""Kernels for k-d trees."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.threads import get_threads, run_bands

_LEAF, _NOWHERE = 16, 1e18
_LANE_NUMBERS, _AXES, _SHUT = np.arange(8, dtype=np.int32), np.arange(32, dtype=np.int32) % 4, 2**31 - 1

Floats: TypeAlias = NDArray[np.float64]
Tree: TypeAlias = tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.float32], NDArray[np.float32]]


@helper
def _partition(cells: NDArray[np.float32], low: int, high: int, axis: int, pivot: float) -> int:
    """Move the rows below `pivot` to the front, without branches, and return where the others start."""
    front = low
    for row in range(low, high):
        moving, below = simd.load(cells, 4 * row, 4), cells[np.uint64(4 * row + axis)] < pivot
        simd.store(cells, 4 * row, simd.load(cells, 4 * front, 4))
        simd.store(cells, 4 * front, moving)
        front += below
    return front


@helper
def _of_three(a: float, b: float, c: float, fraction: float, margin: float) -> float:
    """The least or greatest if the wanted row is within `margin` of that end, and else the median."""
    low, high = min(a, b), max(a, b)
    return (
        min(low, c)
        if fraction < margin
        else max(high, c)
        if fraction > 1 - margin
        else max(low, min(high, c))
    )


@helper
def _sample_pivot(
    cells: NDArray[np.float32], low: int, high: int, row: int, axis: int, state: int, fraction: float
) -> float:
    a, b = cells[4 * (low + (state * (high - low) >> 31)) + axis], cells[4 * row + axis]
    return _of_three(a, b, cells[4 * (low + ((state & 65535) * (high - low) >> 16)) + axis], fraction, 0.2)


@helper
def _select(cells: NDArray[np.float32], low: int, high: int, middle: int, axis: int) -> None:
    """Quickselect. Pivots come from a fixed pseudo-random sequence, so that sorted input is no worse."""
    state = low + 1
    while low < middle < high:
        state, fraction = (state * 1103515245 + 12345) & 2**31 - 1, (middle - low) / (high - low)
        pivot = _sample_pivot(cells, low, high, middle, axis, state, fraction)
        if high - low > 96:  # a better pivot repays its cost
            a = _sample_pivot(
                cells, low, high, (3 * low + high) >> 2, axis, state * 48271 & 2**31 - 1, fraction
            )
            b = _sample_pivot(
                cells, low, high, (low + 3 * high) >> 2, axis, state * 16807 & 2**31 - 1, fraction
            )
            pivot = _of_three(a, b, pivot, fraction, 0.06)
        split = _partition(cells, low, high, axis, pivot)
        if split == low:  # the pivot is the least: set aside all that equal it
            split = _partition(cells, low, high, axis, np.nextafter(pivot, np.float32(np.inf)))
            low = min(split, middle)
        elif split <= middle:
            low = split
        else:
            high = split


@helper
def _bounds(
    cells: NDArray[np.float32], first: int, end: int, lanes: NDArray[np.float32]
) -> tuple[simd.Vector, simd.Vector]:
    """Four rows at a time, so that no comparison waits for the last."""
    lows, highs = simd.splat(np.float32(_NOWHERE), 16), simd.splat(np.float32(-_NOWHERE), 16)
    for row in range(first, end - 3, 4):
        points = simd.load(cells, 4 * row, 16)
        lows, highs = simd.minimum(points, lows), simd.maximum(points, highs)
    simd.store(lanes, 0, lows)
    simd.store(lanes, 16, highs)
    least, most = simd.load(lanes, 0, 4), simd.load(lanes, 16, 4)
    for at in range(4, 16, 4):
        least, most = (
            simd.minimum(simd.load(lanes, at, 4), least),
            simd.maximum(simd.load(lanes, 16 + at, 4), most),
        )
    for row in range(max(first, end - 3), end):
        point = simd.load(cells, 4 * row, 4)
        least, most = simd.minimum(point, least), simd.maximum(point, most)
    return least, most


@kernel
def _split_nodes(
    cells: NDArray[np.float32],
    low: NDArray[np.float32],
    high: NDArray[np.float32],
    level: int,
    last: int,
    start: int,
    stop: int,
) -> None:
    """Bound and split nodes start..stop of a level, and their descendants before level `last`."""
    count, slots = len(cells) // 4, len(low) // 8 * _LEAF
    lanes = np.empty(32, np.float32)
    for below in range(last - level):
        size, nodes = slots >> level + below, 1 << level + below
        for node in range(start << below, stop << below):
            first, end = node * size, min((node + 1) * size, count)
            least, most = _bounds(cells, first, end, lanes)
            at, width = 4 * (nodes + node), most - least
            for axis in range(3):
                low[at + axis], high[at + axis] = least[axis], most[axis]
            axis = 2 if width[2] > max(width[0], width[1]) else int(width[1] > width[0])
            if size > _LEAF:
                _select(cells, first, end, first + size // 2, axis)


@kernel
def _fill_cells(points: NDArray[np.float32], cells: NDArray[np.float32]) -> None:
    """A row's number travels as its fourth float, offset so that it is never a slow subnormal."""
    numbers = cells.view(np.int32)
    for row in range(len(points)):
        for axis in range(3):
            cells[np.uint64(4 * row + axis)] = points[row, axis]
        numbers[np.uint64(4 * row + 3)] = row + 2**23


@kernel
def _fill_leaves(cells: NDArray[np.float32], leaves: NDArray[np.float32], rows: NDArray[np.int32]) -> None:
    numbers = cells.view(np.int32)
    for slot in range(len(rows)):
        used, first = 4 * slot < len(cells), 3 * slot - 2 * (slot & _LEAF - 1)
        for axis in range(3):
            leaves[np.uint64(first + _LEAF * axis)] = cells[np.uint64(4 * slot + axis)] if used else _NOWHERE
        rows[slot] = numbers[np.uint64(4 * slot + 3)] - 2**23 if used else -1


def build_tree(points: NDArray[np.float32]) -> Tree:
    count, depth = len(points), ((len(points) - 1) // _LEAF).bit_length()
    if count >= 2**30:
        return NotImplemented
    cells, (low, high) = np.empty(4 * count, np.float32), np.zeros((2, 2 << depth, 4), np.float32)
    leaves, rows = np.empty((1 << depth, 3, _LEAF), np.float32), np.empty(_LEAF << depth, np.int32)
    arrays, threads = (cells, low.reshape(-1), high.reshape(-1)), get_threads()
    _fill_cells(frozen(points), cells)
    top = min(depth, threads.bit_length() + 1) if threads > 1 else 0
    for level in range(top + 1):
        size, last = len(rows) >> level, level + 1 if level < top else depth + 1
        used = -(-count // size)  # only the nodes that hold points are work to fraction
        run_bands(_split_nodes, used, *arrays, level, last, cost=size * 3 * (last - level))
        _split_nodes(*arrays, level, last, used, 1 << level)
    _fill_leaves(cells, leaves.reshape(-1), rows)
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
    count, first_leaf, last_hit = out.shape[1], len(rows) // _LEAF, 0
    waiting, best = np.empty(128, np.int32), np.empty(count, np.float32)
    bounds, lanes, top = best.view(np.int32), simd.load(_LANE_NUMBERS, 0, 8), first_leaf
    while top > 8:
        top >>= 3
    for query in range(start, stop):
        if eager and simd.bits(_to_slots(leaves, last_hit, queries, query) < limit * limit):
            out[query, 0] = 0
            continue
        point = _spread_point(queries, query)
        for i in range(count):
            best[i], out[query, i] = limit * limit, -1
        group, depth = top & 8, 0
        keys = _to_boxes(low, high, group, point, lanes)
        keys = simd.where((lanes + group >= top) & (lanes + group < 2 * top), keys, _SHUT)
        while True:
            nearest = simd.least(keys)
            if nearest | 7 >= bounds[count - 1]:
                if depth == 0:
                    break
                depth, group = depth - 1, group >> 3 & ~7
                keys = simd.load(waiting, 8 * depth, 8)
                continue
            node, keys = group + (nearest & 7), simd.where(keys == nearest, _SHUT, keys)
            if node < first_leaf:
                simd.store(waiting, 8 * depth, keys)
                depth, group = depth + 1, 8 * node
                keys = _to_boxes(low, high, group, point, lanes)
                continue
            slot = (node - first_leaf) * _LEAF
            distances = _to_slots(leaves, slot, queries, query)
            if count == 1:
                least = simd.least(distances)
                row = rows[np.uint64(slot + (simd.lowest_bit(simd.bits(distances == least)) & _LEAF - 1))]
                out[query, 0] = row if least < best[0] else out[query, 0]
                best[0] = least if least < best[0] else best[0]
                if eager and out[query, 0] >= 0:
                    last_hit = slot
                    break
                continue
            nearer = simd.bits(distances < best[count - 1])
            while nearer:
                lane, at = simd.lowest_bit(nearer), count - 1
                distance, nearer = distances[lane], nearer & nearer - 1
                if distance < best[at]:
                    while at and best[at - 1] > distance:
                        best[at], out[query, at] = best[at - 1], out[query, at - 1]
                        at -= 1
                    best[at], out[query, at] = distance, rows[slot + lane]


def _flat_tree(tree: Tree) -> list[NDArray[np.generic]]:
    leaves, rows, *boxes = tree
    if len(leaves) < 4:  # nodes are read in eights
        boxes = [np.resize(each, 32) for each in boxes]
    return [flat(each) for each in (leaves, rows, *boxes)]


def find_neighbors(queries: NDArray[np.float32], tree: Tree, count: int, limit: float) -> NDArray[np.int32]:
    out, queries = np.empty((len(queries), count), np.int32), np.array(queries, order="C")
    run_bands(_search_rows, len(out), queries, *_flat_tree(tree), limit, False, out, cost=100 * count)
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
    count, search = len(points), (*_flat_tree(tree), limit, eager)
    moved, found, distances = np.empty(points.shape), np.empty((count, 1), np.int32), np.empty(count)
    results = moved, found, distances
    run_bands(
        _match_rows, count, frozen(points), frozen(matrix), *search, frozen(targets), *results, cost=100
    )
    return moved, found[:, 0], distances


def match_points(
    points: Floats, matrix: Floats, targets: Floats, tree: Tree, limit: float
) -> tuple[Floats, NDArray[np.int32], Floats]:
    return _match(points, matrix, targets, tree, limit, False)


def find_covered(points: Floats, matrix: Floats, tree: Tree, limit: float) -> NDArray[np.bool]:
    return _match(points, matrix, points, tree, limit, True)[1] >= 0
