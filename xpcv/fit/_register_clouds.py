"""Registering clouds from any pose, by fast point feature histograms (Rusu, Blodow and Beetz, 2009)."""

import math

from xpcv._typing import Array, ArrayLike, Rng
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import as_points, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import cache_chunks, gather, host_step, sum_by_index, true_positions
from xpcv.features import match
from xpcv.fit._clouds import ANY_DISTANCE, thinned
from xpcv.fit._icp import icp
from xpcv.fit._normals import fit_normals
from xpcv.fit._ransac import ransac
from xpcv.fit._result import Fit
from xpcv.fit._voxels import centroids
from xpcv.geometry import Rigid
from xpcv.geometry._kdtree import LEAF, as_searchable, build_tree, find_neighbors

_SUBSETS, _BINS = 4, 11
_NEIGHBORS = _SUBSETS * LEAF
_USUAL_CELLS, _MAX_CELLS = 4000, 100_000  # matching takes their square
_THRESHOLD, _SAMPLES = 1.5, 100_000  # of RANSAC, in voxels
# Like surfaces give every pair of clouds some poses with support. The true one has this many times more.
_MIN_LEAD, _MIN_MATCHES = 2.0, 12


@op("register_clouds")
def wide_neighborhoods(points: Array, subsets: int) -> Array:
    """For each of (N, 3) float32 points, its 16 nearest rows, and then the 16 nearest in each subset.

    A tree gives few neighbours, so a wide neighbourhood is put together from every `subsets`th row.
    """
    xp = namespace(points)

    def nearest(first: int, step: int) -> Array:
        tree = build_tree(xp.asarray(points[first::step, :], copy=True))
        return first + step * find_neighbors(points, tree, LEAF, ANY_DISTANCE)

    return xp.concat([nearest(0, 1), *(nearest(first, subsets) for first in range(subsets))], axis=1)


def _histograms(points: Array, normals: Array, rows: Array, part: slice, bins: int) -> Array:
    xp, rows = namespace(points), rows[part, :]
    lines = [gather(points[:, axis], rows) - points[part, axis : axis + 1] for axis in range(3)]
    own = [normals[part, axis : axis + 1] for axis in range(3)]
    others = [gather(normals[:, axis], rows) for axis in range(3)]
    length, rise, fall, bend = (
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
        for a, b in ((lines, lines), (lines, own), (lines, others), (own, others))
    )
    # A cloud has no outside, so each normal faces the side that its neighbours lie on.
    side = xp.sign(xp.sum(rise, axis=1, keepdims=True)) / (xp.sqrt(length) + 1e-9)
    angles = xp.stack(
        [(1 + side * rise) / 2, (1 + side * xp.sign(bend) * fall) / 2, xp.sqrt(1.0001 - bend**2)], axis=1
    )
    count = rows.shape[0] * 3
    firsts = xp.reshape(xp.arange(count, device=device(points)) * bins, (-1, 3, 1))
    slots = firsts + xp.astype(clamp(angles * bins, 0, bins - 1), xp.int64)
    return xp.astype(
        xp.reshape(sum_by_index(xp.reshape(slots, (-1,)), count * bins), (-1, 3 * bins)), xp.float32
    )


@op("register_clouds")
def angle_histograms(points: Array, normals: Array, rows: Array, bins: int) -> Array:
    """(N, 3 `bins`) counts of the angles between a normal, those of its `rows`, and the lines to them."""
    parts = cache_chunks(rows.shape[0], rows.shape[1], points)
    return namespace(points).concat([_histograms(points, normals, rows, part, bins) for part in parts])


def _describe(cloud: Array, voxel: float) -> Array:
    xp = namespace(cloud)
    local = (cloud - xp.mean(cloud, axis=0)) / voxel
    points = as_searchable(local)
    rows = wide_neighborhoods(points, _SUBSETS)
    normals, rows = xp.astype(fit_normals(local, rows[:, :LEAF]), xp.float32), rows[:, LEAF:]
    simple = angle_histograms(points, normals, rows, _BINS)
    parts = cache_chunks(rows.shape[0], _NEIGHBORS, points)
    return xp.sqrt(simple + xp.concat([xp.mean(gather(simple, rows[part, 1::3]), axis=1) for part in parts]))


@host_step
def _usual_voxel(cloud: Array) -> float:
    xp = namespace(cloud)
    voxel = math.sqrt(float(xp.sum(xp.var(cloud, axis=0)))) / 16 or 1.0
    for _ in range(3):  # a surface's cells grow with the square of their fineness
        voxel *= math.sqrt(centroids(cloud, voxel).shape[0] / min(_USUAL_CELLS, cloud.shape[0] / 2))
    return voxel


@public
def register_clouds(source: ArrayLike, target: ArrayLike, *, voxel: float | None = None, rng: Rng = 0) -> Fit:
    """The rigid transform that lays `source` on `target`, from any pose.

    The clouds are thinned, their points are matched by the shape around them, RANSAC finds the pose and `icp`
    refines it. The fit fails unless that pose has twice the support of any other.

    Parameters
    ----------
    source, target : array, shape (N, 3)
        Scans of surfaces, which may overlap only in part.
    voxel : float, optional
        The spacing at which shapes are compared. By default, that which leaves about 4000 points.

    Returns
    -------
    fit : Fit
        As `icp` gives it, with a `Rigid` model.
    """
    clouds = [as_points(source, "source", dimensions=(3,)), as_points(target, "target", dimensions=(3,))]
    xp = namespace(*clouds)
    size = None if voxel is None else number(voxel, "voxel", above=0)
    few = clouds
    if min(cloud.shape[0] for cloud in clouds) >= _NEIGHBORS:
        size = size or _usual_voxel(thinned(min(clouds, key=lambda each: each.shape[0]), 16 * _USUAL_CELLS))
        few = [centroids(cloud, size) for cloud in clouds]
    fewest, most = sorted(each.shape[0] for each in few)
    if size is None or fewest < _NEIGHBORS:
        return Fit.failed(
            f"too few points: a cloud fills {fewest} voxels of the {_NEIGHBORS} needed", clouds[0]
        )
    if most > _MAX_CELLS:
        raise ValueError(f"voxel must leave at most {_MAX_CELLS} points, but {size:g} leaves {most}")

    pairs = match(_describe(few[0], size), _describe(few[1], size), ratio=None).pairs
    before, after = gather(few[0], pairs[:, 0]), gather(few[1], pairs[:, 1])
    threshold, reason = (
        _THRESHOLD * size,
        "no pose stands out: the clouds are unrelated, or plain or symmetric",
    )
    rough = ransac(Rigid, before, after, threshold=threshold, max_iterations=_SAMPLES, rng=rng)
    if not rough:
        return Fit.failed(reason, clouds[0], rough.iterations)
    if not (found := icp(clouds[0], clouds[1], start=rough.model, max_distance=2 * threshold)):
        return found
    misses = xp.linalg.vector_norm(found.model(before) - after, axis=1)
    support, rest = int(xp.count_nonzero(misses < threshold)), true_positions(misses > 3 * threshold)
    needed = math.ceil(support / _MIN_LEAD)
    if support < _MIN_MATCHES or ransac(
        Rigid, gather(before, rest), gather(after, rest), threshold=threshold, min_inliers=needed, rng=rng
    ):
        return Fit.failed(reason, clouds[0], rough.iterations)
    return found
