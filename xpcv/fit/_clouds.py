"""Point clouds as ICP sees them: searchable, with a spacing and normals."""

import functools
import math
from typing import Any, NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, device, host_namespace, like, namespace, to_numpy
from xpcv.backend.checks import as_points
from xpcv.backend.primitives import gather
from xpcv.fit._normals import fit_leaf_normals, fit_normals
from xpcv.geometry._kdtree import as_searchable, build_tree, find_neighbors, match_points

ANY_DISTANCE = 1e17
_GOLDEN = round((math.sqrt(5) - 1) / 2 * 2**32)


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


@functools.lru_cache(maxsize=16)
def _spread_rows(total: int, count: int) -> Array:
    steps = host_namespace.arange(count + 1)
    runs = steps * total // count
    return runs[:-1] + ((steps[:-1] * _GOLDEN & 2**32 - 1) * (runs[1:] - runs[:-1]) >> 32)


def thinned(points: Array, count: int) -> Array:
    """At most `count` rows: one from each equal run, at a place that keeps no step with scan lines."""
    if (total := points.shape[0]) <= count:
        return points
    return gather(points, like(_spread_rows(total, count), points))


def without_repeats(points: Array) -> Array:
    """The distinct rows, in their order. Equal rows are neighbours along a slanted direction."""
    xp = namespace(points)
    order = xp.argsort(sum(points[:, axis] * math.pi**axis for axis in range(points.shape[1])))
    ordered = gather(points, order)
    later = order[1:][xp.any(ordered[1:, :] != ordered[:-1, :], axis=1)]
    return gather(points, xp.sort(xp.concat([order[:1], later])))


class Texture(NamedTuple):
    """The usual distance between neighbours, how far from flat they lie, and whether they form a surface."""

    spacing: float
    thickness: float
    is_surface: bool
    has_repeats: bool


class Cloud:
    """Searchable points. In a `dense` cloud, each leaf of the tree is small enough to share one normal."""

    def __init__(self, points: Array, dense: bool = False) -> None:
        self.points, self.dense, self.tree = points, dense, build_tree(as_searchable(points))

    def _patches(self, points: Array) -> Array:
        total, size = self.points.shape
        return find_neighbors(as_searchable(points), self.tree, min(total, 5 * size - 5), ANY_DISTANCE)

    @functools.cached_property
    def texture(self) -> Texture:
        xp, probes = namespace(self.points), thinned(self.points, 64)
        rows = self._patches(probes)
        gaps = xp.sqrt(xp.sum((gather(self.points, rows) - probes[:, None, :]) ** 2, axis=2))
        shapes = fit_normals(self.points, rows)
        ordered = xp.sort(xp.stack([gaps[:, -1], shapes[:, -1], gaps[:, min(1, gaps.shape[1] - 1)]]), axis=1)
        reaches, roughnesses, nearest = to_numpy(ordered).tolist()
        reach, roughness = reaches[len(reaches) // 2], roughnesses[len(reaches) // 2]
        # A surface whose normals never point some way, such as a single plane, could slide that way.
        turning = float(xp.linalg.eigvalsh(shapes[:, :-1].mT @ shapes[:, :-1])[0]) / probes.shape[0]
        is_surface = self.points.shape[0] >= 50 and roughness < 0.08 and turning > 0.01
        return Texture(
            reach / 2, reach * math.sqrt(max(roughness, 0)), is_surface, nearest[len(nearest) // 8] == 0
        )

    @functools.cached_property
    def normals(self) -> tuple[Array, Array]:
        """Rows that start with a normal, and for each point the row of its own."""
        xp, (total, size) = namespace(self.points), self.points.shape
        if self.dense:
            return fit_leaf_normals(self.tree[0], self.tree[1][:total], size)
        own = xp.arange(total, dtype=xp.int32, device=device(self.points))
        return fit_normals(self.points, self._patches(self.points)), own

    def match(self, points: Array, matrix: Array, limit: float = ANY_DISTANCE) -> tuple[Array, Array, Array]:
        return match_points(points, matrix, self.points, self.tree, limit)
