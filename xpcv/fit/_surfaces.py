"""The surface that a cloud samples, where its nearest neighbours do not show it.

Those of a lidar's point lie along one ring, and those of a noisy cloud within its thickness. The centroids of
the cells of a grid are even and smooth, so their neighbours do.
"""

import copy

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.primitives import gather, scatter, sum_by_index, true_positions
from xpcv.fit._clouds import Cloud, thinned
from xpcv.fit._estimator import moments
from xpcv.fit._normalization import EXTENT

# By the points' dimensions, the most cells wanted. Each should hold a few points, and a surface has so many.
_MAX_CELLS, _POINTS_PER_CELL, _MIN_CELLS = {2: 400, 3: 8000}, 3, 16
_TRIAL_CELL, _TRIAL_POINTS, _GROWTH = EXTENT / 16, 4096, 1.4
# A patch is flat if its variance along the normal is at most this fraction of the next, and that is at least
# this fraction of the largest. On a surface, this fraction of the patches is.
_MAX_ROUGHNESS, _MIN_BREADTH, _MIN_FLAT = 0.04, 0.05, 0.5
_CORNER_ROUGHNESS = 0.2


def _cells(points: Array, size: float) -> tuple[Array, Array]:
    """The number of each point's cell, and a row from each cell."""
    xp, cells = namespace(points), namespace(points).floor(points / size + 0.37) % 2**17
    keys = cells[:, 0]
    for axis in range(1, points.shape[1]):
        keys = keys * 2**17 + cells[:, axis]
    order = xp.argsort(keys)
    keys = xp.take(keys, order)
    starts = xp.concat([xp.ones(1, dtype=xp.bool, device=device(keys)), keys[1:] != keys[:-1]])
    numbers = xp.cumulative_sum(xp.astype(starts, xp.int32), dtype=xp.int32) - 1
    return scatter(xp.empty_like(numbers), order, numbers, "set"), xp.take(order, true_positions(starts))


def evened(points: Array, size: float) -> Array:
    """One point from each cell, so that a scanner's near ground does not outvote its far walls."""
    return gather(points, namespace(points).sort(_cells(points, size)[1]))


def _patch_normals(centroids: Cloud, weights: Array) -> Array:
    """As `fit_normals`, but the normal is zero where a patch is only a line, or is a corner."""
    xp, rows = namespace(weights), centroids.patches(centroids.points)
    variances, axes = xp.linalg.eigh(moments(gather(centroids.points, rows), gather(weights, rows))[1])
    is_broad = variances[:, 1:2] > _MIN_BREADTH * variances[:, -1:]
    roughness = xp.where(is_broad, variances[:, :1] / variances[:, 1:2], 1.0)
    return xp.concat([xp.where(roughness < _CORNER_ROUGHNESS, axes[..., 0], 0.0), roughness], axis=1)


def with_surface(cloud: Cloud) -> Cloud | None:
    """The cloud with the normals and spacing of the finest grid on which it is a surface, if there is one."""
    xp, (total, dimensions) = namespace(cloud.points), cloud.points.shape
    wanted = min(_MAX_CELLS[dimensions], total / _POINTS_PER_CELL)
    occupied = _cells(thinned(cloud.points, _TRIAL_POINTS), _TRIAL_CELL)[1].shape[0]
    size = _TRIAL_CELL * (occupied / wanted) ** (1 / (dimensions - 1))
    flat = 0.0
    while True:
        owners, rows = _cells(cloud.points, size)
        if (count := rows.shape[0]) < _MIN_CELLS:
            return None
        sums = sum_by_index(
            owners, count, xp.concat([cloud.points, xp.ones_like(cloud.points[:, :1])], axis=1)
        )
        if count < 2 * wanted:
            # Cells that only graze a noisy surface hold few points, and count for little.
            centroids = Cloud(sums[:, :-1] / sums[:, -1:])
            normals = _patch_normals(centroids, sums[:, -1] ** (0 if cloud.statistics.is_scan else 2))
            finer, flat = flat, int(xp.count_nonzero(normals[:, -1] < _MAX_ROUGHNESS)) / count
            if flat > _MIN_FLAT:
                break
            if _MIN_FLAT / 2 < flat < finer:  # the cells have outgrown the noise, and meet the shape's detail
                return None
        size *= _GROWTH
    surface = copy.copy(cloud)
    surface.cell, surface.normals = size, (normals, owners)
    surface.statistics = cloud.statistics._replace(
        spacing=max(size, cloud.statistics.spacing), is_surface=True
    )
    return surface
