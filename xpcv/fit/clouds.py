"""Point clouds as ICP sees them: searchable, with a spacing, and with normals worked out on demand."""

import math
from typing import Any

from xpcv.backend.arrays import Array, as_array, device, namespace, to_numpy
from xpcv.backend.checks import as_points
from xpcv.backend.primitives import gather, scatter
from xpcv.fit.kdtree import as_searchable, build_tree, find_neighbors, fit_normals, match_points

ANY_DISTANCE = 1e17
_GOLDEN = (math.sqrt(5) - 1) / 2


def as_cloud(cloud: Any, name: str) -> Array:
    """(N, D) points, or those of the true pixels of a bool image in raster order."""
    cloud = as_array(getattr(cloud, "xy", cloud), name)
    xp = namespace(cloud)
    if cloud.dtype == xp.bool and cloud.ndim == 2:
        return xp.astype(xp.stack(xp.nonzero(cloud)[::-1], axis=1), xp.float64)
    if cloud.ndim == 2 and cloud.shape[1] > 3:
        raise ValueError(
            f"{name} must be (N, 2) or (N, 3) points or a bool edge image, got shape {cloud.shape}"
        )
    return as_points(cloud, name, dimensions=(2, 3))


def thinned(points: Array, count: int) -> Array:
    """At most `count` rows: one from each equal run, at a place that keeps no step with scan lines."""
    xp, total = namespace(points), points.shape[0]
    if total <= count:
        return points
    runs = xp.arange(count + 1, device=device(points)) * total // count
    within = (xp.arange(count, device=device(points)) * round(_GOLDEN * 2**20)) & (2**20 - 1)
    return gather(points, runs[:-1] + ((within * (runs[1:] - runs[:-1])) >> 20))


class Cloud:
    """`spacing` is the usual distance between neighbours, and `thickness` how far from flat they lie."""

    def __init__(self, points: Array) -> None:
        xp, (total, size) = namespace(points), points.shape
        self.points, self.tree = points, build_tree(as_searchable(points))
        self._patch = min(total, 5 * size - 5)
        self._normals = xp.zeros_like(points)
        self._known = xp.zeros(total, dtype=xp.bool, device=device(points))
        probes = thinned(points, 64)
        rows = self._patches(probes)
        reach = xp.linalg.vector_norm(gather(points, rows[:, -1]) - probes, axis=1)
        shapes = fit_normals(points, rows)
        middle = xp.sort(xp.stack([reach, shapes[:, -1]]), axis=1)[:, probes.shape[0] // 2]
        reach, roughness = to_numpy(middle).tolist()
        self.spacing: float = reach / 2
        self.thickness = reach * math.sqrt(max(roughness, 0))
        # A surface whose normals never point some way, such as a single plane, could slide that way.
        turning = float(xp.linalg.eigvalsh(shapes[:, :-1].mT @ shapes[:, :-1])[0]) / probes.shape[0]
        self.is_surface = total >= 50 and roughness < 0.03 and turning > 0.01

    def _patches(self, points: Array) -> Array:
        return find_neighbors(as_searchable(points), self.tree, self._patch, ANY_DISTANCE)

    def match(self, points: Array, matrix: Array, limit: float = ANY_DISTANCE) -> tuple[Array, Array, Array]:
        return match_points(points, matrix, self.points, self.tree, limit)

    def normals(self, rows: Array) -> Array:
        xp = namespace(rows)
        new = rows[~xp.take(self._known, rows)]
        if new.shape[0]:
            found = fit_normals(self.points, self._patches(gather(self.points, new)))
            scatter(self._normals, new, found[:, :-1], "set")
            scatter(self._known, new, True, "set")
        return gather(self._normals, rows)
