"""The kernel of the intersection kernel."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.threads import run_bands

_TILE = 32  # rows of `b` that stay in cache while those of `a` pass


@kernel(reassociate=True)
def _intersect_rows(a: NDArray, b: NDArray, out: NDArray, start: int, stop: int) -> None:
    for tile in range(0, len(b), _TILE):
        for i in range(start, stop):
            for j in range(tile, min(tile + _TILE, len(b))):
                total = np.float32(0)
                for k in range(a.shape[1]):
                    left, right = a[np.uint64(i), k], b[np.uint64(j), k]
                    total += left if left < right else right
                out[i, j] = total


def intersections(a: NDArray, b: NDArray) -> NDArray:
    out = np.empty((len(a), len(b)), np.float32)
    run_bands(_intersect_rows, len(a), frozen(a), frozen(b), out, cost=b.size / 8)
    return out
