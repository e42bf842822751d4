"""Circles, by letting each edge point vote along its normal (Kimme, Ballard and Sklansky 1975)."""

import dataclasses
import math
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.checks import integer, number, pair
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather
from xpcv.backend.records import Rows
from xpcv.color._gray import gray_planes
from xpcv.filters._taps import checked_sigma
from xpcv.geometry._matrices import identity, invert
from xpcv.hough._offset_voting import Witnesses, apart, edge_points, elect_centers, unrivalled

# A normal that is 3° off misses the centre by this share of the radius, so bins grow with the radius.
_CELL_PER_RADIUS = 0.05


@dataclasses.dataclass(frozen=True, eq=False)
class Circles(Rows):
    """(N, 2) `centers` and (N,) `radii`. `votes` is the length of rim found, and `coverage` its share."""

    centers: Array
    radii: Array
    votes: Array
    coverage: Array


def _fit_rims(witnesses: Witnesses, centers: Array, radius: float, cell: float, sigma: float) -> Array:
    """Rows of (x, y, radius, coverage): each candidate, fitted to the edge points along it."""
    xp, spokes = namespace(centers), min(128, max(16, round(2 * math.pi * radius)))
    angle = xp.arange(spokes, dtype=xp.float64, device=device(centers)) * (2 * math.pi / spokes)
    outward = xp.stack([xp.cos(angle), xp.sin(angle)], axis=1)
    slopes = xp.concat([outward, xp.ones_like(outward[:, :1])], axis=1)
    rims, slack = xp.concat([centers, xp.full_like(centers[:, :1], radius)], axis=1), 0.8 + 0.012 * radius

    def look(shift: float, reach: float) -> tuple[Array, Array]:
        found, cosine = witnesses.along(
            rims[:, None, :2] + (rims[:, None, 2:] + shift) * outward, outward, reach
        )
        offsets = found - rims[:, None, :2]
        return xp.hypot(offsets[..., 0], offsets[..., 1]) - rims[:, 2:], cosine

    for reach in (2 * cell + 1, cell + 1, slack + 0.5, slack + 0.5, slack + 0.3):
        misses, cosine = look(0, reach)
        weighted = (xp.where(cosine != 0, (1 - (misses / reach) ** 2) ** 2, 0.0)[..., None] * slopes).mT
        rims = (
            rims
            + (invert(weighted @ slopes + 1e-3 * identity(3, rims)) @ (weighted @ misses[..., None]))[..., 0]
        )
    # Clutter touches a rim here and there; a true rim runs on, with its bright side the same.
    side = xp.where(xp.abs(misses) < slack, cosine, 0.0)
    runs = (side * xp.roll(side, 1, axis=1) > 0) & (side * xp.roll(side, -1, axis=1) > 0)
    found = xp.count_nonzero(runs | xp.roll(runs, 1, axis=1) | xp.roll(runs, -1, axis=1), axis=1)
    # A thin drawn ring has two edges that face opposite ways, and lies midway between them.
    middle = rims[:, 2]
    for gap in (-2 * sigma - 0.5, 2 * sigma + 0.5):
        beside, facing = look(gap, 1.5)
        twins = xp.astype(facing * cosine < 0, xp.float64)
        paired = xp.sum(twins, axis=1) > 0.6 * xp.astype(found, xp.float64)
        middle = xp.where(
            paired, rims[:, 2] + xp.sum(twins * beside, axis=1) / xp.sum(twins, axis=1) / 2, middle
        )
    return xp.stack([rims[:, 0], rims[:, 1], middle, xp.astype(found, xp.float64) / spokes], axis=1)


def _share_a_rim(weak: Array, strong: Array) -> Array:
    """Whether circles are nearly the same, or of like size and touching from within."""
    xp, offset = namespace(weak), apart(weak, strong)
    gap, radius = xp.abs(weak[..., 2] - strong[..., 2]), strong[..., 2]
    return (xp.hypot(offset, gap) < 2 + 0.15 * radius) | ((xp.abs(offset - gap) < 2) & (gap < 0.35 * radius))


def _find_circles(
    plane: Array, low: float, high: float, count: int | None, least: float | None, sigma: float
) -> Circles:
    xp, edges = namespace(plane), edge_points(plane, sigma)
    found, radius = [xp.zeros((0, 4), dtype=xp.float64, device=device(plane))], low
    witnesses = Witnesses(edges) if edges.xy.shape[0] >= 8 else None
    kinds = xp.zeros(edges.xy.shape[0], dtype=xp.int32, device=device(plane))
    while witnesses and radius <= min(
        high + 0.6 * (cell := max(1.0, _CELL_PER_RADIUS * radius)), math.hypot(*plane.shape)
    ):
        # A small circle is more easily made by chance.
        needed = min(0.4 + 1.5 / radius, 0.85) if least is None else least
        offsets = like([[(radius, 0.0), (-radius, 0.0)]], edges.xy)
        centers, _ = elect_centers(*edges, kinds, offsets, plane.shape[1:], cell, 2.5 * needed * radius, None)
        for part in chunks(centers.shape[0], 1, 2048):
            rims = _fit_rims(witnesses, centers[part, :], radius, cell, sigma)
            found.append(rims[(rims[:, 3] >= needed) & (rims[:, 2] > low - 0.5) & (rims[:, 2] < high + 0.5)])
        radius += cell
    rims = xp.concat(found)
    length = 2 * math.pi * rims[:, 2] * rims[:, 3]
    rows = unrivalled(rims, xp.round(length), count, _share_a_rim, rims[:, 0], 3 + 0.35 * high)
    rims, votes = gather(rims, rows), xp.astype(xp.round(xp.take(length, rows)), xp.int64)
    return Circles(rims[:, :2], rims[:, 2], votes, rims[:, 3])


@public
def circles(
    image: Any,
    radii: Any,
    *,
    count: int | None = None,
    min_coverage: float | None = None,
    sigma: float = 1.5,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Any:
    """Discs and rings as `Circles`, most votes first, with sub-pixel centres and radii.

    Parameters
    ----------
    radii
        (smallest, largest), in pixels.
    min_coverage
        The share of a rim that must show as an edge. By default about half, and more of a small one.
    sigma
        The blur before finding edges.

    >>> import numpy
    >>> y, x = numpy.mgrid[:60, :60]
    >>> found = circles(numpy.hypot(x - 30.5, y - 25) < 15, (5, 25))
    >>> found.centers.round(1).tolist(), found.radii.round().tolist()
    ([[30.5, 25.0]], [15.0])
    """
    planes, layout, _ = gray_planes(image, channel_axis, mask, centered=True)
    low = number(pair(radii, "radii")[0], "the smallest radius", least=0)
    high = number(pair(radii, "radii")[1], "the largest radius", least=max(low, 2))
    count = None if count is None else integer(count, "count")
    least = None if min_coverage is None else number(min_coverage, "min_coverage", least=0.1, most=1)
    how = max(low, 2), high, count, least, checked_sigma(sigma)
    return layout.ragged([_find_circles(planes[i : i + 1, ...], *how) for i in range(planes.shape[0])])
