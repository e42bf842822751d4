"""SLIC superpixels."""

import itertools
import math
from typing import Any

from xpcv.backend.arrays import Array, device, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import ChannelAxis
from xpcv.backend.primitives import scatter, true_positions
from xpcv.cluster.centroids import cluster_sums
from xpcv.regions.components import connected_components, join_sets
from xpcv.segment.appearance import LEVELS, opponent_colors, read_pixels

COMPACTNESS = 0.15
ITERATIONS = 10


@op("segment")
def assign_to_grid(colors: Array, centers: Array, weight: float) -> tuple[Array, Array]:
    """Give each pixel to the nearest centre of its own grid cell and the eight around it; ties by index.

    `colors` is (B, C, H, W) and `centers` (B, rows, columns, C + 2), ending in x and y, both float32.
    Pixel x lies in column x * columns // W. Squared distances in position count `weight` times. Returns
    int32 labels, the centres' indices from 1, and each centre's float64 sums of C + 2 values and of 1.
    """
    xp, place = namespace(colors, centers), device(colors)
    (count, _, height, width), (_, rows, columns, size) = colors.shape, centers.shape
    y, x = xp.arange(height, device=place)[:, None], xp.arange(width, device=place)
    values = [*xp.unstack(colors, axis=1), xp.astype(x, xp.float32), xp.astype(y, xp.float32)]
    first = xp.arange(count, device=place)[:, None, None] * (rows * columns)
    best = xp.full((count, height, width), xp.inf, dtype=xp.float32, device=place)
    owner = xp.zeros(best.shape, dtype=xp.int64, device=place)
    for down, right in itertools.product((-1, 0, 1), repeat=2):
        row, column = (
            clamp(y * rows // height + down, 0, rows - 1),
            clamp(x * columns // width + right, 0, columns - 1),
        )
        near = xp.take(xp.take(centers, row[:, 0], axis=1), column, axis=2)
        squares = [(value - near[..., axis]) ** 2 for axis, value in enumerate(values)]
        gap = sum(squares[:-2], weight * (squares[-2] + squares[-1]))
        owner, best = xp.where(gap < best, row * columns + column, owner), xp.minimum(gap, best)
    points = xp.reshape(xp.stack(xp.broadcast_arrays(*values), axis=3), (-1, size))
    sums = cluster_sums(points, xp.reshape(owner + first, (-1,)), count * rows * columns)
    return xp.astype(owner + 1, xp.int32), xp.reshape(sums, (count, rows, columns, size + 1))


def _grid(height: int, width: int, count: int) -> tuple[int, int]:
    """The rows and columns of nearly square cells that come closest to `count` without passing it."""
    ideal = math.sqrt(count * height / width)
    rows = {min(max(1, each), count, height) for each in (math.floor(ideal), math.ceil(ideal))}
    return max(((each, min(count // each, width)) for each in sorted(rows)), key=math.prod)


def _first_centers(colors: Array, rows: int, columns: int) -> Array:
    """The middle of each cell, with the mean colour of its 3×3 pixels, so that noise does not mislead it."""
    xp, (count, _, height, width) = namespace(colors), colors.shape
    y, x = (
        (xp.arange(cells, dtype=xp.float64, device=device(colors)) + 0.5) * (size / cells) - 0.5
        for cells, size in ((rows, height), (columns, width))
    )
    for axis, middles in ((2, y), (3, x)):
        nearest, last = xp.astype(middles + 0.5, xp.int64), colors.shape[axis] - 1
        colors = sum(xp.take(colors, clamp(nearest + step, 0, last), axis=axis) for step in (-1, 0, 1))
    places = (
        xp.broadcast_to(xp.astype(each, xp.float32), (count, rows, columns)) for each in (x, y[:, None])
    )
    return xp.stack([*xp.unstack(colors / 9, axis=1), *places], axis=3)


def _contacts(pieces: Array) -> tuple[Array, Array]:
    """The pairs of pieces above 0 that lie side by side in (H, W) labels, both ways, with repeats."""
    xp, width = namespace(pieces), pieces.shape[1]
    flat = xp.reshape(pieces, (-1,))
    across, down = true_positions(flat[1:] != flat[:-1]), true_positions(pieces[1:, :] != pieces[:-1, :])
    across = across[across % width != width - 1]
    a, b = xp.take(flat, xp.concat([across, down])), xp.take(flat, xp.concat([across + 1, down + width]))
    real = true_positions((a > 0) & (b > 0))
    a, b = (xp.astype(xp.take(each, real), xp.int64) for each in (a, b))
    return xp.concat([a, b]), xp.concat([b, a])


def _largest(sizes: Array, island: Array, count: int, least: float) -> Array:
    """A mask of the `count` largest pieces. Each island's comes first, as no other could take it in."""
    xp, total = namespace(sizes), sizes.shape[0]
    claim = xp.astype(sizes, xp.int64) * total + xp.arange(total - 1, -1, -1, device=device(sizes))
    leads = (sizes > 0) & (claim == xp.take(scatter(xp.zeros_like(claim), island, claim, "max"), island))
    worthy = true_positions(leads | (sizes >= least))
    order = xp.argsort(xp.take(xp.where(leads, sizes + 2**31, sizes), worthy), descending=True)
    return scatter(xp.zeros_like(leads), xp.take(worthy, order[: min(count, order.shape[0])]), True, "set")


def _connect(pieces: Array, colors: Array, count: int, masked: bool) -> Array:
    """Keep at most `count` of one image's connected pieces, and give the others to their neighbours."""
    xp = namespace(pieces)
    flat, total = xp.astype(xp.reshape(pieces, (-1,)), xp.int64), int(xp.max(pieces)) + 1
    parts = [cluster_sums(xp.reshape(plane, (-1, 1)), flat, total) for plane in xp.unstack(colors)]
    sums = xp.stack([*(part[:, 0] for part in parts), parts[0][:, 1]], axis=1)
    sums[0, :] = 0
    group, (own, other) = xp.arange(total, device=device(pieces)), _contacts(pieces)
    island = join_sets(total, own, other) if masked else xp.zeros_like(group)
    kept = _largest(sums[:, -1], island, count, flat.shape[0] / count / 8)

    # Each stray piece joins the neighbour most like it. Strays that join each other then choose again.
    while (waiting := true_positions(~xp.take(kept, own) & (own != other))).shape[0]:
        own, other = xp.take(own, waiting), xp.take(other, waiting)
        means = (sums[:, axis] / sums[:, -1] for axis in range(colors.shape[0]))
        gap = sum((xp.take(mean, own) - xp.take(mean, other)) ** 2 for mean in means)
        offer = scatter(
            xp.full_like(group, 2**62), own, xp.astype(gap + 0.5, xp.int64) * total + other, "min"
        )
        strays = true_positions(offer < 2**62)
        root = join_sets(total, strays, xp.take(offer, strays) % total)
        own, other, group = (xp.take(root, each) for each in (own, other, group))
        kept = scatter(xp.zeros_like(kept), xp.take(root, true_positions(kept)), True, "set")
        sums = cluster_sums(sums, root, total)[:, :-1]
    numbers = xp.where(kept, xp.cumulative_sum(xp.astype(kept, xp.int32), dtype=xp.int32), 0)
    return xp.reshape(xp.take(xp.take(numbers, group), flat), pieces.shape)


def grow_superpixels(
    colors: Array,
    valid: Array | None,
    count: int,
    compactness: float = COMPACTNESS,
    iterations: int = ITERATIONS,
) -> Array:
    """(B, H, W) labels from the result of `opponent_colors`."""
    xp, (_, _, height, width) = namespace(colors), colors.shape
    rows, columns = _grid(height, width, count)
    weight = (compactness * LEVELS) ** 2 * rows * columns / (height * width)
    centers = _first_centers(colors, rows, columns)
    for _ in range(iterations):
        labels, sums = assign_to_grid(colors, centers, weight)
        centers = xp.where(
            sums[..., -1:] > 0, xp.astype(sums[..., :-1] / sums[..., -1:], xp.float32), centers
        )
    pieces = connected_components(labels if valid is None else xp.where(valid, labels, 0), 4)
    images = zip(xp.unstack(pieces), xp.unstack(colors), strict=True)
    return xp.stack([_connect(*each, count, valid is not None) for each in images])


@public
def superpixels(
    image: Any,
    count: int,
    *,
    compactness: float = COMPACTNESS,
    iterations: int = ITERATIONS,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """At most `count` connected patches of like colour, by SLIC (Achanta et al. 2012).

    `compactness` is the difference in colour, as a share of the picture's contrast, that counts as much as
    a distance of one superpixel; more gives squarer ones.

    >>> import numpy
    >>> superpixels(numpy.array([[0, 0, 9, 9, 9, 9]] * 3), 2)[0].tolist()
    [1, 1, 2, 2, 2, 2]
    """
    count, iterations = integer(count, "count", least=1), integer(iterations, "iterations", least=1)
    compactness = number(compactness, "compactness", above=0, most=1e6)
    pixels = read_pixels(image, channel_axis, mask)
    return pixels.layout.unbatch(
        grow_superpixels(opponent_colors(pixels), pixels.valid, count, compactness, iterations)
    )
