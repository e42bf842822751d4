"""The kernel that measures how points spread."""

import numpy as np

from xpcv.backend.cpu.common.jit import kernel, owned
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.closed_forms import SCRATCH, diagonalize, moments, store, weighted_rows
from xpcv.backend.models import FLAT


@kernel
def _variances(points: Floats, weights: Floats, out: Floats) -> None:
    size, scratch, (rows, kept) = len(out), np.empty(SCRATCH), weighted_rows(weights)
    if len(rows):
        store(scratch, moments(points[:, -size:], rows, kept, len(rows), FLAT, size)[2], 4, size)
        diagonalize(scratch, size)
        for i in range(size):
            out[i] = scratch[5 * i]


def principal_variances(points: Floats, weights: Floats, size: int) -> Floats:
    out = np.zeros(size)
    _variances(owned(points), owned(np.asarray(weights, np.float64)), out)
    out.sort()
    return out
