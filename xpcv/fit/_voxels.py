"""Thinning a point cloud on a grid, and its normals."""

import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.checks import as_points, integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import sum_by_index
from xpcv.fit._clouds import ANY_DISTANCE
from xpcv.fit._normals import fit_normals
from xpcv.geometry._kdtree import LEAF, as_searchable, build_tree, find_neighbors


@op("voxels")
def centroids(points: Array, size: float) -> Array:
    """Those of the float64 points, of which there are some, in each occupied cell."""
    xp, cells = namespace(points), namespace(points).floor(points / size)
    cells = cells - xp.min(cells, axis=0)
    counts = to_numpy(xp.max(cells, axis=0) + 1).tolist()
    if not math.prod(counts) < 2**62:
        raise ValueError(f"a voxel of {size:g} is too small for points that span {size * max(counts):g}")
    strides = [int(math.prod(counts[axis + 1 :])) for axis in range(len(counts))]
    keys = xp.sum(xp.astype(cells, xp.int64) * like(strides, points, xp.int64), axis=1)
    occupied, owners = xp.unique_inverse(keys)
    sums = sum_by_index(owners, occupied.shape[0], xp.concat([points, xp.ones_like(points[:, :1])], axis=1))
    return xp.take(sums[:, :-1] / sums[:, -1:], xp.argsort(occupied), axis=0)


@public
def voxel_downsample(points: ArrayLike, size: float) -> Array:
    """The centroid of the points in each occupied cell of a grid.

    Parameters
    ----------
    points : array, shape (N, 2) or (N, 3)
        The cloud.
    size : float
        A cell's side. The cells' corners lie at its multiples.

    Returns
    -------
    points : float64 array, shape (M, 2) or (M, 3)
        In the order of their cells, by x first.

    Examples
    --------
    >>> voxel_downsample([(0, 0), (1, 1), (5, 0)], 2).tolist()
    [[0.5, 0.5], [5.0, 0.0]]
    """
    size, cloud = number(size, "size", above=0), as_points(points, "points", dimensions=(2, 3))
    return centroids(cloud, size) if cloud.shape[0] else cloud


@public
def normals(points: ArrayLike, *, count: int = 16) -> Array:
    """The direction in which each point's neighbours vary least.

    A lidar's nearest neighbours lie along one ring, so thin its cloud with `voxel_downsample` first.

    Parameters
    ----------
    points : array, shape (N, 2) or (N, 3)
        The cloud.
    count : int
        The neighbours to use, with the point itself: at most 16.

    Returns
    -------
    normals : float64 array, shape (N, 2) or (N, 3)
        Unit vectors that face the origin, where a scanner stands.

    Examples
    --------
    >>> abs(normals([(0, 0, 2), (1, 0, 2), (0, 1, 2)])[0] - (0, 0, -1)).round(6).tolist()
    [0.0, 0.0, 0.0]
    """
    count, cloud = integer(count, "count", least=3, most=LEAF), as_points(points, "points", dimensions=(2, 3))
    xp, (total, dimensions) = namespace(cloud), cloud.shape
    if total == 0:
        return cloud
    if total < dimensions:
        raise ValueError(f"points must have at least {dimensions} rows to give a normal, got {total}")
    local = cloud - xp.mean(cloud, axis=0)
    local = local / (xp.max(xp.abs(local)) + 1e-300)
    searchable = as_searchable(local)
    rows = find_neighbors(searchable, build_tree(searchable), min(count, total), ANY_DISTANCE)
    found = fit_normals(local, rows)[:, :-1]
    return xp.where(xp.sum(found * cloud, axis=1, keepdims=True) > 0, -found, found)
