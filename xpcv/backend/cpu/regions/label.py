"""Kernels for connected components, which join the runs of each row to those of the row above."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row
from xpcv.backend.threads import run_bands


@helper
def find_root(parent: NDArray, item: int) -> int:
    while parent[np.uint64(item)] != item:
        parent[np.uint64(item)] = parent[np.uint64(parent[np.uint64(item)])]
        item = parent[np.uint64(item)]
    return item


@helper
def _join_rows(runs: NDArray, parent: NDArray, first_run: NDArray, row: int, slack: int) -> None:
    """`runs` holds the start, end and value of each run. A `slack` of 1 lets corners touch."""
    above, end = first_run[row - 1], first_run[row]
    for run in range(end, first_run[row + 1]):
        start, stop, value = runs[run, 0], runs[run, 1], runs[run, 2]
        while above < end and runs[np.uint64(above), 1] + slack <= start:
            above += 1
        other, root = above, -1
        while other < end and runs[np.uint64(other), 0] < stop + slack:
            if runs[np.uint64(other), 2] == value:
                a, b = find_root(parent, other), find_root(parent, run) if root < 0 else root
                root = min(a, b)
                parent[np.uint64(max(a, b))] = root
            other += 1


@kernel
def _scan_rows(
    source: NDArray,
    shape: tuple[int, ...],
    slack: int,
    first_run: NDArray,
    runs: NDArray,
    parent: NDArray,
    start: int,
    stop: int,
) -> int:
    """With no room for `runs`, count each row's into `first_run`. Otherwise list and join them."""
    _, height, width = shape
    line = np.zeros(width + 130, source.dtype)
    for row in range(start, stop):
        copy_row(line, 1, source, row * width, width)
        opened = closed = first_run[row] if len(runs) else 0
        for x in range(0, width + 1, 64):
            left, here = simd.load(line, x, 64), simd.load(line, x + 1, 64)
            starts, ends = simd.bits((left != here) & (here != 0)), simd.bits((left != here) & (left != 0))
            if len(runs) == 0:
                opened += simd.count_bits(starts)
                continue
            while starts:
                column = x + simd.lowest_bit(starts)
                runs[opened, 0], runs[opened, 2], parent[opened] = column, line[column + 1], opened
                starts &= starts - 1
                opened += 1
            while ends:
                runs[closed, 1] = x + simd.lowest_bit(ends)
                ends &= ends - 1
                closed += 1
        if len(runs) == 0:
            first_run[row + 1] = opened
        elif row > start and row % height:
            _join_rows(runs, parent, first_run, row, slack)
    return start


@kernel
def _number_runs(
    height: int, slack: int, seams: NDArray, first_run: NDArray, runs: NDArray, parent: NDArray
) -> None:
    """Join the bands, and put each run's label in place of its value."""
    for row in seams:
        if row % height:
            _join_rows(runs, parent, first_run, row, slack)
    for top in range(0, len(first_run) - 1, height):
        labels = 0
        for run in range(first_run[top], first_run[top + height]):
            labels += parent[run] == run
            runs[run, 2] = labels
            runs[run, 2] = runs[np.uint64(parent[run]), 2]


@kernel
def _paint_rows(first_run: NDArray, runs: NDArray, width: int, out: NDArray, start: int, stop: int) -> None:
    line = np.empty(width + 16, np.int32)
    nothing = simd.splat(np.int32(0), 16)
    for row in range(start, stop):
        for x in range(0, width, 16):
            simd.store(line, x, nothing)
        for run in range(first_run[row], first_run[row + 1]):
            for x in range(runs[run, 0], runs[run, 1], 16):
                simd.store(line, x, simd.splat(runs[run, 2], 16))
            simd.store(line, runs[run, 1], nothing)
        copy_row(out, row * width, line, 0, width)


def connected_components(values: NDArray, connectivity: int) -> NDArray:
    count, height, width = values.shape
    rows, slack = count * height, int(connectivity == 8)
    kind = np.promote_types(values.dtype, np.int32)
    first_run = np.zeros(rows + 1, np.int64)
    scan = flat(values), values.shape, slack, first_run
    run_bands(_scan_rows, rows, *scan, np.empty((0, 3), kind), np.empty(0, np.int64), cost=width / 8)
    np.cumsum(first_run, out=first_run)
    if first_run[-1] == 0:
        return np.zeros(values.shape, np.int32)
    runs, parent = np.empty((first_run[-1], 3), kind), np.empty(first_run[-1], np.int64)
    seams = run_bands(_scan_rows, rows, *scan, runs, parent, cost=width)
    _number_runs(height, slack, np.array(seams), first_run, runs, parent)
    out = np.empty(values.shape, np.int32)
    run_bands(_paint_rows, rows, first_run, runs, width, out.reshape(-1), cost=width)
    return out
