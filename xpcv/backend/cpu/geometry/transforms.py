"""The kernel that maps points."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.arrays import to_numpy
from xpcv.backend.cpu.common.jit import kernel


@kernel
def _map_in_place(points: NDArray[np.float64], m: NDArray[np.float64]) -> None:
    if len(m) == 9:
        a, b, c, d, e, f, g, h, i = m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8]
        for row in range(len(points) // 2):
            x, y = points[2 * row], points[2 * row + 1]
            scale = 1 / (g * x + h * y + i)
            points[2 * row], points[2 * row + 1] = (a * x + b * y + c) * scale, (d * x + e * y + f) * scale
        return
    for row in range(len(points) // 3):
        x, y, z = points[3 * row], points[3 * row + 1], points[3 * row + 2]
        scale = 1 / (m[12] * x + m[13] * y + m[14] * z + m[15])
        for axis in range(3):
            at = 4 * axis
            points[3 * row + axis] = (m[at] * x + m[at + 1] * y + m[at + 2] * z + m[at + 3]) * scale


def map_points(points: NDArray[np.float64], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    out = points.copy()  # for a few points, copies are quicker than read-only views
    _map_in_place(out.ravel(), to_numpy(matrix).flatten())
    return out
