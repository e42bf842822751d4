"""k-means."""

import dataclasses
import math
from typing import Any

from xpcv._typing import Array, Progress
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import working_dtype
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather, generator, scatter, sum_by_index, top_per_group
from xpcv.backend.progress import track
from xpcv.cluster._nearest import nearest


@dataclasses.dataclass(frozen=True, eq=False)
class Clusters:
    """(N,) int32 `labels` from 0, (K, D) `centers`, and `inertia`, the sum of squared distances to them."""

    labels: Array
    centers: Array
    inertia: float


def as_cloud(points: Any) -> Array:
    """Finite (N, D) floats, no wider than they need be. (N,) values are points on a line."""
    points = as_array(getattr(points, "xy", points), "points")
    xp = namespace(points)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or 0 in points.shape:
        raise ValueError(f"points must have shape (N, D) and not be empty, got {points.shape}")
    points = xp.astype(points, working_dtype(points), copy=False)
    largest = 1e-4 * math.sqrt(xp.finfo(points.dtype).max)  # squared distances must not overflow
    if not (xp.min(points) > -largest) & (xp.max(points) < largest):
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


def _seed(points: Array, mean: Array, spread: Array, k: int, draws: Any) -> Array:
    """Greedy k-means++, given each point's squared distance from the mean.

    Many points are first thinned to a weighted sample that favours outlying ones, so that a small, distant
    cluster is still seen: a lightweight coreset (Bachem, Lucic and Krause 2018).
    """
    xp, size = namespace(points), max(4096, 32 * k)
    weights = xp.ones(min(size, points.shape[0]), dtype=xp.float64, device=device(points))
    if points.shape[0] > size:
        chance = xp.astype(spread, xp.float64)
        chance = chance + xp.maximum(xp.mean(chance), 1e-300)
        sample = _draw(chance, like(draws.random(size), points))
        points, weights = gather(points, sample), xp.mean(chance) / xp.take(chance, sample)
    centered = xp.astype(points, xp.float64) - mean
    norms = xp.sum(centered * centered, axis=1)
    uniform = like(draws.random((k, 4 + int(math.log(k)))), points)
    chosen, closest = [], None
    for step in range(k):
        trials = _draw(
            weights if closest is None else weights * closest, uniform[step, : None if step else 1]
        )
        gaps = xp.maximum(
            xp.take(norms, trials)[:, None] + norms - 2 * (gather(centered, trials) @ centered.T), 0.0
        )
        gaps = gaps if closest is None else xp.minimum(gaps, closest)
        best = xp.argmin(gaps @ weights, keepdims=True)
        closest = gather(gaps, best)[0, :]
        chosen.append(xp.take(trials, best))
    return gather(points, xp.concat(chosen))


def _refill(points: Array, labels: Array, gaps: Array, empty: Array) -> Array:
    """Labels with the points farthest from their centres given to the `empty` clusters."""
    xp = namespace(points)
    vacant = xp.nonzero(empty)[0]
    farthest = top_per_group(gaps, xp.zeros_like(labels), 1, vacant.shape[0])[0][0, :]
    # A point that lies on its centre would only make a duplicate of it.
    return scatter(
        labels, farthest, xp.where(xp.take(gaps, farthest) > 0, vacant, xp.take(labels, farthest)), "set"
    )


@public
def kmeans(
    points: Any,
    k: int,
    *,
    start: Any = None,
    iterations: int = 300,
    tolerance: float = 1e-5,
    rng: Any = 0,
    progress: Progress = False,
) -> Clusters:
    """Split (N, D) points into `k` clusters by Lloyd's algorithm.

    A cluster that falls empty restarts at the point farthest from its centre, so all `k` are used unless
    there are fewer distinct points. Memory grows with N, not with N × k.

    Parameters
    ----------
    start
        (k, D) first centres. The default is k-means++ (Arthur and Vassilvitskii 2007).
    iterations, tolerance
        It stops after that many rounds, or when the centres' squared moves add up to no more than
        `tolerance` times the variance of the points.

    >>> sorted(kmeans([[0.0], [1.0], [10.0], [12.0]], 2).centers.tolist())
    [[0.5], [11.0]]
    """
    points = as_cloud(points)
    xp, (count, size) = namespace(points), points.shape
    k, iterations = integer(k, "k", least=1, most=count), integer(iterations, "iterations")
    tolerance, draws = number(tolerance, "tolerance", least=0), generator(rng)
    if start is not None:
        start = like(as_cloud(start), points, points.dtype)
        if start.shape != (k, size):
            raise ValueError(f"start must have shape {(k, size)}, got {start.shape}")

    mean = cluster_sums(points, xp.zeros(count, dtype=xp.int64, device=device(points)), 1)[:, :-1] / count
    spread = nearest(points, xp.astype(mean, points.dtype), 1)[1][:, 0]
    settled = tolerance * xp.sum(spread, dtype=xp.float64) / (count * size)
    centers = _seed(points, mean, spread, k, draws) if start is None else xp.asarray(start, copy=True)
    del spread
    for _ in track(range(iterations), "k-means", progress):
        labels, gaps = (column[:, 0] for column in nearest(points, centers, 1))
        sums = cluster_sums(points, labels, k)
        if xp.any(empty := sums[:, -1] == 0):
            sums = cluster_sums(points, _refill(points, labels, gaps, empty), k)
        del labels, gaps
        previous = centers
        centers = xp.where(sums[:, -1:] > 0, xp.astype(sums[:, :-1] / sums[:, -1:], points.dtype), previous)
        if xp.sum((centers - previous) ** 2, dtype=xp.float64) <= settled:
            break
    labels, gaps = nearest(points, centers, 1)
    return Clusters(xp.astype(labels[:, 0], xp.int32), centers, float(xp.sum(gaps, dtype=xp.float64)))
