"""What circles and general shapes share: edge points that vote by offsets, and then confirm a candidate."""

from collections.abc import Callable
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.primitives import chunks, gather, sum_by_index, true_positions
from xpcv.edges import canny
from xpcv.features._peaks import find_peaks, refine_peaks
from xpcv.filters._separable import blur_known, filter_planes, sobel_pair
from xpcv.fit._clouds import Cloud
from xpcv.geometry._matrices import identity
from xpcv.transform._sampling import sample_planes

# An edge confirms an outline if their directions are within about 15°.
_ALIGNED = 0.966


class EdgePoints(NamedTuple):
    """(N, 2) sub-pixel positions, and unit normals that point to the brighter side."""

    xy: Array
    normals: Array


def edge_points(plane: Array, sigma: float) -> EdgePoints:
    """Canny's edges in a (1, H, W) plane, each moved along its normal to the gradient's peak."""
    xp, width = namespace(plane), plane.shape[2]
    known = xp.isfinite(plane)
    pixels = true_positions(canny(plane, sigma=sigma, mask=known, channel_axis=None))
    xy = xp.astype(xp.stack([pixels % width, pixels // width], axis=1), xp.float64)
    if pixels.shape[0] == 0:
        return EdgePoints(xy, xy)
    smooth = blur_known(plane, sigma)
    x, y = sobel_pair(smooth)
    slopes = xp.astype(
        xp.stack([xp.take(xp.reshape(each, (-1,)), pixels) for each in (x, y)], axis=1), xp.float64
    )
    normals = slopes / xp.hypot(slopes[:, :1], slopes[:, 1:])
    normals = xp.where(xp.isfinite(normals), normals, 0.0)
    step = normals / xp.maximum(xp.max(xp.abs(normals), axis=1, keepdims=True), 0.5)
    heights = sample_planes(xp.hypot(x, y), xp.stack([xy - step, xy, xy + step])[None, ...])
    behind, here, ahead = xp.unstack(xp.astype(heights[0, ...], xp.float64))
    shift = (ahead - behind) / (4 * here - 2 * (ahead + behind))
    return EdgePoints(
        xy + xp.where(xp.isfinite(shift), clamp(shift, -0.5, 0.5), 0.0)[:, None] * step, normals
    )


@op("offset_voting")
def vote_by_offsets(xy: Array, turns: Array, kinds: Array, offsets: Array, shape: tuple[int, int]) -> Array:
    """An int32 accumulator of `shape`, with a vote at xy + turn · offset, multiplied as complex numbers.

    Each of N float64 points takes the row `kinds` of the (B, K, 2) `offsets`, which may end in NaN.
    """
    xp, (height, width) = namespace(xy), shape
    votes = xp.zeros(height * width + 1, dtype=xp.int64, device=device(xy))
    for part in chunks(xy.shape[0], offsets.shape[1], max(2**20, height * width)):
        a, b = xp.unstack(gather(offsets, kinds[part]), axis=2)
        x = xp.floor(xy[part, :1] + 0.5 + (turns[part, :1] * a - turns[part, 1:] * b))
        y = xp.floor(xy[part, 1:] + 0.5 + (turns[part, 1:] * a + turns[part, :1] * b))
        cells = xp.where(
            (x >= 0) & (x < width) & (y >= 0) & (y < height), y * width + x, float(height * width)
        )
        votes += sum_by_index(xp.reshape(xp.astype(cells, xp.int64), (-1,)), height * width + 1)
    return xp.reshape(xp.astype(votes[:-1], xp.int32), shape)


def elect_centers(
    xy: Array,
    turns: Array,
    kinds: Array,
    offsets: Array,
    shape: tuple[int, ...],
    cell: float,
    least: float,
    count: int | None,
) -> tuple[Array, Array]:
    """The (M, 2) places where about `least` votes or more gather within a `cell`, and their votes."""
    xp, grid = namespace(xy), (int(shape[0] / cell) + 2, int(shape[1] / cell) + 2)
    votes = vote_by_offsets(xy / cell, turns / cell, kinds, offsets, grid)
    gathered = filter_planes(xp.astype(votes, xp.float32)[None, ...], (0.75, 1.0, 0.75), (0.75, 1.0, 0.75))
    floor = xp.full(1, least, dtype=xp.float32, device=device(xy))
    peaks = find_peaks(gathered, floor, 1, count)
    return cell * refine_peaks(gathered, peaks.pixels)[0, ...], peaks.values[0, ...]


class Witnesses:
    """An image's edge points, to be asked whether they lie along an outline."""

    def __init__(self, edges: EdgePoints) -> None:
        self.cloud, self.normals = Cloud(edges.xy), edges.normals

    def along(self, points: Array, normals: Array, reach: float) -> tuple[Array, Array]:
        """For (..., 2) points of outlines: the nearest edge point, and the cosine between their normals.

        The cosine is 0 where that point is out of `reach` or runs another way.
        """
        xp = namespace(points)
        _, rows, distances = self.cloud.match(xp.reshape(points, (-1, 2)), identity(3, points), reach)
        rows, near = (xp.reshape(each, points.shape[:-1]) for each in (rows, distances < reach))
        products = gather(self.normals, rows) * normals
        cosine = products[..., 0] + products[..., 1]
        return gather(self.cloud.points, rows), xp.where(near & (xp.abs(cosine) > _ALIGNED), cosine, 0.0)


def unrivalled(
    rows: Array,
    votes: Array,
    count: int | None,
    clash: Callable[[Array, Array], Array],
    x: Array,
    reach: float,
) -> Array:
    """The numbers of (M, D) rows, most votes first, but for those that `clash(row, an earlier one)`.

    Rows whose `x` differs by more than `reach` must not clash, and are not compared.
    """
    xp, total = namespace(rows), rows.shape[0]
    order, by_x = xp.argsort(-votes), xp.argsort(x)
    rows, rank, x = (gather(each, by_x) for each in (rows, xp.argsort(order), x))
    firsts, ends = (to_numpy(xp.searchsorted(x, x + side * reach)).tolist() for side in (-1, 1))
    beaten = xp.zeros(total, dtype=xp.bool, device=device(rows))
    widest = max((end - first for first, end in zip(firsts, ends, strict=True)), default=0)
    for part in chunks(total, max(widest, 1024), 2**18):
        near = slice(firsts[part.start], ends[part.stop - 1])
        beaten[part] = xp.any(
            clash(rows[part, None, :], rows[near, :]) & (rank[near] < rank[part, None]), axis=1
        )
    best = xp.take(order, xp.sort(rank[~beaten]))
    return best if count is None else best[: min(count, best.shape[0])]


def apart(a: Array, b: Array) -> Array:
    """The distances between rows that start with x and y."""
    return namespace(a).hypot(a[..., 0] - b[..., 0], a[..., 1] - b[..., 1])
