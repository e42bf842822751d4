"""k-means."""

import math

from xpcv._typing import Array, ArrayLike, Progress, Rng
from xpcv.backend.arrays import as_array, device, field_or_self, host_namespace, like, namespace, to_numpy
from xpcv.backend.checks import as_rows, integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import working_dtype
from xpcv.backend.entry import public
from xpcv.backend.primitives import (
    Generator,
    chunks,
    gather,
    generator,
    host_step,
    host_step_if_small,
    scatter,
    sum_by_index,
    top_per_group,
)
from xpcv.backend.progress import track
from xpcv.backend.records import record
from xpcv.cluster._nearest import nearest


@record
class Clusters:
    """The result of a clustering.

    Attributes
    ----------
    labels : int32 array, shape (N,)
        Each point's cluster, from 0.
    centers : array, shape (K, D)
        The centre of each cluster.
    inertia : float
        The sum of the points' squared distances from their centres.
    """

    labels: Array
    centers: Array
    inertia: float


def as_cloud(points: ArrayLike) -> Array:
    """Finite (N, D) floats, no wider than they need be. (N,) values are points on a line."""
    points = as_rows(as_array(field_or_self(points, "xy"), "points"))
    xp = namespace(points)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or 0 in points.shape:
        raise ValueError(f"points must have shape (N, D) and not be empty, got {points.shape}")
    points = xp.astype(points, working_dtype(points), copy=False)
    largest = 1e-4 * math.sqrt(xp.finfo(points.dtype).max)  # squared distances must not overflow
    if not xp.maximum(-xp.min(points), xp.max(points)) < largest:
        raise ValueError(f"points must be finite and within ±{largest:.0e}, with no NaN")
    return points


@op("kmeans")
def cluster_sums(points: Array, labels: Array, k: int) -> Array:
    """(k, D + 1) float64: the sum of the points with each int64 label in 0..k-1, and then their count."""
    xp = namespace(points, labels)
    totals = xp.zeros((k, points.shape[1]), dtype=xp.float64, device=device(points))
    for part in chunks(points.shape[0], points.shape[1]):
        scatter(totals, labels[part], points[part, :], "add")
    return xp.concat([totals, xp.astype(sum_by_index(labels, k), xp.float64)[:, None]], axis=1)


def _draw(weights: Array, uniform: Array) -> Array:
    """Indices with chances in proportion to `weights`, from numbers in 0–1."""
    xp = namespace(weights)
    totals = xp.cumulative_sum(weights)
    return xp.minimum(xp.searchsorted(totals, uniform * totals[-1], side="right"), weights.shape[0] - 1)


def _coreset(points: Array, spread: Array, size: int, draws: Generator) -> tuple[Array, Array | None]:
    """A weighted sample that favours outlying points, so that a small, distant cluster is still seen.

    `spread` is each point's squared distance from the mean (Bachem, Lucic and Krause 2018).
    """
    if points.shape[0] <= size:
        return points, None
    xp = namespace(points)
    chance = xp.astype(spread, xp.float64)
    chance = chance + xp.maximum(xp.mean(chance), 1e-300)
    sample = _draw(chance, like(draws.random(size), points))
    return gather(points, sample), xp.mean(chance) / xp.take(chance, sample)


@op("kmeans")
def choose_seeds(points: Array, weights: Array, uniform: Array) -> Array:
    """The rows of k centres. Each is the best of a few, drawn by their squared distance from those so far.

    `uniform` is (k, trials) float64 in 0–1.
    """
    xp = namespace(points, weights, uniform)
    centered = xp.astype(points, xp.float64) - xp.mean(xp.astype(points, xp.float64), axis=0)
    norms = xp.sum(centered * centered, axis=1)
    chosen, closest = [], None
    for step in range(uniform.shape[0]):
        trials = (
            _draw(weights, uniform[0, :1]) if closest is None else _draw(weights * closest, uniform[step, :])
        )
        distances = xp.maximum(
            xp.take(norms, trials)[:, None] + norms - 2 * (gather(centered, trials) @ centered.T), 0.0
        )
        distances = distances if closest is None else xp.minimum(distances, closest)
        best = int(xp.argmin(distances @ weights))
        closest = distances[best, :]
        chosen.append(trials[best])
    return xp.stack(chosen)


@host_step
def _kmeans_plus_plus(points: Array, weights: Array | None, k: int, draws: Generator) -> Array:
    weights = namespace(points).ones(points.shape[0]) if weights is None else weights
    return points[choose_seeds(points, weights, draws.random((k, 4 + int(math.log(k)))))]


def _assign(points: Array, centers: Array) -> tuple[Array, Array]:
    """Each point's nearest centre, and its squared distance."""
    labels, distances = nearest(points, centers, 1)
    return labels[:, 0], distances[:, 0]


def _refill(points: Array, labels: Array, distances: Array, empty: Array) -> Array:
    """Labels with the points farthest from their centres given to the `empty` clusters."""
    xp = namespace(points)
    vacant = xp.nonzero(empty)[0]
    farthest = top_per_group(distances, xp.zeros_like(labels), 1, vacant.shape[0])[0][0, :]
    # A point that lies on its centre would only make a duplicate of it.
    return scatter(
        labels, farthest, xp.where(xp.take(distances, farthest) > 0, vacant, xp.take(labels, farthest)), "set"
    )


@public
@host_step_if_small
def kmeans(
    points: ArrayLike,
    k: int,
    *,
    start: ArrayLike | None = None,
    iterations: int = 300,
    tolerance: float = 1e-5,
    rng: Rng = 0,
    progress: Progress = False,
) -> Clusters:
    """Split (N, D) points into `k` clusters by Lloyd's algorithm.

    A cluster that falls empty restarts at the point farthest from its centre, so all `k` are used unless
    there are fewer distinct points. Memory grows with N, not with N × k.

    Parameters
    ----------
    points : array, shape (N, D) or (N,)
        The points to cluster.
    k : int
        The number of clusters.
    start : array, shape (k, D), optional
        The first centres. The default is greedy k-means++ (Arthur and Vassilvitskii 2007).
    iterations, tolerance : int, float
        It stops after that many rounds, or when the centres' squared moves add up to no more than `tolerance`
        times the variance of the points.

    Returns
    -------
    clusters : Clusters
        The labels, centres and inertia.

    Examples
    --------
    >>> sorted(kmeans([[0.0], [1.0], [10.0], [12.0]], 2).centers.tolist())
    [[0.5], [11.0]]
    """
    points = as_cloud(points)
    xp, (count, size) = namespace(points), points.shape
    k, iterations = integer(k, "k", least=1, most=count), integer(iterations, "iterations")
    tolerance, draws = number(tolerance, "tolerance", least=0), generator(rng)
    centers = None if start is None else like(as_cloud(start), points, points.dtype)
    if centers is not None and centers.shape != (k, size):
        raise ValueError(f"start must have shape {(k, size)}, got {centers.shape}")

    mean = cluster_sums(points, xp.zeros(count, dtype=xp.int64, device=device(points)), 1)[:, :-1] / count
    spread = _assign(points, xp.astype(mean, points.dtype))[1]
    settled = tolerance * float(xp.sum(spread, dtype=xp.float64)) / (count * size)
    if centers is None:
        centers = _kmeans_plus_plus(*_coreset(points, spread, max(4096, 32 * k), draws), k, draws)
    del spread
    # The centres are few, so they move on the host: a round is one wait and four launches.
    host, current, moved = host_namespace, to_numpy(centers).copy(), math.inf
    for _ in track(range(iterations), "k-means", progress):
        labels, distances = _assign(points, like(current, points))
        if not host.all((sums := to_numpy(cluster_sums(points, labels, k)))[:, -1] > 0):
            refilled = _refill(points, labels, distances, like(sums[:, -1] == 0, points))
            sums = to_numpy(cluster_sums(points, refilled, k))
            sums[sums[:, -1] == 0, :] = host.concat([current, host.ones((k, 1))], axis=1)[sums[:, -1] == 0, :]
        previous, current = current, host.astype(sums[:, :-1] / sums[:, -1:], current.dtype)
        if (moved := host.vdot(step := host.astype(current - previous, host.float64), step)) == 0:
            break
        del labels, distances
        if moved <= settled:
            break
    centers = like(current, points)
    if moved:
        labels, distances = _assign(points, centers)
    return Clusters(xp.astype(labels, xp.int32), centers, float(xp.sum(distances, dtype=xp.float64)))
