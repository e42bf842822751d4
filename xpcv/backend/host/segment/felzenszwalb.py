"""Merging the pixels of one image along edges in order of weight."""

import sys

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel, prefetch
from xpcv.backend.host.regions.watershed import _find

_EDGE_BITS = 32
_INFINITY = 0x7F800000  # the bits of a float32
_AHEAD = 24  # edges come in no order that the processor could foresee


@kernel
def _list_edges(bits: NDArray, keys: NDArray) -> int:
    """Floats of one sign sort as their bits do, and plain integers sort many times faster than argsort."""
    count = 0
    for edge in range(len(bits)):
        keys[count] = np.int64(bits[edge]) << _EDGE_BITS | edge
        count += int(bits[edge] < _INFINITY)
    return count


@kernel
def _merge(
    keys: NDArray,
    weights: NDArray,
    steps: NDArray,
    scale: float,
    least: int,
    parent: NDArray,
    sizes: NDArray,
    bars: NDArray,
) -> None:
    """A region's bar is its heaviest inner edge plus scale / size. The second pass absorbs small regions."""
    count, mask = len(keys), (1 << _EDGE_BITS) - 1
    for absorbing in (False, True):
        left = 0
        for i in range(count):
            far, near = keys[min(i + _AHEAD, count - 1)] & mask, keys[min(i + _AHEAD // 2, count - 1)] & mask
            for end in range(2):
                prefetch(parent, (far >> 2) + end * steps[far & 3])
                above = parent[np.uint64((near >> 2) + end * steps[near & 3])]
                prefetch(parent, above)
                prefetch(sizes, 2 * above)
            edge = keys[i] & mask
            a, b = _find(parent, edge >> 2), _find(parent, (edge >> 2) + steps[edge & 3])
            if a == b:
                continue
            if min(sizes[a, 0], sizes[b, 0]) < least if absorbing else weights[i] < min(bars[a], bars[b]):
                if sizes[a, 0] < sizes[b, 0]:
                    a, b = b, a
                parent[b], sizes[a, 0] = a, sizes[a, 0] + sizes[b, 0]
                bars[a] = weights[i] + scale / sizes[a, 0]
            elif min(sizes[a, 0], sizes[b, 0]) < least:
                keys[left] = edge
                left += 1
        count = left
    for pixel in range(len(parent)):
        parent[pixel] = _find(parent, pixel)


def merge_graph(weights: np.ndarray, scale: float, least: int) -> np.ndarray:
    """Each pixel's root, from float32 (H, W, 4) weights to the right, lower left, below and lower right.

    A weight that is not finite is no edge.
    """
    height, width, _ = weights.shape
    if weights.size > 1 << _EDGE_BITS:
        raise ValueError(f"image must have at most 2**30 pixels, got {height}×{width}")
    keys = np.empty(weights.size, np.int64)
    keys = keys[: _list_edges(np.ascontiguousarray(weights).reshape(-1).view(np.uint32), keys)]
    keys.sort()
    ordered = keys.view(np.float32)[sys.byteorder == "little" :: 2]
    parent, steps = np.arange(height * width, dtype=np.int32), np.array([1, width - 1, width, width + 1])
    sizes = np.ones((parent.size, 2), np.int32)  # with each region's bar beside its size, in one cache line
    bars = sizes.view(np.float32)[:, 1]
    bars[...] = scale
    _merge(keys, ordered, steps, scale, least, parent, sizes, bars)
    return parent.reshape(height, width)
