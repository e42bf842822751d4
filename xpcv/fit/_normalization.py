"""Centring and scaling points, so that solvers are well conditioned (Hartley 1997)."""

import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import constant

# Normalised points are about this wide.
EXTENT = 2.0
# Their width is judged from a sample without its tails, so that a wild point does not shrink the others.
_SAMPLE, _TAIL = 64, 0.1


class Normalization(NamedTuple):
    """Points are normalised by subtracting `center` and dividing by `unit`."""

    center: list[float]
    unit: float

    def matrix(self, *, inverse: bool = False) -> list[list[float]]:
        size, scale = len(self.center), self.unit if inverse else 1 / self.unit
        shift = self.center if inverse else [-value * scale for value in self.center]
        rows = [[scale * (i == j) for j in range(size)] + [shift[i]] for i in range(size)]
        return [*rows, [0.0] * size + [1.0]]


@op("normalization")
def normalize_points(
    first: Array, second: Array | None, shared_unit: bool, stride: int, tail: float, extent: float
) -> tuple[Array, Array]:
    """One or two (N, D) arrays, normalised and side by side, and each column's centre and unit as (2, W).

    Quantiles are those of every `stride`-th row, 64 at most. Data that are not finite give a unit of NaN.
    """
    xp, sides = namespace(first), 1 if second is None else 2
    points = first if second is None else xp.concat([first, second], axis=1)
    ordered = xp.sort(points[::stride, :], axis=0, stable=False)
    skipped, center = int(tail * ordered.shape[0]), ordered[ordered.shape[0] // 2, :]
    spread = (ordered[-1 - skipped, :] - ordered[skipped, :]) / (1 - 2 * tail)
    typical = xp.max(xp.reshape(spread, (sides, -1)), axis=1)
    farthest = xp.max(xp.reshape(xp.max(xp.abs(points - center), axis=0), (sides, -1)), axis=1)
    widths = xp.where(typical > 0, typical, xp.where(farthest > 0, farthest, extent)) + 0 * farthest
    widths = xp.max(widths, keepdims=True) if shared_unit else widths
    units = xp.reshape(xp.broadcast_to(widths[:, None] / extent, (sides, first.shape[1])), (-1,))
    center, units = constant(center), constant(units)  # no fit depends on them
    return (points - center) / units, xp.stack([center, units])


def normalize(
    first: Array, second: Array | None = None, *, shared_unit: bool = False
) -> tuple[Array, list[Normalization]]:
    """One or two (N, D) arrays, normalised and side by side, and how each was. One sync."""
    (count, size), sides = first.shape, 1 if second is None else 2
    if count == 0:
        return namespace(first).reshape(first, (0, sides * size)), [Normalization([0.0] * size, 1.0)] * sides
    points, columns = normalize_points(first, second, shared_unit, count // _SAMPLE + 1, _TAIL, EXTENT)
    centers, units = to_numpy(columns).tolist()
    if not math.isfinite(sum(units)):
        raise ValueError("points must be finite, but hold NaN or infinity")
    if second is None:
        return points, [Normalization(centers, units[0])]
    return points, [Normalization(centers[:size], units[0]), Normalization(centers[size:], units[-1])]
