"""What circles and general shapes share: edge points that vote by offsets, and then confirm a candidate."""

from collections.abc import Callable
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, is_host, namespace, to_numpy
from xpcv.backend.constants import table
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp, is_float
from xpcv.backend.primitives import chunks, gather, scatter, sum_by_index, true_positions
from xpcv.edges import canny
from xpcv.features._peaks import list_peaks, rank_peaks, refine_peaks
from xpcv.filters._separable import blur_known, blur_planes, filter_planes, sobel_pair
from xpcv.transform._sampling import sample_planes

MIN_COSINE = 0.966  # an edge supports an outline if their directions are within 15°
MIN_EDGE_POINTS = 8
_BESIDE = 0.75  # votes that miss by a cell still count


class EdgePoints(NamedTuple):
    """(N, 2) sub-pixel positions, unit normals toward the brighter side, and each pixel's int32 row or −1."""

    xy: Array
    normals: Array
    rows: Array


@op("offset_voting")
def refine_edges(blurred: Array, pixels: Array) -> tuple[Array, Array]:
    """The `xy` and `normals` of flat `pixels` in a (1, H, W) float32 plane, by its Sobel gradient."""
    xp, width = namespace(blurred, pixels), blurred.shape[2]
    xy = xp.astype(xp.stack([pixels % width, pixels // width], axis=1), xp.float64)
    x, y = sobel_pair(blurred)
    gradients = xp.astype(
        xp.stack([xp.take(xp.reshape(each, (-1,)), pixels) for each in (x, y)], axis=1), xp.float64
    )
    normals = gradients / xp.hypot(gradients[:, :1], gradients[:, 1:])
    normals = xp.where(xp.isfinite(normals), normals, 0.0)
    step = normals / xp.maximum(xp.max(xp.abs(normals), axis=1, keepdims=True), 0.5)
    heights = sample_planes(xp.hypot(x, y), xp.stack([xy - step, xy, xy + step])[None, ...])
    behind, here, ahead = xp.unstack(xp.astype(heights[0, ...], xp.float64))
    shift = (ahead - behind) / (4 * here - 2 * (ahead + behind))
    shift = xp.where(xp.isfinite(shift), clamp(shift, -0.5, 0.5), 0.0)
    return xy + shift[:, None] * step, normals


def edge_points(plane: Array, sigma: float) -> EdgePoints:
    """Canny's edges in a (1, H, W) plane, each moved along its normal to the gradient's peak."""
    xp, (_, height, width) = namespace(plane), plane.shape
    known = xp.isfinite(plane) if is_float(plane.dtype) else None
    complete = known is None or (is_host(plane) and bool(xp.all(known)))
    pixels = true_positions(canny(plane, sigma=sigma, mask=None if complete else known, channel_axis=None))
    rows = xp.full(height * width, -1, dtype=xp.int32, device=device(plane))
    scatter(rows, pixels, xp.arange(pixels.shape[0], dtype=xp.int32, device=device(plane)), "set")
    if pixels.shape[0] == 0:
        xy = normals = xp.zeros((0, 2), dtype=xp.float64, device=device(plane))
    else:
        xy, normals = refine_edges((blur_planes if complete else blur_known)(plane, sigma), pixels)
    return EdgePoints(xy, normals, xp.reshape(rows, (height, width)))


@op("offset_voting")
def vote_by_offsets(
    xy: Array, rotations: Array, kinds: Array, offsets: Array, shape: tuple[int, int], cell: float
) -> Array:
    """int32 counts, per `cell`, of votes at xy + rotation · offset, multiplied as complex numbers.

    Each of N float64 points takes the row `kinds` of the (B, K, 2) `offsets`, which may end in NaN.
    """
    xp, (height, width) = namespace(xy), shape
    votes = xp.zeros(height * width + 1, dtype=xp.int64, device=device(xy))
    for part in chunks(xy.shape[0], offsets.shape[1], max(2**20, height * width)):
        a, b = xp.unstack(gather(offsets, kinds[part]), axis=2)
        x = xp.floor((xy[part, :1] + (rotations[part, :1] * a - rotations[part, 1:] * b)) * (1 / cell) + 0.5)
        y = xp.floor((xy[part, 1:] + (rotations[part, 1:] * a + rotations[part, :1] * b)) * (1 / cell) + 0.5)
        cells = xp.where(
            (x >= 0) & (x < width) & (y >= 0) & (y < height), y * width + x, float(height * width)
        )
        votes += sum_by_index(xp.reshape(xp.astype(cells, xp.int64), (-1,)), height * width + 1)
    return xp.reshape(xp.astype(votes[:-1], xp.int32), shape)


def vote_for_centers(
    edges: EdgePoints,
    rotations: Array,
    kinds: Array,
    offsets: Array,
    cell: float,
    min_votes: float,
    count: int,
) -> Array:
    """At most `count` (x, y) where `min_votes` gather around a `cell`, then NaN. No host sync."""
    height, width = edges.rows.shape
    shape = int(height / cell) + 2, int(width / cell) + 2
    return find_centers(edges.xy, rotations, kinds, offsets, shape, cell, _BESIDE, min_votes, count)


@op("offset_voting")
def find_centers(
    xy: Array,
    rotations: Array,
    kinds: Array,
    offsets: Array,
    shape: tuple[int, int],
    cell: float,
    beside: float,
    min_votes: float,
    count: int,
) -> Array:
    """The peaks of `vote_by_offsets`, in which a vote counts `beside` as much one cell away along an axis."""
    xp, taps = namespace(xy), (beside, 1.0, beside)
    votes = vote_by_offsets(xy, rotations, kinds, offsets, shape, cell)
    gathered = filter_planes(xp.astype(votes, xp.float32)[None, ...], taps, taps)
    listed = list_peaks(gathered, table((min_votes,), "float32", votes), 1, 0, None)
    peaks, _ = rank_peaks(gathered, *listed, count)
    return xp.where(peaks[0, :, None] < 0, xp.nan, cell * refine_peaks(gathered, peaks)[0, ...])


def supporting_edges(
    edges: EdgePoints, points: Array, normals: Array, tolerance: float, min_cosine: float
) -> tuple[Array, Array]:
    """For (..., 2) points of outlines: the nearest edge point along their normals, and a cosine.

    That is between the normals, and 0 where there is none within `tolerance`, or it runs another way.
    """
    xp, (height, width) = namespace(points), edges.rows.shape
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
    rows = gather(xp.reshape(edges.rows, (-1,)), xp.astype(xp.where(inside, y * width + x, 0.0), xp.int64))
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
    order, by_x = xp.argsort(-votes), xp.argsort(x)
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
    return namespace(a).hypot(a[..., 0] - b[..., 0], a[..., 1] - b[..., 1])
