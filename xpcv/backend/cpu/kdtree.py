"""Kernels for k-d trees."""

import math
from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.threads import get_threads, run_bands

_LEAF, _NOWHERE = 16, 1e18


@helper
def _partition(cells: Any, low: int, high: int, axis: int, pivot: Any) -> int:
    """Move the rows below `pivot` to the front, without branches, and return where the others start."""
    front = low
    for row in range(low, high):
        moving, below = simd.load(cells, 4 * row, 4), cells[np.uint64(4 * row + axis)] < pivot
        simd.store(cells, 4 * row, simd.load(cells, 4 * front, 4))
        simd.store(cells, 4 * front, moving)
        front += below
    return front


@helper
def _median_of_three(cells: Any, low: int, high: int, row: int, axis: int, state: int) -> Any:
    a, b = cells[4 * (low + (state * (high - low) >> 31)) + axis], cells[4 * row + axis]
    c = cells[4 * (low + ((state & 65535) * (high - low) >> 16)) + axis]
    return max(min(a, b), min(max(a, b), c))


@helper
def _select(cells: Any, low: int, high: int, middle: int, axis: int) -> None:
    """Quickselect. Pivots come from a fixed pseudo-random sequence, so that sorted input is no worse."""
    state = low + 1
    while low < middle < high:
        state = (state * 1103515245 + 12345) & 2**31 - 1
        pivot = _median_of_three(cells, low, high, middle, axis, state)
        if high - low > 256:  # a better pivot repays its cost
            a = _median_of_three(cells, low, high, (3 * low + high) >> 2, axis, state * 48271 & 2**31 - 1)
            b = _median_of_three(cells, low, high, (low + 3 * high) >> 2, axis, state * 16807 & 2**31 - 1)
            pivot = max(min(a, b), min(max(a, b), pivot))
        split = _partition(cells, low, high, axis, pivot)
        if split == low:  # the pivot is the least: set aside all that equal it
            split = _partition(cells, low, high, axis, np.nextafter(pivot, np.float32(np.inf)))
            low = min(split, middle)
        elif split <= middle:
            low = split
        else:
            high = split


@kernel
def _split_nodes(cells: Any, low: Any, high: Any, level: int, last: int, start: int, stop: int) -> None:
    """Bound and split nodes start..stop of a level, and their descendants before level `last`."""
    count, slots = len(cells) // 4, len(low) // 8 * _LEAF
    for below in range(last - level):
        size, nodes = slots >> level + below, 1 << level + below
        for node in range(start << below, stop << below):
            first, end = node * size, min((node + 1) * size, count)
            least, most = simd.splat(np.float32(_NOWHERE), 4), simd.splat(np.float32(-_NOWHERE), 4)
            for row in range(first, end):
                point = simd.load(cells, 4 * row, 4)
                least, most = simd.minimum(point, least), simd.maximum(point, most)
            at, width = 4 * (nodes + node), most - least
            for axis in range(3):
                low[at + axis], high[at + axis] = least[axis], most[axis]
            axis = 2 if width[2] > max(width[0], width[1]) else int(width[1] > width[0])
            if size > _LEAF:
                _select(cells, first, end, first + size // 2, axis)


@kernel
def _fill_cells(points: Any, cells: Any) -> None:
    """A row's number travels as its fourth float, offset so that it is never a slow subnormal."""
    numbers = cells.view(np.int32)
    for row in range(len(points)):
        for axis in range(3):
            cells[np.uint64(4 * row + axis)] = points[row, axis]
        numbers[np.uint64(4 * row + 3)] = row + 2**23


@kernel
def _fill_leaves(cells: Any, leaves: Any, rows: Any) -> None:
    numbers = cells.view(np.int32)
    for slot in range(len(rows)):
        used, first = 4 * slot < len(cells), 3 * slot - 2 * (slot & _LEAF - 1)
        for axis in range(3):
            leaves[np.uint64(first + _LEAF * axis)] = cells[np.uint64(4 * slot + axis)] if used else _NOWHERE
        rows[slot] = numbers[np.uint64(4 * slot + 3)] - 2**23 if used else -1


def build_tree(points: Any) -> Any:
    count, depth = len(points), ((len(points) - 1) // _LEAF).bit_length()
    if count >= 2**30:
        return NotImplemented
    cells, (low, high) = np.empty(4 * count, np.float32), np.zeros((2, 2 << depth, 4), np.float32)
    leaves, rows = np.empty((1 << depth, 3, _LEAF), np.float32), np.empty(_LEAF << depth, np.int32)
    arrays, top = (cells, low.reshape(-1), high.reshape(-1)), min(depth, get_threads().bit_length())
    _fill_cells(frozen(points), cells)
    for level in range(top):
        run_bands(_split_nodes, 1 << level, *arrays, level, level + 1, cost=(count >> level) * 8)
    run_bands(_split_nodes, 1 << top, *arrays, top, depth + 1, cost=(count >> top) * 4 * depth)
    _fill_leaves(cells, leaves.reshape(-1), rows)
    low[0], high[0] = low[1], high[1]
    return leaves, rows, low, high


@helper
def _to_slots(leaves: Any, slot: int, queries: Any, query: int) -> Any:
    x = simd.load(leaves, 3 * slot, 16) - queries[query, 0]
    y = simd.load(leaves, 3 * slot + 16, 16) - queries[query, 1]
    z = simd.load(leaves, 3 * slot + 32, 16) - queries[query, 2]
    return x * x + y * y + z * z


@kernel
def _search_rows(
    queries: Any,
    leaves: Any,
    rows: Any,
    low: Any,
    high: Any,
    limit: float,
    eager: bool,
    out: Any,
    start: int,
    stop: int,
) -> None:
    """An `eager` search takes any point within the limit, and looks first where it last found one."""
    lucky = len(rows) // _LEAF
    count, first_leaf = out.shape[1], len(rows) // _LEAF
    nodes, gaps, twice = np.empty(64, np.int64), np.empty(64, np.float32), np.zeros(8, np.float32)
    best = np.empty(count, np.float32)
    for query in range(start, stop):
        if eager and simd.bits(
            _to_slots(leaves, (lucky - first_leaf) * _LEAF, queries, query) < limit * limit
        ):
            out[query, 0] = 0
            continue
        for axis in range(3):
            twice[axis] = twice[4 + axis] = queries[query, axis]
        for i in range(count):
            best[i], out[query, i] = limit * limit, -1
        point, bound = simd.load(twice, 0, 8), best[0]
        nodes[0], gaps[0], waiting = 1, 0, 1
        if eager:  # scans run along surfaces, so the next hit is seldom far in the tree
            nodes[1], gaps[1], waiting = max(lucky >> 3, 1), 0, 2
        while waiting:
            waiting -= 1
            node, gap = nodes[np.uint64(waiting)], gaps[np.uint64(waiting)]
            while gap < bound and node < first_leaf:
                apart = simd.maximum(
                    simd.load(low, 8 * node, 8) - point, point - simd.load(high, 8 * node, 8)
                )
                apart = simd.maximum(apart, 0)
                apart *= apart
                left, right = apart[0] + apart[1] + apart[2], apart[4] + apart[5] + apart[6]
                node, gap = 2 * node + (right < left), min(left, right)
                nodes[np.uint64(waiting)], gaps[np.uint64(waiting)] = node ^ 1, max(left, right)
                waiting += max(left, right) < bound
            if gap >= bound:
                continue
            slot = (node - first_leaf) * _LEAF
            distances = _to_slots(leaves, slot, queries, query)
            hopeful = simd.bits(distances < bound)
            if eager and hopeful:
                out[query, 0], lucky = 0, node
                break
            if count == 1:
                hopeful &= simd.bits(distances == simd.least(distances))
            while hopeful:
                lane, at = simd.lowest_bit(hopeful), count - 1
                distance, hopeful = distances[lane], hopeful & hopeful - 1
                if distance < bound:
                    while at and best[at - 1] > distance:
                        best[at], out[query, at] = best[at - 1], out[query, at - 1]
                        at -= 1
                    best[at], out[query, at] = distance, rows[slot + lane]
                    bound = best[count - 1]


def find_neighbors(queries: Any, tree: Any, count: int, limit: float) -> Any:
    out = np.empty((len(queries), count), np.int32)
    run_bands(
        _search_rows,
        len(queries),
        np.array(queries, order="C"),
        *map(flat, tree),
        limit,
        False,
        out,
        cost=200 * count,
    )
    return out


@kernel
def _move(points: Any, matrix: Any, moved: Any, queries: Any) -> None:
    m = matrix
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        if points.shape[1] == 3:
            for axis in range(3):
                value = m[axis, 0] * x + m[axis, 1] * y + m[axis, 2] * points[row, 2] + m[axis, 3]
                queries[row, axis] = moved[row, axis] = value
        else:
            for axis in range(2):
                value = (m[axis, 0] * x + m[axis, 1] * y + m[axis, 2]) / (m[2, 0] * x + m[2, 1] * y + m[2, 2])
                queries[row, axis] = moved[row, axis] = value
            queries[row, 2] = 0


def _search_moved(points: Any, matrix: Any, tree: Any, limit: float, eager: bool) -> Any:
    moved, queries = np.empty(points.shape), np.empty((len(points), 3), np.float32)
    rows = np.empty((len(points), 1), np.int32)
    _move(frozen(points), frozen(matrix), moved, queries)
    run_bands(_search_rows, len(points), queries, *map(flat, tree), limit, eager, rows, cost=200)
    return moved, rows[:, 0]


@kernel
def _measure(moved: Any, targets: Any, rows: Any, limit: float, out: Any) -> None:
    for i in range(len(rows)):
        found, rows[i], total = rows[i] >= 0, max(rows[i], 0), 0.0
        for axis in range(moved.shape[1]):
            total += (targets[rows[i], axis] - moved[i, axis]) ** 2
        out[i] = math.sqrt(total) if found else limit


def match_points(points: Any, matrix: Any, targets: Any, tree: Any, limit: float) -> Any:
    (moved, rows), distances = _search_moved(points, matrix, tree, limit, False), np.empty(len(points))
    _measure(moved, frozen(targets), rows, limit, distances)
    return moved, rows, distances


def find_covered(points: Any, matrix: Any, tree: Any, limit: float) -> Any:
    return _search_moved(points, matrix, tree, limit, True)[1] >= 0


@helper
def _squared(m: Any) -> Any:
    """Of a symmetric matrix given as xx, yy, zz, xy, xz, yz."""
    a, b, c, d, e, f = m
    return (
        a * a + d * d + e * e,
        d * d + b * b + f * f,
        e * e + f * f + c * c,
        a * d + d * b + e * f,
        a * e + d * f + e * c,
        d * e + b * f + f * c,
    )


@kernel
def _normal_rows(points: Any, rows: Any, out: Any, start: int, stop: int) -> None:
    for query in range(start, stop):
        x = y = z = xx = yy = zz = xy = xz = yz = 0.0
        origin, share = rows[query, 0], 1 / rows.shape[1]
        for i in range(rows.shape[1]):
            row = rows[query, i]
            u, v = points[row, 0] - points[origin, 0], points[row, 1] - points[origin, 1]
            w = points[row, 2] - points[origin, 2]
            x, y, z, xx, yy, zz = x + u, y + v, z + w, xx + u * u, yy + v * v, zz + w * w
            xy, xz, yz = xy + u * v, xz + u * w, yz + v * w
        xx, yy, zz = xx - x * x * share, yy - y * y * share, zz - z * z * share
        scale = 1 / (xx + yy + zz + 1e-200)
        d, e, f = (xy - x * y * share) * scale, (xz - x * z * share) * scale, (yz - y * z * share) * scale
        a, b, c = xx * scale + 1e-9, yy * scale + 1e-9, zz * scale + 1e-9
        m = b * c - f * f, a * c - e * e, a * b - d * d, e * f - d * c, d * f - b * e, d * e - a * f
        m = _squared(_squared(_squared(m)))
        x, y, z = (m[3], m[1], m[5]) if m[1] > m[0] else (m[0], m[3], m[4])
        if m[2] > max(m[0], m[1]):
            x, y, z = m[4], m[5], m[2]
        length = math.sqrt(x * x + y * y + z * z)
        x, y, z = x / length, y / length, z / length
        out[query, 0], out[query, 1], out[query, 2] = x, y, z
        out[query, 3] = a * x * x + b * y * y + c * z * z + 2 * (d * x * y + e * x * z + f * y * z) - 1e-9


def fit_normals(points: Any, rows: Any) -> Any:
    if points.shape[1] != 3:
        return NotImplemented
    out = np.empty((len(rows), 4))
    run_bands(_normal_rows, len(rows), frozen(points), frozen(rows), out, cost=20 * rows.shape[1])
    return out
