"""Point clouds as ICP sees them: searchable, with a spacing and normals."""

import functools
import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, host_namespace, like, namespace, to_numpy
from xpcv.backend.checks import as_points
from xpcv.backend.constants import table
from xpcv.backend.primitives import gather
from xpcv.fit._normals import fit_leaf_normals, fit_normals
from xpcv.geometry._kdtree import as_searchable, build_tree, find_neighbors, match_points

ANY_DISTANCE = 1e17
_NEIGHBORS = {2: 5, 3: 10}  # that give a normal, by the points' dimensions
_PROBES = 64  # the points whose neighbourhoods stand for the cloud's
# A surface has so many points, at most this fraction of its local variance along the normal, and normals
# that vary this much in every direction. The last rules out a single plane, on which steps could slide.
_MIN_SURFACE_POINTS, _MAX_ROUGHNESS, _MIN_NORMAL_VARIANCE = 50, 0.08, 0.01
# Twice the neighbours lie twice as far along a line, and √2 times on a surface. In an uneven cloud, the
# sparsest tenth has this many times the spacing of the densest.
_LINE_GROWTH, _UNEVEN = 1.75, 2.5
_GOLDEN = round((math.sqrt(5) - 1) / 2 * 2**32)


def as_cloud(cloud: ArrayLike, name: str) -> Array:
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


@functools.lru_cache(maxsize=64)
def _spread_rows(total: int, count: int) -> Array:
    steps = host_namespace.arange(count + 1)
    runs = steps * total // count
    return runs[:-1] + ((steps[:-1] * _GOLDEN & 2**32 - 1) * (runs[1:] - runs[:-1]) >> 32)


def thinned(points: Array, count: int) -> Array:
    """At most `count` rows: one from each equal run, at an offset that does not alias with scan lines."""
    if (total := points.shape[0]) <= count:
        return points
    return gather(points, like(_spread_rows(total, count), points))


def without_repeats(points: Array) -> Array:
    """The distinct rows, in their order. Equal rows are neighbours along a slanted direction."""
    xp = namespace(points)
    order = xp.argsort(xp.sum(points * like([1, math.pi, math.pi**2][: points.shape[1]], points), axis=1))
    ordered = gather(points, order)
    later = order[1:][xp.any(ordered[1:, :] != ordered[:-1, :], axis=1)]
    return gather(points, xp.sort(xp.concat([order[:1], later])))


class CloudStatistics(NamedTuple):
    """The usual distance between neighbours, how far from flat they lie, and whether they form a surface."""

    spacing: float
    thickness: float
    is_surface: bool
    # The distance to the very nearest neighbour, for the nearer third of the points.
    gap: float
    has_repeats: bool
    # Whether the points lie along lines, or far more densely here than there, as a scanner leaves them.
    is_scan: bool


class Cloud:
    """Searchable points. In a `dense` cloud, each leaf of the tree is small enough to share one normal."""

    cell = 0.0  # of the grid that the normals come from, if they do

    def __init__(self, points: Array, dense: bool = False) -> None:
        self.points, self.dense, self.tree = points, dense, build_tree(as_searchable(points))

    def patches(self, points: Array) -> Array:
        total, size = self.points.shape
        return find_neighbors(as_searchable(points), self.tree, min(total, _NEIGHBORS[size]), ANY_DISTANCE)

    @functools.cached_property
    def statistics(self) -> CloudStatistics:
        xp, probes = namespace(self.points), thinned(self.points, _PROBES)
        rows = self.patches(probes)
        gaps = xp.sqrt(xp.sum((gather(self.points, rows) - probes[:, None, :]) ** 2, axis=2))
        normals, last = fit_normals(self.points, rows), rows.shape[1] - 1
        ordered = xp.sort(
            xp.stack(
                [
                    gaps[:, -1],
                    normals[:, -1],
                    gaps[:, min(1, last)],
                    gaps[:, last // 2],
                    gaps[:, last // 2 * 2],
                ]
            ),
            axis=1,
        )
        radii, roughnesses, nearest, inner, outer = to_numpy(ordered).tolist()
        radius, roughness = radii[len(radii) // 2], roughnesses[len(radii) // 2]
        normal_variance = float(xp.linalg.eigvalsh(normals[:, :-1].mT @ normals[:, :-1])[0]) / probes.shape[0]
        is_surface = (
            self.points.shape[0] >= _MIN_SURFACE_POINTS
            and roughness < _MAX_ROUGHNESS
            and normal_variance > _MIN_NORMAL_VARIANCE
        )
        is_uneven = radii[-1 - len(radii) // 10] > _UNEVEN * radii[len(radii) // 10]
        return CloudStatistics(
            radius / 2,
            radius * math.sqrt(max(roughness, 0)),
            is_surface,
            nearest[len(nearest) // 3],
            nearest[len(nearest) // 8] == 0,
            self.points.shape[1] == 3
            and (is_uneven or outer[len(outer) // 2] > _LINE_GROWTH * inner[len(inner) // 2]),
        )

    @functools.cached_property
    def normals(self) -> tuple[Array, Array]:
        """Rows that start with a normal, and for each point the row of its own."""
        xp, (total, size) = namespace(self.points), self.points.shape
        if self.dense:
            return fit_leaf_normals(self.tree[0], self.tree[1][:total], size)
        own = xp.arange(total, dtype=xp.int32, device=device(self.points))
        return fit_normals(self.points, self.patches(self.points)), own

    def match(self, points: Array, matrix: Array, limit: float = ANY_DISTANCE) -> tuple[Array, Array, Array]:
        return match_points(points, matrix, self.points, self.tree, limit)

    def offsets(self, points: Array, rows: Array) -> tuple[Array, Array]:
        """The normals at some rows, and how far along them the rows lie from as many points."""
        patches, owners = self.normals
        normals = gather(patches, gather(owners, rows))[:, :-1]
        return normals, (normals * (gather(self.points, rows) - points)) @ table(
            (1.0,) * points.shape[1], "float64", points
        )
