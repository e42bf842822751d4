"""SLIC superpixels."""

import itertools
import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import host_step, scatter, true_positions
from xpcv.cluster._kmeans import cluster_sums
from xpcv.regions._label import connected_components, join_sets
from xpcv.segment._pixel_features import LEVELS, opponent_colors, read_pixels

COMPACTNESS = 0.15
ITERATIONS = 10
_SAMPLED_SIDE = 20


@op("superpixels")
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


@cached_on_device
def _grid_tables(reference: Array, height: int, width: int, rows: int, columns: int) -> tuple[Array, Array]:
    """The (x, y) of the middle of each cell, and the flat positions of the 3×3 pixels there."""
    ys, xs = (
        [(cell + 0.5) * size / cells - 0.5 for cell in range(cells)]
        for cells, size in ((rows, height), (columns, width))
    )
    xp, steps = namespace(reference), like([-1, 0, 1], reference)
    y, x = like(ys, reference)[:, None], like(xs, reference)
    near_y = clamp(xp.astype(y + 0.5, xp.int64)[..., None, None] + steps[:, None], 0, height - 1)
    near_x = clamp(xp.astype(x + 0.5, xp.int64)[..., None, None] + steps, 0, width - 1)
    return xp.astype(xp.stack(xp.broadcast_arrays(x, y), axis=2), xp.float32), xp.reshape(
        near_y * width + near_x, (-1,)
    )


def _first_centers(colors: Array, rows: int, columns: int) -> Array:
    """The middle of each cell, with the mean colour of its 3×3 pixels, so that noise does not mislead it."""
    xp, (count, channels, height, width) = namespace(colors), colors.shape
    middles, pixels = _grid_tables(colors, height, width, rows, columns)
    near = xp.take(xp.reshape(colors, (count, channels, -1)), pixels, axis=2)
    means = xp.sum(xp.reshape(near, (count, channels, rows, columns, 9)), axis=4) / 9
    return xp.concat([xp.moveaxis(means, 1, 3), xp.broadcast_to(middles, (count, rows, columns, 2))], axis=3)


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
    xp, width, flat = namespace(pieces), pieces.shape[1], namespace(pieces).reshape(pieces, (-1,))
    begins = xp.ones_like(pieces, dtype=xp.bool)
    begins[:, 1:] = pieces[:, 1:] != pieces[:, :-1]
    starts, steps = true_positions(begins), true_positions(pieces[1:, :] != pieces[:-1, :])
    lengths = xp.concat([starts[1:], xp.full_like(starts[:1], flat.shape[0])]) - starts
    # The middle pixel of a run stands for its colour.
    middles = xp.take(xp.reshape(colors, (colors.shape[0], -1)), starts + lengths // 2, axis=1)
    stacked = xp.take(flat, steps), xp.take(flat, steps + width)
    labels = _merge_pieces(xp.take(flat, starts), lengths, middles, stacked, width, count, masked)
    return xp.reshape(xp.repeat(labels, lengths), pieces.shape)


@host_step
def _merge_pieces(
    runs: Array,
    lengths: Array,
    colors: Array,
    stacked: tuple[Array, Array],
    width: int,
    count: int,
    masked: bool,
) -> Array:
    """The final label of each run, given its piece, length and colour, and the pairs of `stacked` pieces."""
    xp, runs = namespace(runs), namespace(runs).astype(runs, "int64")
    weights, total = xp.astype(lengths, xp.float32), int(xp.max(runs)) + 1
    sums = cluster_sums(xp.stack([*(colors * weights), weights], axis=1), runs, total)[:, :-1]
    sums[0, :] = 0
    beside = true_positions(xp.cumulative_sum(lengths) % width > 0)  # runs that do not end their row
    first, second = xp.concat([runs[beside], stacked[0]]), xp.concat([runs[beside + 1], stacked[1]])
    own, other, group = xp.concat([first, second]), xp.concat([second, first]), xp.arange(total)
    island = xp.zeros_like(group)
    if masked:
        real = true_positions((own > 0) & (other > 0))
        own, other = xp.take(own, real), xp.take(other, real)
        island = join_sets(total, own, other)
    kept = _largest(sums[:, -1], island, count, xp.sum(lengths) / count / 8)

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
    return xp.take(xp.take(numbers, group), runs)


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
    # A centre is a mean, which some hundreds of its pixels give as well as all. So a large cell is sampled.
    step = max(1, min(height // rows, width // columns) // _SAMPLED_SIDE)
    sampled = xp.asarray(colors[:, :, step // 2 :: step, step // 2 :: step], copy=step > 1)
    centers = _first_centers(sampled, rows, columns)
    for _ in range(iterations - 1):
        sums = assign_to_grid(sampled, centers, weight * step**2)[1]
        centers = xp.where(
            sums[..., -1:] > 0, xp.astype(sums[..., :-1] / sums[..., -1:], xp.float32), centers
        )
    if step > 1:
        centers[..., -2:] = centers[..., -2:] * step + step // 2
    labels = assign_to_grid(colors, centers, weight)[0]
    pieces = connected_components(labels if valid is None else xp.where(valid, labels, 0), 4)
    images = zip(xp.unstack(pieces), xp.unstack(colors), strict=True)
    return xp.stack([_connect(*each, count, valid is not None) for each in images])


@public
def superpixels(
    image: ArrayLike,
    count: int,
    *,
    compactness: float = COMPACTNESS,
    iterations: int = ITERATIONS,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Divide an image into connected patches of like colour, by SLIC (Achanta et al. 2012).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    count : int
        There are at most this many, and usually close to it.
    compactness : float
        The difference in colour, as a fraction of the image's contrast, that counts as much as a distance of
        one superpixel. More gives squarer ones.
    iterations : int
        How often the pixels are assigned.

    Returns
    -------
    labels : int32 array, shape (..., H, W)
        From 1, with 0 for missing pixels.

    Examples
    --------
    >>> import numpy
    >>> superpixels(numpy.array([[0, 0, 9, 9, 9, 9]] * 3), 2)[0].tolist()
    [1, 1, 2, 2, 2, 2]
    """
    count, iterations = integer(count, "count", least=1), integer(iterations, "iterations", least=1)
    compactness = number(compactness, "compactness", above=0, most=1e6)
    pixels = read_pixels(image, channel_axis, has_alpha, mask)
    return pixels.layout.unbatch(
        grow_superpixels(opponent_colors(pixels), pixels.valid, count, compactness, iterations)
    )
