"""Kernels that count values, make tone curves of the counts, and map pixels through a table."""

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from xpcv._typing import DType
from xpcv.backend.cpu.color.histogram import count_levels
from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import shuffle
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.threads import run_bands

# Without this instruction, shuffling 64 bytes is slower than looking them up one by one.
_SHUFFLES_BYTES = binding.get_host_cpu_features().get("avx512vbmi", False)
_MIN_SIZE = 2**12  # fewer values are as quick in NumPy


def count_values(pixels: NDArray) -> NDArray:
    return count_levels(pixels, 1) if len(pixels) == 1 else NotImplemented


@kernel
def _spread(counts: NDArray, black: float, white: float, out: NDArray) -> None:
    size = counts.shape[1]
    for image in range(len(counts)):
        total = darkest = running = 0
        for count in counts[image]:
            total, darkest = total + count, darkest or count
        for value in range(size):
            running += counts[image, value]
            rise = (running - darkest) * (white - black) / (total - darkest)
            out[image, value] = np.rint(min(max(black + rise, 0), size - 1)) if total > darkest else value


def equalizing_tables(counts: NDArray, black: float, white: float, dtype: DType) -> NDArray:
    _spread(frozen(counts), black, white, out := np.empty(counts.shape, dtype))
    return out


@kernel
def _stretch_run(values: NDArray, line: NDArray, out: NDArray, start: int, stop: int) -> None:
    low, high, black, rise = line[0], line[1], line[2], line[3]
    for i in range(np.uint64(start), np.uint64(stop)):
        value = values[i]
        level = black + rise * min(max((value - low) / (high - low), np.float32(0)), np.float32(1))
        out[i] = level if abs(value) < np.inf else value


def stretch_values(values: NDArray, ends: NDArray, black: float, white: float) -> NDArray:
    if ends.ndim > 1 or values.size < _MIN_SIZE:
        return NotImplemented
    line = np.array([*(ends[:2] if ends[1] > ends[0] else ends[2:]), black, white - black], values.dtype)
    if not line[1] > line[0]:
        return NotImplemented
    out = np.empty(values.shape, values.dtype)
    run_bands(_stretch_run, out.size, flat(values), line, out.ravel(), cost=1)
    return out


@kernel
def _walk_ranks(ranks: NDArray, values: NDArray, running: NDArray, out: NDArray) -> None:
    """Each of the op's four searches goes on from where it last ended."""
    upper = lower = first = stop = 0
    for i in range(len(ranks)):
        while running[upper + 1] < min(max(ranks[i], 1.0), running[-1]):
            upper += 1
        while values[first] < values[upper]:
            first += 1
        while stop < len(values) and values[stop] <= values[upper]:
            stop += 1
        below = running[first]
        while running[lower + 1] < max(below, 1.0):
            lower += 1
        out[i] = values[lower] + (values[upper] - values[lower]) * (ranks[i] - below) / (
            running[stop] - below
        )


def values_at_ranks(ranks: NDArray, values: NDArray, running: NDArray) -> NDArray:
    if not running[-1] or not np.isfinite(ranks[-1]):
        return NotImplemented
    _walk_ranks(flat(ranks), flat(values), flat(running), out := np.empty(len(ranks)))
    return out


@helper
def _bucket(value: float, low: float, scale: float, count: int) -> np.uint64:
    place = (value - low) * scale
    return np.uint64(min(place, count - 1) if place > 0 else 0)


@kernel
def _index_table(table: NDArray, low: float, scale: float, starts: NDArray) -> None:
    for entry in table:
        starts[_bucket(entry, low, scale, len(starts) - 1) + np.uint64(1)] += 1
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]


@kernel
def _search_buckets(
    table: NDArray,
    low: float,
    scale: float,
    starts: NDArray,
    values: NDArray,
    right: bool,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        value = values[i]
        bucket = _bucket(value, low, scale, len(starts) - 1)
        first, end = np.int64(starts[bucket]), np.int64(starts[bucket + np.uint64(1)])
        while first < end:
            middle = (first + end) >> 1
            entry = table[np.uint64(middle)]
            before = entry <= value if right else entry < value
            first, end = (middle + 1, end) if before else (first, middle)
        out[i] = first if value == value else len(table)


def search_table(table: NDArray, values: NDArray, side: str) -> NDArray:
    """Even buckets over the table's range leave a step or two of each binary search."""
    scale = len(table) / float(table[-1] - table[0]) if len(table) > 1 and table[-1] > table[0] else 0.0
    if not 0 < scale < np.inf or not len(table) / 4 < values.size < 2**31 or values.size < _MIN_SIZE:
        return NotImplemented
    index = flat(table), float(table[0]), scale, np.zeros(len(table) + 1, np.int64)
    _index_table(*index)
    out = np.empty(values.shape, np.int64)
    run_bands(_search_buckets, out.size, *index, flat(values), side == "right", out.reshape(-1), cost=8)
    return out


@kernel
def _look_up(pixels: NDArray, tables: NDArray, out: NDArray, start: int, stop: int) -> None:
    size = len(pixels) // len(tables)
    for image in range(start // size, (stop - 1) // size + 1):
        table = tables[image]
        for i in range(np.uint64(max(start, image * size)), np.uint64(min(stop, (image + 1) * size))):
            out[i] = table[pixels[i]]


@kernel
def _shuffle_runs(pixels: NDArray, tables: NDArray, out: NDArray, start: int, stop: int) -> None:
    """Runs of 64 bytes, of which an image's last overlaps the one before."""
    size = len(pixels) // len(tables)
    runs = (size + 63) // 64
    for image in range(start // runs, (stop - 1) // runs + 1):
        table = tables[image]
        a, b = simd.load(table, 0, 64), simd.load(table, 64, 64)
        c, d = simd.load(table, 128, 64), simd.load(table, 192, 64)
        for run in range(max(start - image * runs, 0), min(stop - image * runs, runs)):
            at = image * size + min(64 * run, size - 64)
            values = simd.load(pixels, at, 64)
            low = simd.where(values < 64, shuffle(a, values), shuffle(b, values))
            high = simd.where(values < 192, shuffle(c, values), shuffle(d, values))
            simd.store(out, at, simd.where(values < 128, low, high))


def look_up(pixels: NDArray, tables: NDArray) -> NDArray:
    values, out = flat(pixels), np.empty(pixels.shape, tables.dtype)
    target, size = out.reshape(-1), values.size // len(tables)
    in_bytes = values.dtype == tables.dtype == np.uint8
    if in_bytes and _SHUFFLES_BYTES and size >= 64:
        run_bands(_shuffle_runs, len(tables) * -(-size // 64), values, frozen(tables), target, cost=8)
        return out
    if in_bytes and size >= 2**18 and size % 2 == 0:  # two bytes at a time halve the look-ups
        wide = tables.astype(np.uint16)
        tables = (wide[:, :, None] << 8 | wide[:, None, :]).reshape(len(wide), -1)
        values, target = flat(values.view(np.uint16)), target.view(np.uint16)
    run_bands(_look_up, target.size, values, frozen(tables), target, cost=1)
    return out
