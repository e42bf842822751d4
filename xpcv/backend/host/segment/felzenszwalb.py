"""Merging the pixels of one image along edges in order of weight."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel
from xpcv.backend.host.regions.watershed import _find


@kernel
def _merge(
    edges: NDArray,
    weights: NDArray,
    steps: NDArray,
    scale: float,
    least: int,
    parent: NDArray,
    sizes: NDArray,
    bars: NDArray,
) -> None:
    """A region's bar is its heaviest inner edge plus scale / size. The second pass absorbs small regions."""
    count = len(edges)
    for absorbing in (False, True):
        left = 0
        for i in range(count):
            edge = edges[i]
            a, b = _find(parent, edge >> 2), _find(parent, (edge >> 2) + steps[edge & 3])
            if a == b:
                continue
            if min(sizes[a], sizes[b]) < least if absorbing else weights[i] < min(bars[a], bars[b]):
                if sizes[a] < sizes[b]:
                    a, b = b, a
                parent[b], sizes[a] = a, sizes[a] + sizes[b]
                bars[a] = weights[i] + scale / sizes[a]
            elif min(sizes[a], sizes[b]) < least:
                edges[left] = edge
                left += 1
        count = left
    for pixel in range(len(parent)):
        parent[pixel] = _find(parent, pixel)


def merge_graph(weights: np.ndarray, scale: float, least: int) -> np.ndarray:
    """Each pixel's root, from float32 (H, W, 4) weights to the right, lower left, below and lower right.

    A weight that is not finite is no edge.
    """
    height, width, _ = weights.shape
    edges = np.flatnonzero(np.isfinite(weights)).astype(np.uint64)
    # Floats of one sign sort as their bits do, and plain integers sort many times faster than argsort.
    keys = weights.reshape(-1).view(np.uint32)[edges].astype(np.uint64) << np.uint64(33) | edges
    keys.sort()
    ordered = (keys >> np.uint64(33)).astype(np.uint32).view(np.float32)
    keys &= np.uint64(2**33 - 1)
    parent, steps = np.arange(height * width, dtype=np.int32), np.array([1, width - 1, width, width + 1])
    bars = np.full(parent.size, scale, np.float32)
    _merge(keys.view(np.int64), ordered, steps, scale, least, parent, np.ones_like(parent), bars)
    return parent.reshape(height, width)
