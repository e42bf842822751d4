"""Steps that visit the pixels of one image in order of a value."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import helper, kernel


@helper
def _find(parent: NDArray, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


def _neighbor_steps(width: int, connectivity: int) -> np.ndarray:
    """Offsets in an image that has been padded by one pixel, from its unpadded `width`."""
    pitch = width + 2
    corners = [-pitch - 1, -pitch + 1, pitch - 1, pitch + 1] if connectivity == 8 else []
    return np.array([-pitch, -1, 1, pitch, *corners])


@kernel
def _flood(
    levels: NDArray, labels: NDArray, steps: NDArray, heads: NDArray, tails: NDArray, following: NDArray
) -> None:
    """Each level has a queue, linked through `following`. Pixels of level -1 are out of bounds."""
    for pixel in range(len(labels)):
        if labels[pixel]:
            level = levels[pixel]
            if heads[level] < 0:
                heads[level] = pixel
            else:
                following[tails[level]] = pixel
            tails[level] = pixel
    for water in range(len(heads)):
        pixel = heads[water]
        while pixel >= 0:
            for step in steps:
                other = pixel + step
                if labels[other] == 0 and levels[other] >= 0:
                    labels[other], level = labels[pixel], max(water, levels[other])
                    if heads[level] < 0:
                        heads[level] = other
                    else:
                        following[tails[level]] = other
                    tails[level] = other
            pixel = following[pixel]


def _ranks(values: np.ndarray) -> tuple[int, np.ndarray]:
    """A bound, and whole numbers below it that are ordered as `values` are. Short integers need no sort."""
    if values.dtype.kind in "bu" and values.itemsize <= 2:
        return 256**values.itemsize, values
    distinct, ranks = np.unique(values, return_inverse=True)
    return len(distinct), ranks


def flood(height: np.ndarray, markers: np.ndarray, mask: np.ndarray, connectivity: int) -> np.ndarray:
    """Meyer's flooding. Equal heights are taken first come, first served, which halves a plateau."""
    count, ranks = _ranks(height[mask])
    labels = np.ascontiguousarray(np.pad(np.where(mask, markers, 0), 1), np.int32)
    levels = np.full(labels.shape, -1, np.int32)
    levels[1:-1, 1:-1][mask] = ranks
    index = np.int32 if labels.size < 2**31 else np.int64
    queues = (np.full(size, -1, index) for size in (count, count, labels.size))
    _flood(levels.reshape(-1), labels.reshape(-1), _neighbor_steps(mask.shape[1], connectivity), *queues)
    return labels[1:-1, 1:-1]


@kernel
def _drain(
    height: NDArray,
    order: NDArray,
    steps: NDArray,
    ratio: float,
    drop: float,
    parent: NDArray,
    peaks: NDArray,
) -> None:
    """Lower the water. Where two islands meet, the lesser peak stays only if well above the pass."""
    for pixel in order:
        parent[pixel], peaks[pixel] = pixel, True
        for step in steps:
            if parent[pixel + step] >= 0:
                high, low = _find(parent, pixel + step), _find(parent, pixel)
                if height[low] > height[high]:
                    high, low = low, high
                if high != low:
                    parent[low] = high
                    peaks[low] = height[pixel] <= min(ratio * height[low], height[low] - drop)


def prominent_peaks(height: np.ndarray, ratio: float, drop: float) -> np.ndarray:
    """One pixel for each peak above 0 from which every way higher dips to `ratio` of it, and by `drop`."""
    padded = np.pad(height, 1).reshape(-1)
    inside = np.flatnonzero(padded > 0)
    order = inside[np.argsort(-padded[inside], kind="stable")]
    peaks = np.zeros(padded.size, bool)
    _drain(padded, order, _neighbor_steps(height.shape[1], 8), ratio, drop, np.full(padded.size, -1), peaks)
    return peaks.reshape(len(height) + 2, -1)[1:-1, 1:-1]
