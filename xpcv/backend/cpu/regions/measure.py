"""Kernels for sums over regions, which work on the runs of each row."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.regions.label import find_runs

_SHAPE_SUMS = 14


@helper
def _overlap(runs: NDArray, run: int, other: int, shift: int) -> int:
    return max(min(runs[run, 1] + shift, runs[other, 1]) - max(runs[run, 0] + shift, runs[other, 0]), 0)


@kernel
def _shape_sums(first_run: NDArray, runs: NDArray, owners: NDArray, sums: NDArray) -> None:
    """A line that goes down from a pixel crosses the outline, unless the pixel there is of the region."""
    height = len(first_run) - 1
    for region in range(len(sums)):
        sums[region, 6] = sums[region, 7] = np.inf
    for y in range(height):
        below, end = first_run[y + 1], first_run[min(y + 2, height)]
        for run in range(np.uint64(first_run[y]), np.uint64(first_run[y + 1])):
            own, left, right = np.uint64(owners[run]), runs[run, 0], runs[run, 1]
            straight = rising = falling = length = right - left
            while below < end and runs[np.uint64(below), 1] < left:
                below += 1
            other = np.uint64(below)
            while other < end and runs[other, 0] <= right:
                if owners[other] == owners[run]:
                    straight -= _overlap(runs, run, other, 0)
                    falling -= _overlap(runs, run, other, 1)
                    rising -= _overlap(runs, run, other, -1)
                other += np.uint64(1)
            sums[own, 0] += length
            sums[own, 1] += length * (left + right - 1) / 2
            sums[own, 2] += length * y
            sums[own, 6], sums[own, 7] = min(sums[own, 6], left), min(sums[own, 7], y)
            sums[own, 8], sums[own, 9] = max(sums[own, 8], right - 1), y
            for i, crossings in enumerate((np.int64(1), straight, falling, rising)):
                sums[own, 10 + i] += crossings
    for y in range(height):
        for run in range(np.uint64(first_run[y]), np.uint64(first_run[y + 1])):
            own, length = np.uint64(owners[run]), np.float64(runs[run, 1] - runs[run, 0])
            dx = (runs[run, 0] + runs[run, 1] - 1) / 2 - sums[own, 1] / sums[own, 0]
            dy = y - sums[own, 2] / sums[own, 0]
            sums[own, 3] += length * (dx * dx + (length * length - 1) / 12)
            sums[own, 4] += length * dx * dy
            sums[own, 5] += length * dy * dy


@kernel
def _value_sums(
    first_run: NDArray, runs: NDArray, owners: NDArray, source: NDArray, step: int, means: NDArray
) -> NDArray:
    """For each region: the squared deviations from `means`, the minimum, maximum, count and total."""
    sums, pitch = np.zeros((len(means), 5)), (len(source) + step - 1) // step // (len(first_run) - 1)
    for region in range(len(sums)):
        sums[region, 1], sums[region, 2] = np.inf, -np.inf
    for y in range(len(first_run) - 1):
        for run in range(first_run[y], first_run[y + 1]):
            own = np.uint64(owners[run])
            squares, least, greatest, count, total = 0.0, sums[own, 1], sums[own, 2], 0, 0.0
            for x in range(y * pitch + runs[run, 0], y * pitch + runs[run, 1]):
                value = np.float64(source[np.uint64(x * step)])
                if value == value:
                    squares, total, count = squares + (value - means[own]) ** 2, total + value, count + 1
                    least, greatest = (
                        value if value < least else least,
                        value if value > greatest else greatest,
                    )
            sums[own, 0], sums[own, 1], sums[own, 2] = sums[own, 0] + squares, least, greatest
            sums[own, 3], sums[own, 4] = sums[own, 3] + count, sums[own, 4] + total
    return sums


def _owners(values: NDArray) -> tuple[NDArray, NDArray]:
    """`np.unique` with its inverse. Labels are mostly small, and then need no sort."""
    if len(values) == 0 or values.min() < 0 or values.max() > 4 * len(values):
        return np.unique(values, return_inverse=True)
    values = values.astype(np.int64)
    present = np.bincount(values) > 0
    return present.nonzero()[0], (present.cumsum() - 1)[values]


def region_sums(labels: NDArray, gray: NDArray | None, image: NDArray | None) -> tuple[NDArray, NDArray]:
    wide = labels.astype(np.int64 if labels.itemsize == 8 else np.int32, copy=False)
    first_run, runs = find_runs(wide[None])
    names, owners = _owners(runs[:, 2].astype(labels.dtype))
    parts, zeros = [np.zeros((len(names), _SHAPE_SUMS))], np.zeros(len(names))
    _shape_sums(first_run, runs, owners, parts[0])
    if gray is not None:
        plain = _value_sums(first_run, runs, owners, flat(gray), 1, zeros)
        parts.append(_value_sums(first_run, runs, owners, flat(gray), 1, plain[:, 4] / plain[:, 3]))
    if image is not None:
        pixels, step = flat(image), image.shape[2]
        parts += [_value_sums(first_run, runs, owners, pixels[i:], step, zeros)[:, 3:] for i in range(step)]
    return names.astype(labels.dtype), np.concatenate([part.T for part in parts])
