"""The kernel that turns depths into points."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.threads import run_bands


@kernel
def _lift_rows(
    depth: NDArray[np.floating], m: Floats, starts: NDArray[np.int64], out: Floats, start: int, stop: int
) -> None:
    """Without `out`, `starts` gets the count of each row. `m` has the matrix's columns, of four lanes."""
    across, center = simd.load(m, 0, 4), simd.load(m, 12, 4)
    for row in range(start, stop):
        line = depth[row]
        if len(out) == 0:
            count = 0
            for column in range(len(line)):
                count += (line[column] > 0) & (line[column] < np.inf)
            starts[row + 1] = count
            continue
        at, last = 3 * starts[row], 3 * starts[row + 1] - 3
        ray = simd.load(m, 4, 4) * row + simd.load(m, 8, 4)
        for column in range(len(line)):
            if 0 < line[column] < np.inf:
                point = (across * column + ray) * line[column] + center
                if at < last:  # the next point covers the fourth lane
                    simd.store(out, at, point)
                else:
                    out[at], out[at + 1], out[at + 2] = point[0], point[1], point[2]
                at += 3


def lift_depths(depth: NDArray[np.floating], matrix: Floats) -> Floats:
    (height, width), columns = depth.shape, np.zeros((4, 4))
    columns[:, :3] = matrix.T
    given, starts = (frozen(depth), columns.ravel()), np.zeros(height + 1, np.int64)
    run_bands(_lift_rows, height, *given, starts, np.empty(0), cost=width / 8)
    starts = starts.cumsum()
    out = np.empty((starts[-1], 3))
    if len(out):
        run_bands(_lift_rows, height, *given, starts, out.ravel(), cost=2 * width)
    return out
