"""Mean shift. Inside, lengths are in bandwidths, so that every window is the unit ball."""

import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, Progress
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import (
    chunks,
    gather,
    host_step_if_small,
    on_host,
    scatter,
    sum_by_index,
    true_positions,
)
from xpcv.backend.progress import track
from xpcv.cluster._kmeans import Clusters, as_cloud, cluster_sums
from xpcv.cluster._nearest import nearest, squared_distances

_MAX_UNPOOLED = 4096  # up to this many points are taken one by one
_MAX_SAMPLES = 2**17
_MAX_SEARCHES = 2**13


class _Pool(NamedTuple):
    """Weighted `points` that stand for others, and the index of the one that stands for each of those."""

    points: Array
    weights: Array
    owner: Array


@op("mean_shift")
def ball_sums(centers: Array, points: Array, weights: Array) -> Array:
    """(S, D + 1): over the points within 1 of each centre, their weighted offsets from it, and their weight.

    All three are of one float type. Kernels are faster when points that are near in order are near in space.
    """
    xp = namespace(centers, points, weights)
    weighted = xp.concat([points, xp.ones_like(points[:, :1])], axis=1)
    weighted = xp.astype(weighted, xp.float64) * xp.astype(weights, xp.float64)[:, None]
    parts = chunks(centers.shape[0], points.shape[0], 2**20)
    sums = xp.concat(
        [xp.astype(squared_distances(centers[p, :], points) <= 1, xp.float64) @ weighted for p in parts]
    )
    offsets = sums[:, :-1] - sums[:, -1:] * xp.astype(centers, xp.float64)
    return xp.astype(xp.concat([offsets, sums[:, -1:]], axis=1), points.dtype)


def _renumber(keys: Array, bound: int) -> tuple[Array, int]:
    """The rank of each key, from 0 to below `bound`, among the distinct ones, and their number."""
    xp = namespace(keys)
    if bound <= 4 * keys.shape[0]:
        ranks = xp.cumulative_sum(xp.astype(sum_by_index(keys, bound) > 0, xp.int64))
        return xp.take(ranks, keys) - 1, int(ranks[-1])
    order = xp.argsort(keys, stable=False)
    ordered = xp.take(keys, order)
    ranks = xp.cumulative_sum(xp.astype(ordered[1:] != ordered[:-1], xp.int64), include_initial=True)
    return scatter(xp.empty_like(keys), order, ranks, "set"), int(ranks[-1]) + 1


def _cells(points: Array, side: float) -> tuple[Array, int]:
    """The occupied grid cell of each point, whose coordinates must not be negative, and their number."""
    xp = namespace(points)
    keys, bound = xp.zeros(points.shape[0], dtype=xp.int64, device=device(points)), 1
    for axis in range(points.shape[1]):
        steps = xp.astype(points[:, axis] * (1 / side), xp.int64)
        if (extent := int(xp.max(steps)) + 1) > points.shape[0]:
            steps, extent = _renumber(steps, extent)
        if bound * extent >= 2**62:
            keys, bound = _renumber(keys, bound)
        keys, bound = keys * extent + steps, bound * extent
    return _renumber(keys, bound)


def _pool(
    points: Array, weights: Array | None, sides: tuple[float, ...], max_count: float = math.inf
) -> _Pool:
    """The means of grid cells, for the first of `sides` that leaves at most `max_count`, or else the last."""
    xp = namespace(points)
    owner = xp.arange(0, device=device(points))
    for side in sides:
        cells, count = _cells(points, side)
        if weights is None:
            sums = cluster_sums(points, cells, count)
        else:
            sums = cluster_sums(
                xp.concat([points * weights[:, None], weights[:, None]], axis=1), cells, count
            )[:, :-1]
        points, weights = (
            xp.astype(sums[:, :-1] / sums[:, -1:], points.dtype),
            xp.astype(sums[:, -1], points.dtype),
        )
        owner = cells if side == sides[0] else xp.take(cells, owner)
        if count <= max_count:
            break
    assert weights is not None
    return _Pool(points, weights, owner)


def _climb(
    starts: Array, samples: Array, weights: Array, iterations: int, progress: Progress
) -> tuple[Array, Array]:
    """Where each window comes to rest, and the weight in it there."""
    xp = namespace(starts)
    order = xp.argsort(_cells(samples, 1.0)[0])
    samples, weights = gather(samples, order), xp.take(weights, order)
    positions, density = xp.asarray(starts, copy=True), xp.zeros_like(starts[:, 0])
    moving = xp.arange(starts.shape[0], device=device(starts))
    for _ in track(range(iterations), "Mean shift", progress):
        here = gather(positions, moving)
        sums = ball_sums(here, samples, weights)
        shift = xp.where(sums[:, -1:] > 0, sums[:, :-1] / sums[:, -1:], 0.0)
        scatter(positions, moving, here + shift, "set")
        scatter(density, moving, sums[:, -1], "set")
        moving = xp.take(moving, true_positions(xp.sum(shift * shift, axis=1) > 1e-6))
        if moving.shape[0] == 0:
            break
    return positions, density


@public
@host_step_if_small
def mean_shift(
    points: ArrayLike,
    bandwidth: float,
    *,
    membership: float | None = None,
    iterations: int = 300,
    progress: Progress = False,
) -> Clusters:
    """Cluster points by the mode of the density that each climbs to (Comaniciu and Meer 2002).

    A window moves to the mean of the points in it until it rests. Modes within a bandwidth of a denser one
    merge. Beyond 4,096 points, the density is summed over grid cells of an eighth of a bandwidth, or up to
    half of one if there would be too many.

    Parameters
    ----------
    points : array, shape (N, D) or (N,)
        The points to cluster.
    bandwidth : float
        The radius of the window.
    membership : float, optional
        Points that fit together in a ball of this radius share one search, and so one cluster. By default, up
        to 4,096 points each have their own; more share one for each cell of a quarter to a whole bandwidth.
    iterations : int
        The most steps that a window takes.

    Returns
    -------
    clusters : Clusters
        The centres are the modes, the densest first.

    Examples
    --------
    >>> mean_shift([[0.0], [1.0], [2.0], [10.0], [11.0]], 3).centers.round(3).tolist()
    [[1.0], [10.5]]
    """
    points = as_cloud(points)
    xp, (count, size) = namespace(points), points.shape
    bandwidth = number(bandwidth, "bandwidth", above=0)
    iterations = integer(iterations, "iterations", least=1)
    side = (
        None if membership is None else 2 * number(membership, "membership", above=0) / bandwidth / size**0.5
    )
    origin = xp.stack([xp.min(points[:, axis]) for axis in range(size)])
    extent = float(xp.max(points - origin)) / bandwidth
    if extent > 1e12 * min(side or 1, 1):
        raise ValueError(
            f"bandwidth and membership must be over 1e-12 of the points' extent, {extent * bandwidth:g}"
        )
    work = xp.float32 if extent < 1000 else xp.float64
    scaled = xp.astype(points - origin, work, copy=False) / bandwidth

    if count <= _MAX_UNPOOLED:
        samples = _Pool(scaled, xp.ones_like(scaled[:, 0]), xp.arange(count, device=device(points)))
    else:
        samples = _pool(scaled, None, (1 / 8, 1 / 4, 1 / 2), _MAX_SAMPLES)
    if side is not None:
        starts = _pool(scaled, None, (side,))
    elif samples.points.shape[0] <= _MAX_UNPOOLED:
        starts = samples
    else:
        starts = _pool(samples.points, samples.weights, (1 / 4, 1 / 2, 1), _MAX_SEARCHES)
        starts = starts._replace(owner=xp.take(starts.owner, samples.owner))

    positions, density = _climb(starts.points, samples.points, samples.weights, iterations, progress)
    modes = gather(positions, xp.argsort(density, descending=True))
    modes = gather(modes, on_host("cluster.mean_shift.keep_apart", modes, 1.0))
    labels = xp.take(nearest(positions, modes, 1)[0][:, 0], starts.owner)
    distances = (scaled[part, :] - gather(modes, labels[part]) for part in chunks(count, size))
    inertia = float(sum(xp.sum(gap * gap, dtype=xp.float64) for gap in distances)) * bandwidth**2
    return Clusters(xp.astype(labels, xp.int32), xp.astype(modes, points.dtype) * bandwidth + origin, inertia)
