"""Kernels for connected components, which join the runs of each row to those of earlier rows."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row
from xpcv.backend.threads import run_bands

Links: TypeAlias = tuple[tuple[int, int, int], ...]
_IN_PLANE: dict[int, Links] = {4: ((0, -1, 0),), 8: ((0, -1, 1),)}


@helper
def find_root(parent: NDArray, item: int) -> int:
    while parent[np.uint64(item)] != item:
        parent[np.uint64(item)] = parent[np.uint64(parent[np.uint64(item)])]
        item = parent[np.uint64(item)]
    return item


@helper
def _join_rows(
    runs: NDArray, parent: NDArray, first_run: NDArray, row: int, earlier: int, slack: int
) -> None:
    """`runs` holds the start, end and value of each run. A `slack` of 1 lets corners touch."""
    above, end, one = np.uint64(first_run[earlier]), np.uint64(first_run[earlier + 1]), np.uint64(1)
    for run in range(np.uint64(first_run[row]), np.uint64(first_run[row + 1])):
        start, stop, value = runs[run, 0] - slack, runs[run, 1] + slack, runs[run, 2]
        while above < end and runs[above, 1] <= start:
            above += one
        other, root = above, find_root(parent, parent[run])
        while other < end and runs[other, 0] < stop:
            if runs[other, 2] == value:
                found = find_root(parent, parent[other])
                parent[np.uint64(max(root, found))] = min(root, found)
                root = min(root, found)
            other += one


@helper
def _alone(source: NDArray, at: int, one: int, other: int) -> int:
    """The bits of 64 voxels that are filled, and unlike those in two other rows."""
    own = simd.load(source, at, 64)
    return simd.bits((own != 0) & (own != simd.load(source, one, 64)) & (own != simd.load(source, other, 64)))


@helper
def _meet_at_edge(source: NDArray, width: int, row: int, earlier: int, down: int) -> bool:
    """Whether two rows that share only an edge may touch where neither row beside both joins them."""
    for x in range(0, width, 63):
        beside, beneath = (row + down) * width + x, (earlier - down) * width + x
        if (row + 1) * width + x + 64 > len(source):
            return True
        a, b = (
            _alone(source, row * width + x, beside, beneath),
            _alone(source, earlier * width + x, beside, beneath),
        )
        if a & (b | b << 1) | b & a << 1:
            return True
    return False


@helper
def _join_back(
    source: NDArray,
    shape: tuple[int, ...],
    links: NDArray,
    first_run: NDArray,
    runs: NDArray,
    parent: NDArray,
    row: int,
    rows: tuple[int, int],
) -> None:
    """Join a row to its neighbours among a range of `rows`. Each link is (planes back, rows down, slack)."""
    _, height, width = shape
    y = row % height
    for i in range(len(links)):
        back, down, slack = links[i, 0], links[i, 1], links[i, 2]
        earlier = row - back * height + down
        is_near = rows[0] <= earlier < rows[1] and 0 <= y + down < height
        if is_near and (back * down == 0 or _meet_at_edge(source, width, row, earlier, down)):
            _join_rows(runs, parent, first_run, row, earlier, slack)


@kernel
def _scan_rows(
    source: NDArray,
    shape: tuple[int, ...],
    links: NDArray,
    first_run: NDArray,
    runs: NDArray,
    parent: NDArray,
    start: int,
    stop: int,
) -> int:
    """With no room for `runs`, count each row's into `first_run`. Otherwise list them, and join them."""
    width = shape[2]
    line, edges = np.zeros(width + 130, source.dtype), np.empty(2 * width + 8, np.int32)
    for row in range(start, stop):
        copy_row(line, 1, source, row * width, width)
        count = 0
        if len(runs) == 0:
            for x in range(0, width, 64):
                left, here = simd.load(line, x, 64), simd.load(line, x + 1, 64)
                count += simd.count_bits(simd.bits((left != here) & (here != 0)))
            first_run[row + 1] = count
            continue
        for x in range(0, width + 1, 64):
            changes = simd.bits(simd.load(line, x, 64) != simd.load(line, x + 1, 64))
            at, count = np.uint64(count), count + simd.count_bits(changes)
            while changes:  # eight at a time, wanted or not, since the processor cannot foresee how many
                for _ in range(8):
                    edges[at] = x + simd.lowest_bit(changes)
                    changes, at = changes & (changes - 1), at + np.uint64(1)
        i = np.uint64(0)
        for run in range(np.uint64(first_run[row]), np.uint64(first_run[row + 1])):
            left, right = edges[i], edges[i + np.uint64(1)]
            runs[run, 0], runs[run, 1], runs[run, 2], parent[run] = (
                left,
                right,
                line[np.uint64(left + 1)],
                run,
            )
            i += np.uint64(1 + (line[np.uint64(right + 1)] == 0))
        _join_back(source, shape, links, first_run, runs, parent, row, (start, row))
    return start


@kernel
def _number_runs(
    source: NDArray,
    shape: tuple[int, ...],
    links: NDArray,
    first_run: NDArray,
    runs: NDArray,
    parent: NDArray,
    seams: NDArray,
) -> None:
    """Join the bands, and put each run's label in place of its value. Linked planes are numbered as one."""
    rows, deep = len(first_run) - 1, links[-1, 0]
    for seam in seams:
        for row in range(seam, min(seam + deep * shape[1] + 1, rows)):
            _join_back(source, shape, links, first_run, runs, parent, row, (0, seam))
    height = rows if deep else shape[1]
    for top in range(0, rows, height):
        labels = 0
        for run in range(np.uint64(first_run[top]), np.uint64(first_run[top + height])):
            labels += parent[run] == np.int64(run)
            runs[run, 2] = labels
            runs[run, 2] = runs[np.uint64(parent[run]), 2]


@kernel
def _paint_rows(first_run: NDArray, runs: NDArray, width: int, out: NDArray, start: int, stop: int) -> None:
    """Stores overrun their run, and later ones mend that. The last rows go pixel by pixel."""
    nothing = simd.splat(out.dtype.type(0), 16)
    for row in range(start, stop):
        at = row * width
        if at + width + 32 > stop * width:
            for x in range(width):
                out[at + x] = 0
            for run in range(first_run[row], first_run[row + 1]):
                for x in range(runs[run, 0], runs[run, 1]):
                    out[at + x] = runs[run, 2]
            continue
        for x in range(at, at + width, 16):
            simd.store(out, x, nothing)
        for run in range(np.uint64(first_run[row]), np.uint64(first_run[row + 1])):
            x, end, value = at + runs[run, 0], at + runs[run, 1], simd.splat(runs[run, 2], 16)
            simd.store(out, x, value)
            while x + 16 < end:
                x += 16
                simd.store(out, x, value)
            simd.store(out, end, nothing)


def find_runs(values: NDArray, links: Links = ()) -> tuple[NDArray, NDArray]:
    """Each row's first run, and the (start, end, label) of all. With no `links`, labels are values."""
    count, height, width = values.shape
    rows, kind = count * height, np.promote_types(values.dtype, np.int32)
    first_run = np.zeros(rows + 1, np.int64)
    scan = flat(values), values.shape, np.array(links, np.int64).reshape(-1, 3), first_run
    run_bands(_scan_rows, rows, *scan, np.empty((0, 3), kind), np.empty(0, np.int64), cost=width / 16)
    first_run.cumsum(out=first_run)
    runs, parent = np.empty((first_run[-1], 3), kind), np.empty(first_run[-1], np.int64)
    if len(runs):
        seams = run_bands(_scan_rows, rows, *scan, runs, parent, cost=width / 2)
        if links:
            _number_runs(*scan, runs, parent, np.array(seams))
    return first_run, runs


def _paint(first_run: NDArray, runs: NDArray, shape: tuple[int, ...], dtype: DType) -> NDArray:
    out = np.empty(shape, dtype)
    run_bands(_paint_rows, len(first_run) - 1, first_run, runs, shape[2], out.reshape(-1), cost=shape[2] / 4)
    return out


def linked_components(values: NDArray, links: Links) -> NDArray:
    return _paint(*find_runs(values, links), values.shape, np.int32)


def connected_components(values: NDArray, connectivity: int) -> NDArray:
    return linked_components(values, _IN_PLANE[connectivity])


@kernel
def _choose_regions(
    first_run: NDArray, runs: NDArray, height: int, width: int, by_border: bool, least: int
) -> None:
    """In place of each label, whether its region has `least` pixels, or so many runs on the border."""
    for top in range(0, len(first_run) - 1, height):
        totals = np.zeros(first_run[top + height] - first_run[top] + 1, np.int64)
        for y in range(height):
            for run in range(first_run[top + y], first_run[top + y + 1]):
                start, end = runs[run, 0], runs[run, 1]
                outer = (y == 0) | (y == height - 1) | (start == 0) | (end == width)
                totals[np.uint64(runs[run, 2])] += outer if by_border else end - start
        for run in range(first_run[top], first_run[top + height]):
            runs[run, 2] = totals[np.uint64(runs[run, 2])] >= least


def chosen_regions(planes: NDArray, connectivity: int, by_border: bool, least: int) -> NDArray:
    first_run, runs = find_runs(planes, _IN_PLANE[connectivity])
    _choose_regions(first_run, runs, *planes.shape[1:], by_border, least)
    return _paint(first_run, runs, planes.shape, np.uint8).view(bool)
