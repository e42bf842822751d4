"""What circles and general shapes share: edge points that vote by offsets, and then confirm a candidate."""

import math
from collections.abc import Callable
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, is_host, namespace, to_numpy
from xpcv.backend.constants import table
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp, is_float
from xpcv.backend.primitives import chunks, gather, scatter, sum_by_index, true_positions
from xpcv.edges._canny import canny_of_blurred
from xpcv.features._peaks import list_peaks, rank_peaks, refine_peaks
from xpcv.filters._separable import blur_known, blur_planes, filter_planes, sobel_pair
from xpcv.transform._sampling import sample_planes

MIN_COSINE = 0.966  # an edge supports an outline if their directions are within 15°
MIN_EDGE_POINTS = 8
BESIDE = 0.75  # votes that miss by a cell still count
_FEW_ROWS = 128  # which are quicker to compare all with all than to sort


class EdgePoints(NamedTuple):
    """The edge points of a batch, in the order of their pixels."""

    xy: Array  # (N, 2), sub-pixel
    normals: Array  # (N, 2), of unit length and toward the brighter side
    rows: Array  # (B, H, W) int32: each pixel's point, or −1
    images: Array  # (N,) int32

    def totals(self) -> list[int]:
        """How many each image has. A batch waits for the device."""
        if (count := self.rows.shape[0]) == 1:
            return [self.xy.shape[0]]
        xp, ends = namespace(self.xy), table(tuple(range(count + 1)), "int32", self.xy)
        bounds = to_numpy(xp.searchsorted(self.images, ends))
        return (bounds[1:] - bounds[:-1]).tolist()


@op("offset_voting")
def refine_edges(blurred: Array, pixels: Array) -> tuple[Array, Array]:
    """The `xy` and `normals` of flat `pixels` in (B, H, W) float32 planes, by their Sobel gradient."""
    xp, (_, height, width) = namespace(blurred, pixels), blurred.shape
    line = pixels // width
    xy = xp.astype(xp.stack([pixels % width, line % height], axis=1), xp.float64)
    x, y = sobel_pair(blurred)
    gradients = xp.astype(
        xp.stack([xp.take(xp.reshape(each, (-1,)), pixels) for each in (x, y)], axis=1), xp.float64
    )
    normals = gradients / xp.hypot(gradients[:, :1], gradients[:, 1:])
    normals = xp.where(xp.isfinite(normals), normals, 0.0)
    step = normals / xp.maximum(xp.max(xp.abs(normals), axis=1, keepdims=True), 0.5)
    # The planes are sampled as one tall plane, in which no position leaves its own.
    near = xp.stack([xy - step, xy, xy + step])
    near[..., 1] = clamp(near[..., 1], 0.0, height - 1.0) + (xp.astype(line, xp.float64) - xy[:, 1])
    heights = sample_planes(xp.reshape(xp.hypot(x, y), (1, -1, width)), near[None, ...])
    behind, here, ahead = xp.unstack(xp.astype(heights[0, ...], xp.float64))
    shift = (ahead - behind) / (4 * here - 2 * (ahead + behind))
    shift = xp.where(xp.isfinite(shift), clamp(shift, -0.5, 0.5), 0.0)
    return xy + shift[:, None] * step, normals


@op("offset_voting")
def edge_pixels(edges: Array) -> Array:
    """The flat indices of the true pixels."""
    return true_positions(edges)


def edge_points(planes: Array, sigma: float) -> EdgePoints:
    """Canny's edges in (B, H, W) planes, each moved along its normal to the gradient's peak."""
    xp, (count, height, width) = namespace(planes), planes.shape
    complete = not is_float(planes.dtype) or (is_host(planes) and bool(xp.all(xp.isfinite(planes))))
    blurred = (blur_planes if complete else blur_known)(planes, sigma)
    pixels = edge_pixels(canny_of_blurred(blurred, planes, sigma))
    rows = xp.full(count * height * width, -1, dtype=xp.int32, device=device(planes))
    scatter(rows, pixels, xp.arange(pixels.shape[0], dtype=xp.int32, device=device(planes)), "set")
    if pixels.shape[0] == 0:
        xy = normals = xp.zeros((0, 2), dtype=xp.float64, device=device(planes))
    else:
        xy, normals = refine_edges(blurred, pixels)
    return EdgePoints(
        xy, normals, xp.reshape(rows, planes.shape), xp.astype(pixels // (height * width), xp.int32)
    )


@op("offset_voting")
def vote_by_offsets(
    xy: Array,
    images: Array,
    rotations: Array,
    kinds: Array,
    offsets: Array,
    shape: tuple[int, ...],
    cell: float,
) -> Array:
    """(B, H, W) int32 counts, per `cell`, of votes at xy + rotation · offset, multiplied as complex numbers.

    Each of N float64 points takes the row `kinds` of the (M, K, 2) `offsets`, which may end in NaN.
    Their `images` ascend.
    """
    xp, (_, height, width), size = namespace(xy), shape, math.prod(shape)
    votes = xp.zeros(size + 1, dtype=xp.int64, device=device(xy))
    for part in chunks(xy.shape[0], offsets.shape[1], max(2**20, size)):
        a, b = xp.unstack(gather(offsets, kinds[part]), axis=2)
        x = xp.floor((xy[part, :1] + (rotations[part, :1] * a - rotations[part, 1:] * b)) * (1 / cell) + 0.5)
        y = xp.floor((xy[part, 1:] + (rotations[part, 1:] * a + rotations[part, :1] * b)) * (1 / cell) + 0.5)
        cells = (xp.astype(images[part, None], xp.float64) * height + y) * width + x
        cells = xp.where((x >= 0) & (x < width) & (y >= 0) & (y < height), cells, float(size))
        votes += sum_by_index(xp.reshape(xp.astype(cells, xp.int64), (-1,)), size + 1)
    return xp.reshape(xp.astype(votes[:-1], xp.int32), shape)


def vote_for_centers(
    edges: EdgePoints,
    rotations: Array,
    kinds: Array,
    offsets: Array,
    cell: float,
    min_votes: float,
    count: int,
    beside: float = BESIDE,
) -> Array:
    """(B, up to `count`, 2): the (x, y) where `min_votes` gather around a `cell`, then NaN. No host sync."""
    images, height, width = edges.rows.shape
    shape = images, int(height / cell) + 2, int(width / cell) + 2
    return find_centers(
        edges.xy, edges.images, rotations, kinds, offsets, shape, cell, beside, min_votes, count
    )


@op("offset_voting")
def find_centers(
    xy: Array,
    images: Array,
    rotations: Array,
    kinds: Array,
    offsets: Array,
    shape: tuple[int, ...],
    cell: float,
    beside: float,
    min_votes: float,
    count: int,
) -> Array:
    """The peaks of `vote_by_offsets`, in which a vote counts `beside` as much one cell away along an axis."""
    xp, taps = namespace(xy), (beside, 1.0, beside)
    votes = vote_by_offsets(xy, images, rotations, kinds, offsets, shape, cell)
    gathered = filter_planes(xp.astype(votes, xp.float32), taps, taps)
    listed = list_peaks(gathered, table((min_votes,) * shape[0], "float32", votes), 1, 0, None)
    peaks, _ = rank_peaks(gathered, *listed, count)
    return xp.where(peaks[..., None] < 0, xp.nan, cell * refine_peaks(gathered, peaks))


def flat_centers(centers: Array) -> tuple[Array, Array]:
    """(B, K, 2) centres as rows, and the image of each."""
    xp, (count, slots, _) = namespace(centers), centers.shape
    return xp.reshape(centers, (count * slots, 2)), xp.arange(count * slots, device=device(centers)) // max(
        slots, 1
    )


def supporting_edges(
    edges: EdgePoints, images: Array, points: Array, normals: Array, tolerance: float, min_cosine: float
) -> tuple[Array, Array]:
    """For (N, M, 2) points of outlines in N `images`: the nearest edge point along their normals.

    It comes with the cosine between the normals, which is 0 where there is none within `tolerance`,
    or it runs another way.
    """
    xp, (_, height, width) = namespace(points), edges.rows.shape
    steep = xp.abs(normals[..., 1:]) > xp.abs(normals[..., :1]) + 1e-9
    t, v, along, across = (
        xp.where(steep, pair[..., 1 - i, None], pair[..., i, None])
        for pair in (points, normals)
        for i in (0, 1)
    )
    # Both pixels that the normal passes between in each row or column, since a diagonal edge has holes.
    half = int(tolerance + 1)
    slots = xp.arange(4 * half + 2, dtype=xp.float64, device=device(points))
    steps = xp.floor(t + 0.5) + (slots // 2 - half)
    sides = xp.floor(v + (steps - t) * (across / along)) + slots % 2
    x, y = xp.where(steep, sides, steps), xp.where(steep, steps, sides)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    pixels = xp.astype(xp.where(inside, y * width + x, 0.0), xp.int64) + images[:, None, None] * (
        height * width
    )
    rows = gather(xp.reshape(edges.rows, (-1,)), pixels)
    offsets = gather(edges.xy, xp.maximum(rows, 0)) - points[..., None, :]
    squares = xp.where(inside & (rows >= 0), offsets[..., 0] ** 2 + offsets[..., 1] ** 2, 1e30)
    best = xp.argmin(squares, axis=-1, keepdims=True)
    row = xp.maximum(xp.take_along_axis(rows, best, axis=-1)[..., 0], 0)
    cosine = xp.sum(gather(edges.normals, row) * normals, axis=-1)
    supports = (xp.min(squares, axis=-1) < tolerance**2) & (xp.abs(cosine) > min_cosine)
    return gather(edges.xy, row), xp.where(supports, cosine, 0.0)


def suppress_overlaps(
    rows: Array,
    votes: Array,
    clash: Callable[[Array, Array], Array],
    x: Array,
    radius: float,
) -> Array:
    """The numbers of (M, D) rows, most votes first, but for those that `clash(row, an earlier one)`.

    Rows whose `x` differs by more than `radius` must not clash, and are not compared.
    """
    xp, total = namespace(rows), rows.shape[0]
    order = xp.argsort(-votes)
    if total <= _FEW_ROWS:
        rows, rank = gather(rows, order), xp.arange(total, device=device(rows))
        return order[~xp.any(clash(rows[:, None, :], rows) & (rank < rank[:, None]), axis=1)]
    by_x = xp.argsort(x)
    rows, rank, x = (gather(each, by_x) for each in (rows, xp.argsort(order), x))
    firsts, ends = (to_numpy(xp.searchsorted(x, x + side * radius)).tolist() for side in (-1, 1))
    beaten = xp.zeros(total, dtype=xp.bool, device=device(rows))
    widest = max((end - first for first, end in zip(firsts, ends, strict=True)), default=0)
    for part in chunks(total, max(widest, 1024), 2**18):
        near = slice(firsts[part.start], ends[part.stop - 1])
        beaten[part] = xp.any(
            clash(rows[part, None, :], rows[near, :]) & (rank[near] < rank[part, None]), axis=1
        )
    return xp.take(order, xp.sort(rank[~beaten]))


def apart(a: Array, b: Array) -> Array:
    """The distances between rows that start with x and y."""
    x, y = a[..., 0] - b[..., 0], a[..., 1] - b[..., 1]
    return namespace(a).sqrt(x * x + y * y)  # several times quicker than `hypot`
