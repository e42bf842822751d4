"""The kernel of the direct linear transform."""

import numpy as np

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.triples import Floats, plus_outer


@kernel
def _fill_products(points: Floats, weights: Floats, out: Floats) -> None:
    """Its 3×3 blocks are the source's products under four weightings."""
    zero = 0.0, 0.0, 0.0
    plain = across = down = both = zero, zero, zero
    for row in range(len(points)):
        p, u, v, w = (points[row, 0], points[row, 1], 1.0), points[row, 2], points[row, 3], weights[row]
        plain, both = plus_outer(plain, p, p, w), plus_outer(both, p, p, w * (u * u + v * v))
        across, down = plus_outer(across, p, p, -w * u), plus_outer(down, p, p, -w * v)
    for i in range(3):
        for j in range(3):
            out[i, j] = out[3 + i, 3 + j] = plain[i][j]
            out[6 + i, j] = out[j, 6 + i] = across[i][j]
            out[6 + i, 3 + j] = out[3 + j, 6 + i] = down[i][j]
            out[6 + i, 6 + j] = both[i][j]


def dlt_products(points: Floats, weights: Floats) -> Floats:
    if len(weights) > 1:
        return NotImplemented
    out = np.zeros((1, 9, 9))
    _fill_products(frozen(points[0]), frozen(weights[0]), out[0])
    return out
