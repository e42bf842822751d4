"""The kernel of bundle adjustment's Schur complement, which visits only the cameras that share a point."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.common.triples import Floats, cross


@kernel
def _eliminate(
    rows: Floats,
    columns: NDArray[np.int64],
    views: NDArray[np.int64],
    bounds: NDArray[np.int64],
    damping: float,
    half: Floats,
    inverses: Floats,
) -> None:
    """The complement is `half` plus its transpose, so that each pair of observations is visited once."""
    width, size, longest = columns.shape[1], len(half), np.max(bounds[1:] - bounds[:-1])
    coupling, block, pull = np.empty((longest, 3, width)), np.empty((3, 3)), np.empty(3)
    for point in range(len(inverses)):
        start, stop, inverse = bounds[point], bounds[point + 1], inverses[point]
        block[:], pull[:] = 0.0, 0.0
        for at in range(start, stop):
            for i in range(3):
                x, y = rows[0, width + i, at], rows[1, width + i, at]
                pull[i] += x * rows[0, width + 3, at] + y * rows[1, width + 3, at]
                for j in range(3):
                    block[i, j] += x * rows[0, width + j, at] + y * rows[1, width + j, at]
                for j in range(width):
                    coupling[at - start, i, j] = x * rows[0, j, at] + y * rows[1, j, at]
        for i in range(3):
            block[i, i] += damping * block[i, i] + 1e-30
        for i in range(3):
            p, q = block[i - 2], block[i - 1]
            inverse[i, 0], inverse[i, 1], inverse[i, 2] = cross((p[0], p[1], p[2]), (q[0], q[1], q[2]))
        volume = inverse[0, 0] * block[0, 0] + inverse[0, 1] * block[0, 1] + inverse[0, 2] * block[0, 2]
        inverse *= 1 / volume if volume != 0 else 0.0
        for at in range(start, stop):
            own = at - start
            for i in range(width):
                u, v, w = coupling[own, 0, i], coupling[own, 1, i], coupling[own, 2, i]
                a = inverse[0, 0] * u + inverse[0, 1] * v + inverse[0, 2] * w
                b = inverse[1, 0] * u + inverse[1, 1] * v + inverse[1, 2] * w
                c = inverse[2, 0] * u + inverse[2, 1] * v + inverse[2, 2] * w
                line, x, y = columns[views[at], i], rows[0, i, at], rows[1, i, at]
                half[line, size] += x * rows[0, width + 3, at] + y * rows[1, width + 3, at]
                half[line, size] -= a * pull[0] + b * pull[1] + c * pull[2]
                half[line, line] += 0.5 * damping * (x * x + y * y)
                for j in range(width):
                    half[line, columns[views[at], j]] += 0.5 * (x * rows[0, j, at] + y * rows[1, j, at])
                for other in range(own + 1):
                    share, view = 0.5 if other == own else 1.0, views[start + other]
                    for j in range(width):
                        term = (
                            a * coupling[other, 0, j] + b * coupling[other, 1, j] + c * coupling[other, 2, j]
                        )
                        half[line, columns[view, j]] -= share * term


def eliminate_points(
    rows: Floats,
    columns: NDArray[np.int64],
    views: NDArray[np.int64],
    owners: NDArray[np.int64],
    count: int,
    size: int,
    damping: float,
) -> tuple[Floats, Floats]:
    reduced, inverses = np.zeros((size, size + 1)), np.empty((count, 3, 3))
    bounds = np.searchsorted(owners, np.arange(count + 1))
    _eliminate(frozen(rows), frozen(columns), frozen(views), frozen(bounds), damping, reduced, inverses)
    reduced[:, :size] += reduced[:, :size].T + 1e-30 * np.eye(size)
    return reduced, inverses
