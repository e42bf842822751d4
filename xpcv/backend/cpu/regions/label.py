"""Kernels for connected components, which join the runs of each row to those of the row above."""

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import DType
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
    """With no room for `runs`, count each row's into `first_run`. Otherwise list them, and join them
    unless `slack` is negative."""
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
        elif row > start and row % height and slack >= 0:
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


def find_runs(values: NDArray, connectivity: int | None) -> tuple[NDArray, NDArray]:
    """Each row's first run, and the (start, end, label) of all. With no `connectivity`, labels are values."""
    count, height, width = values.shape
    rows, slack = count * height, -1 if connectivity is None else int(connectivity == 8)
    kind = np.promote_types(values.dtype, np.int32)
    first_run = np.zeros(rows + 1, np.int64)
    scan = flat(values), values.shape, slack, first_run
    run_bands(_scan_rows, rows, *scan, np.empty((0, 3), kind), np.empty(0, np.int64), cost=width / 16)
    first_run.cumsum(out=first_run)
    runs, parent = np.empty((first_run[-1], 3), kind), np.empty(first_run[-1], np.int64)
    if len(runs):
        seams = run_bands(_scan_rows, rows, *scan, runs, parent, cost=width / 2)
        if connectivity is not None:
            _number_runs(height, slack, np.array(seams), first_run, runs, parent)
    return first_run, runs


def _paint(first_run: NDArray, runs: NDArray, shape: tuple[int, ...], dtype: DType) -> NDArray:
    out = np.empty(shape, dtype)
    run_bands(_paint_rows, len(first_run) - 1, first_run, runs, shape[2], out.reshape(-1), cost=shape[2] / 4)
    return out


def connected_components(values: NDArray, connectivity: int) -> NDArray:
    return _paint(*find_runs(values, connectivity), values.shape, np.int32)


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
    first_run, runs = find_runs(planes, connectivity)
    _choose_regions(first_run, runs, *planes.shape[1:], by_border, least)
    return _paint(first_run, runs, planes.shape, np.uint8).view(bool)
