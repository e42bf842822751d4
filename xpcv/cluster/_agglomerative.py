"""Agglomerative clustering. The merges are sequential, and run on the host."""

from typing import Literal, TypeAlias, get_args

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import choice, integer, number, within_limit
from xpcv.backend.entry import public
from xpcv.backend.primitives import host_step, on_host
from xpcv.backend.records import record
from xpcv.cluster._kmeans import as_cloud
from xpcv.regions._label import join_sets

Linkage: TypeAlias = Literal["single", "complete", "average", "ward"]
LINKAGES = get_args(Linkage)


@record
class Hierarchy:
    """The result of agglomerative clustering.

    Attributes
    ----------
    labels : int32 array, shape (N,)
        Each point's cluster, from 0 in the order of their first points.
    tree : array, shape (N − 1, 4)
        The merges, as SciPy lays them out: row i joins two clusters, at a distance, into cluster N + i of a
        size.
    """

    labels: Array
    tree: Array


def _cut(tree: Array, merges: int) -> Array:
    xp, count = namespace(tree), tree.shape[0] + 1
    children = xp.reshape(xp.astype(tree[:merges, :2], xp.int64), (-1,))
    parents = count + xp.arange(2 * merges, device=device(tree)) // 2
    roots = join_sets(count + merges, children, parents)[:count]
    return xp.astype(xp.searchsorted(xp.sort(xp.unique_values(roots)), roots), xp.int32)


@public
@host_step
def agglomerative(
    points: ArrayLike, *, linkage: Linkage = "average", k: int | None = None, threshold: float | None = None
) -> Hierarchy:
    """Join the two nearest clusters, again and again, in quadratic time (Müllner 2011).

    Parameters
    ----------
    points : array, shape (N, D) or (N,)
        All their distances are held at once, so N is limited to 16,384 (XPCV_MAX_LINKAGE).
    linkage : {"single", "complete", "average", "ward"}
        The distance between clusters: that of their nearest points, of their farthest, the mean, or the
        growth in variance.
    k, threshold : int, float, optional
        Label this many clusters, or make all merges up to this distance. By default the merges stop before
        the greatest jump in distance.

    Returns
    -------
    hierarchy : Hierarchy
        The labels, and the whole tree.

    Examples
    --------
    >>> agglomerative([[0.0], [9.0], [1.0], [10.0]], k=2).labels.tolist()
    [0, 1, 0, 1]
    """
    points = as_cloud(points)
    xp, count = namespace(points), points.shape[0]
    choice(linkage, "linkage", LINKAGES)
    if k is not None and threshold is not None:
        raise ValueError("k and threshold must not both be given")
    k = None if k is None else integer(k, "k", least=1, most=count)
    threshold = None if threshold is None else number(threshold, "threshold", least=0)
    within_limit("XPCV_MAX_LINKAGE", count, "the number of points (kmeans and mean_shift take more)")

    tree = on_host("cluster.agglomerative.merge_tree", xp.astype(points, xp.float64), linkage)
    heights = tree[:, 2]
    if k is not None:
        merges = count - k
    elif threshold is not None:
        merges = int(xp.count_nonzero(heights <= threshold))
    elif count > 2 and heights[-1] > heights[0]:
        merges = int(xp.argmax(heights[1:] - heights[:-1])) + 1
    else:
        merges = count - 1
    return Hierarchy(_cut(tree, merges), tree)
