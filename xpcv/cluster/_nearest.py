"""The one nearest-neighbour search, which matching, k-means, k-NN and visual words share."""

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import chunks


def squared_distances(a: Array, b: Array) -> Array:
    """(N, M) from (N, D) and (M, D). Differences are taken first, so near points lose no precision."""
    xp = namespace(a, b)
    if a.shape[1] > 8:
        parts = (a[part, None, :] - b for part in chunks(a.shape[0], b.shape[0] * b.shape[1], 2**18))
        return xp.concat([xp.sum(part * part, axis=2) for part in parts])
    total = xp.zeros((a.shape[0], b.shape[0]), dtype=a.dtype, device=device(a))
    for axis in range(a.shape[1]):
        total += (a[:, axis, None] - b[:, axis]) ** 2
    return total


@op("nearest")
def nearest(queries: Array, references: Array, k: int) -> tuple[Array, Array]:
    """For each of (N, D) queries, its `k` nearest of (M, D) references, nearest first and ties by index.

    Both are float32 or both float64, and 1 ≤ k ≤ M. Returns (N, k) int64 indices and squared distances.
    A distance that is NaN counts as infinite.
    """
    xp = namespace(queries, references)
    indices = xp.empty((queries.shape[0], k), dtype=xp.int64, device=device(queries))
    distances = xp.empty((queries.shape[0], k), dtype=queries.dtype, device=device(queries))
    for part in chunks(queries.shape[0], references.shape[0], 2**20):
        table = squared_distances(queries[part, :], references)
        table = xp.where(xp.isnan(table), xp.inf, table)
        order = xp.argmin(table, axis=1, keepdims=True) if k == 1 else xp.argsort(table, axis=1)[:, :k]
        indices[part, :], distances[part, :] = order, xp.take_along_axis(table, order, axis=1)
    return indices, distances
