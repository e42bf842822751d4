"""The kernel that labels a volume, by joining its runs along x."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.threads import run_bands


@helper
def _root(parent: NDArray, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel
def _join_runs(
    values: NDArray, begins: NDArray, height: int, width: int, reach: int
) -> tuple[NDArray, NDArray]:
    """The runs that are not zero, as (start, stop), and their labels. `begins` has every run's start."""
    runs, rows, count, row = (
        np.empty((len(begins), 2), np.int32),
        np.zeros(len(values) // width + 1, np.int32),
        0,
        0,
    )
    for index in range(len(begins) - 1):
        runs[count, 0], runs[count, 1] = begins[index], begins[index + 1]
        count += values[begins[index]] != 0
        row += begins[index] == (row + 1) * width
        rows[row + 1] = count
    parent = np.arange(count, dtype=np.int32)
    for row in range(len(rows) - 1):
        y = row % height
        for deeper, down in ((0, -1), (-1, -1), (-1, 0), (-1, 1)):
            # Of the two further axes that may differ, x takes what is left.
            other, slack = row + deeper * height + down, min(reach + 1 - abs(deeper) - abs(down), 1)
            if other < 0 or not 0 <= y + down < height or slack < 0:
                continue
            first, end, shift = rows[other], rows[other + 1], (row - other) * width
            for run in range(rows[row], rows[row + 1]):
                left, right, own = (
                    runs[run, 0] - shift - slack,
                    runs[run, 1] - shift + slack,
                    values[runs[run, 0]],
                )
                while first < end and runs[first, 1] <= left:
                    first += 1
                near = first
                while near < end and runs[near, 0] < right:
                    if parent[near] != parent[run] and values[runs[near, 0]] == own:
                        a, b = _root(parent, run), _root(parent, near)
                        parent[max(a, b)] = parent[run] = min(a, b)
                    near += 1
    label = 0
    for run in range(count):  # a parent comes before its children, and is numbered by then
        label += parent[run] == run
        parent[run] = label if parent[run] == run else parent[parent[run]]
    return runs, parent


@kernel
def _paint_runs(labels: NDArray, runs: NDArray, numbers: NDArray, start: int, stop: int) -> None:
    for run in range(start, stop):
        for voxel in range(runs[run, 0], runs[run, 1]):
            labels[np.uint64(voxel)] = numbers[run]


def label_voxels(values: NDArray, reach: int) -> NDArray:
    (_, height, width), kinds, changes = values.shape, flat(values), np.empty(values.size + 1, bool)
    np.not_equal(kinds[1:], kinds[:-1], out=changes[1:-1])
    changes[::width] = True
    runs, numbers = _join_runs(kinds, np.flatnonzero(changes), height, width, reach)
    labels = np.zeros(values.shape, np.int32)
    run_bands(_paint_runs, len(numbers), labels.reshape(-1), runs, numbers, cost=16)
    return labels
