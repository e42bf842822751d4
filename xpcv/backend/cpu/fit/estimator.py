"""The kernel that measures how points spread."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import kernel
from xpcv.backend.cpu.common.owning import owned
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.closed_forms import SCRATCH, diagonalize, moments, store
from xpcv.backend.models import FLAT


@kernel
def _variances(points: Floats, rows: NDArray[np.int64], weights: Floats, out: Floats) -> None:
    size, scratch = len(out), np.empty(SCRATCH)
    store(scratch, moments(points[:, -size:], rows, weights, len(rows), FLAT, size)[2], 4, size)
    diagonalize(scratch, size)
    for i in range(size):
        out[i] = scratch[5 * i]


def principal_variances(points: Floats, weights: Floats, size: int) -> Floats:
    out, rows = np.zeros(size), weights.nonzero()[0]
    if len(rows):
        _variances(owned(points), rows, weights.take(rows).astype(np.float64, copy=False), out)
    out.sort()
    return out
