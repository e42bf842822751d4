"""Steps that visit the pixels of one image in order of a value."""

import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import helper, kernel, prefetch
from xpcv.backend.threads import run_bands

_GROUP_PIXELS = 2**16
_AHEAD = 12  # pixels come in no order that the processor could foresee


@helper
def _find(parent: NDArray, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


def _neighbor_steps(padded: tuple[int, ...], corners: bool) -> np.ndarray:
    """The offsets of a pixel's or voxel's neighbours in a padded array: across its faces first."""
    strides = [math.prod(padded[axis + 1 :]) for axis in range(len(padded))]
    moves = sorted(itertools.product((-1, 0, 1), repeat=len(padded)), key=np.count_nonzero)
    return np.array(moves[1 : None if corners else 1 + 2 * len(padded)]) @ strides


@kernel
def _level_starts(ordered: NDArray, order: NDArray, starts: NDArray) -> None:
    """Give each pixel the place in the `order` at which its value begins."""
    start = 0
    for i in range(len(order)):
        prefetch(starts, order[min(i + _AHEAD, len(order) - 1)])
        start = start if ordered[i] == ordered[start] else i
        starts[order[i]] = start


def _ascending(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers that are equal where the sorted values are, and the stable order. There is no NaN."""
    if values.dtype != np.float32:
        order = np.argsort(values, kind="stable")
        return values[order].astype(np.float64 if values.dtype.kind == "f" else np.int64), order
    # A value's bits and its position make one word, and NumPy sorts words far faster than it finds an order.
    bits = (values + np.float32(0)).view(np.int32)
    words = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64)
    words <<= 32
    words |= np.arange(len(values), dtype=np.int32)
    words.sort()
    return words >> 32, np.bitwise_and(words, 0x7FFFFFFF, out=words)


def _queue_starts(values: np.ndarray) -> np.ndarray:
    """For each value, how many are less."""
    if values.dtype.kind in "bu" and values.itemsize <= 2:
        counts = np.bincount(values)
        return (counts.cumsum() - counts).astype(np.int32).take(values)
    starts = np.empty(len(values), np.int32)
    _level_starts(*_ascending(values), starts)
    return starts


@kernel
def _flood(cells: NDArray, seeds: NDArray, steps: NDArray, lengths: NDArray, queues: NDArray) -> None:
    """A dry cell holds the start of its level's queue, a wet one −2 − its seed's index, and others −1.

    The queues lie in order of level. Beyond them is one for the pixels that the water already covers.
    """
    size = len(lengths)
    for index in range(len(seeds)):
        start = cells[seeds[index]]
        queues[start + lengths[start]], cells[seeds[index]] = seeds[index], -2 - index
        lengths[start] += 1
    water = 0
    while water < size:
        at, end, tail = water, water + lengths[water], size
        while at < end:
            for i in range(at, end):
                ahead = queues[np.uint64(min(i + _AHEAD, len(queues) - 1))]
                for step in steps:
                    prefetch(cells, ahead + step)
                pixel = queues[np.uint64(i)]
                own = cells[np.uint64(pixel)]
                for step in steps:
                    other = np.uint64(pixel + step)
                    start = cells[other]
                    cells[other], queues[np.uint64(tail)] = own if start >= 0 else start, other
                    tail += 0 <= start <= water
                    if start > water:
                        queues[np.uint64(start + lengths[np.uint64(start)])] = other
                        lengths[np.uint64(start)] += 1
            at, end = max(end, size), tail
        water += max(lengths[water], 1)


@kernel
def _name_cells(cells: NDArray, names: NDArray) -> None:
    for i in range(len(cells)):
        cells[i] = names[np.uint64(max(-1 - cells[i], 0))]


def _in_groups(
    step: Callable[..., np.ndarray], planes: tuple[np.ndarray, ...], *options: float
) -> np.ndarray:
    """A step on (B, H, W) planes or on volumes. Small planes go as one image, with zeros below each."""
    count, rows, width = len(planes[0]), planes[0].shape[1], planes[0][0, 0].size
    size = max(1, _GROUP_PIXELS // (rows * width)) if count > 1 and planes[0].ndim == 3 else 1

    def run(start: int, stop: int) -> list[np.ndarray]:
        if size == 1:
            return [step(*(each[i] for each in planes), *options)[None] for i in range(start, stop)]
        groups = ([each[i * size : (i + 1) * size] for each in planes] for i in range(start, stop))
        talls = (
            [np.pad(each, ((0, 0), (0, 1), (0, 0))).reshape(-1, width) for each in group] for group in groups
        )
        return [step(*tall, *options).reshape(-1, rows + 1, width)[:, :rows] for tall in talls]

    parts = [
        part for band in run_bands(run, -(-count // size), cost=16 * size * rows * width) for part in band
    ]
    return np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)


def flood(heights: np.ndarray, markers: np.ndarray, mask: np.ndarray, connectivity: int) -> np.ndarray:
    """Meyer's flooding. Equal heights are taken first come, first served, which halves a plateau."""
    return _in_groups(_flood_image, (heights, markers, mask), connectivity)


def _flood_image(height: np.ndarray, markers: np.ndarray, mask: np.ndarray, connectivity: int) -> np.ndarray:
    whole, inner = mask.all(), (slice(1, -1),) * height.ndim
    cells = np.full([side + 2 for side in height.shape], -1, np.int32)
    starts = _queue_starts(height.ravel() if whole else height[mask])
    if whole:
        cells[inner] = starts.reshape(height.shape)
    else:
        cells[inner][mask] = starts
    marked = np.unravel_index(np.flatnonzero((markers != 0) & mask), height.shape)
    queues = np.zeros(2 * len(starts) + 1, np.int32 if cells.size < 2**31 else np.int64)
    seeds = np.ravel_multi_index([each + 1 for each in marked], cells.shape)
    steps = _neighbor_steps(cells.shape, connectivity == 8)
    _flood(cells.reshape(-1), seeds, steps, np.zeros(len(starts), np.int32), queues)
    _name_cells(cells.reshape(-1), np.concatenate([[0], markers[marked]], dtype=np.int32))
    return cells[inner]


@kernel
def _drain(
    height: NDArray,
    order: NDArray,
    steps: NDArray,
    lines: NDArray,
    ratio: float,
    drop: float,
    parent: NDArray,
    peaks: NDArray,
) -> None:
    """Lower the water. Where two islands meet, the lesser peak stays only if well above the pass.

    `lines` are the offsets of the rows that hold a pixel's neighbours.
    """
    for i, pixel in enumerate(order):
        ahead = order[min(i + _AHEAD, len(order) - 1)]
        for line in lines:
            prefetch(parent, ahead + line)
        prefetch(height, ahead)
        parent[pixel], peaks[pixel], own = pixel, True, pixel
        for step in steps:
            above = parent[np.uint64(pixel + step)]
            if above < 0 or above == own:
                continue
            high = parent[np.uint64(pixel + step)] = _find(parent, above)
            if high != own:
                own, low = (own, high) if height[own] > height[high] else (high, own)
                parent[low] = own
                peaks[low] = height[pixel] <= min(ratio * height[low], height[low] - drop)
        parent[pixel] = own


def prominent_peaks(heights: np.ndarray, ratio: float, drop: float) -> np.ndarray:
    """One pixel for each peak above 0 from which every way higher dips to `ratio` of it, and by `drop`."""
    return _in_groups(_image_peaks, (heights,), ratio, drop)


def _image_peaks(height: np.ndarray, ratio: float, drop: float) -> np.ndarray:
    padded, shape = np.pad(height, 1).reshape(-1), tuple(side + 2 for side in height.shape)
    inside = np.flatnonzero(padded > 0)
    order = inside[_ascending(-padded[inside])[1]]
    peaks = np.zeros(padded.size, bool)
    parent = np.full(padded.size, -1, np.int32 if padded.size < 2**31 else np.int64)
    lines = np.append(_neighbor_steps(shape[:-1], True) * shape[-1], 0)
    _drain(padded, order, _neighbor_steps(shape, True), lines, ratio, drop, parent, peaks)
    return peaks.reshape(shape)[(slice(1, -1),) * height.ndim]
