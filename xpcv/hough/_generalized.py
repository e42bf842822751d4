"""The generalized Hough transform (Ballard 1981)."""

import dataclasses
import itertools
import math
from typing import Any

from xpcv._typing import Array, ChannelAxis, Progress
from xpcv.backend.arrays import as_array, device, like, namespace, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, true_positions
from xpcv.backend.progress import track
from xpcv.backend.records import Rows
from xpcv.cluster._nearest import nearest
from xpcv.color._gray import gray_planes
from xpcv.filters._taps import checked_sigma
from xpcv.fit._clouds import thinned
from xpcv.geometry._matrices import identity, invert
from xpcv.hough._offset_voting import EdgePoints, Witnesses, apart, edge_points, elect_centers, unrivalled

_OUTLINE_POINTS, _DIRECTIONS = 256, 36
# An edge point votes for the template's points whose direction is within this of its own.
_SPREAD = math.radians(10)


@dataclasses.dataclass(frozen=True, eq=False)
class Placements(Rows):
    """Where a template's centre lies, turned by `angles` and grown by `scales`.

    `votes` counts the template's edge pixels found there, by how closely; `coverage` is the share found.
    """

    centers: Array
    angles: Array
    scales: Array
    votes: Array
    coverage: Array


class _Shape:
    """A template's outline about its centre, and for each direction the offsets back to that centre."""

    def __init__(self, plane: Array, sigma: float) -> None:
        xp, edges = namespace(plane), edge_points(plane, sigma)
        self.length = edges.xy.shape[0]
        if self.length < 8:
            raise ValueError("template must show an outline, with a margin around it, but has no edges")
        center = like([(side - 1) / 2 for side in plane.shape[:0:-1]], edges.xy)
        self.xy, self.normals = (
            thinned(each, _OUTLINE_POINTS) for each in (edges.xy - center, edges.normals)
        )
        self.radius = float(xp.sqrt(xp.sum(xp.var(self.xy, axis=0))))
        bins = xp.arange(_DIRECTIONS, dtype=xp.float64, device=device(plane))[:, None] * (
            math.pi / _DIRECTIONS
        )
        alike = xp.abs(xp.cos(bins - xp.atan2(self.normals[:, 1], self.normals[:, 0]))) > math.cos(_SPREAD)
        order = xp.argsort(xp.astype(~alike, xp.int8), axis=1)[
            :, : int(xp.max(xp.count_nonzero(alike, axis=1)))
        ]
        self.table = xp.where(
            xp.take_along_axis(alike, order, axis=1)[..., None], -gather(self.xy, order), xp.nan
        )

    def overlap(self, weak: Array, strong: Array) -> Array:
        """Whether rows from `place` put the outline on one object."""
        return apart(weak[..., 6:], strong[..., 6:]) < 0.7 * self.radius * strong[..., 3]

    def place(
        self,
        edges: EdgePoints,
        witnesses: Witnesses,
        size: Any,
        angle: float,
        scale: float,
        least: float,
        count: int | None,
    ) -> Array:
        """Rows of x, y, angle, scale, coverage, closeness and the outline's centroid, for one pose."""
        xp, cell = namespace(self.xy), max(1.5, 0.05 * scale * self.radius)
        direction = (xp.atan2(edges.normals[:, 1], edges.normals[:, 0]) - angle) * (_DIRECTIONS / math.pi)
        kinds = xp.astype(xp.round(direction), xp.int32) % _DIRECTIONS
        turn = like([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]], self.xy)
        turns = xp.broadcast_to(scale * turn[:1, :], edges.xy.shape)
        votes = least * self.xy.shape[0] * cell
        centers, _ = elect_centers(edges.xy, turns, kinds, self.table, size, cell, votes, count)
        if centers.shape[0] == 0:
            return xp.zeros((0, 8), dtype=xp.float64, device=device(centers))
        outline, normals = scale * self.xy @ turn, self.normals @ turn
        for reach in (2 * cell, cell + 0.5, cell + 0.5):
            found, cosine = witnesses.along(centers[:, None, :] + outline, normals, reach)
            misses = xp.sum((found - centers[:, None, :] - outline) * normals, axis=2)
            weights = xp.where(cosine != 0, 1 - (misses / reach) ** 2, 0.0)
            weighted = (weights[..., None] * normals).mT
            centers = (
                centers
                + (invert(weighted @ normals + identity(2, turn)) @ (weighted @ misses[..., None]))[..., 0]
            )
        coverage, closeness = xp.mean(xp.astype(cosine != 0, xp.float64), axis=1), xp.mean(weights, axis=1)
        pose = [xp.full_like(coverage, each) for each in (angle, scale)]
        scores = xp.stack([*pose, coverage, closeness], axis=1)
        return xp.concat([centers, scores, centers + xp.mean(outline, axis=0)], axis=1)[coverage >= least]


def _unborrowed(shape: _Shape, rows: Array) -> Array:
    """Drop partial placements that mostly lie along the outlines of clearly more complete ones."""
    xp, x, y = namespace(rows), shape.xy[:, 0], shape.xy[:, 1]
    cos, sin = (rows[:, 3:4] * turn(rows[:, 2:3]) for turn in (xp.cos, xp.sin))
    outlines = xp.stack([rows[:, :1] + cos * x - sin * y, rows[:, 1:2] + sin * x + cos * y], axis=2)
    reach = shape.radius * (rows[:, 3:4] + rows[:, 3])
    lends = (apart(rows[:, None, :], rows[None, ...]) < reach) & (rows[:, 4:5] < 0.8 * rows[:, 4])
    keep = xp.ones(rows.shape[0], dtype=xp.bool, device=device(rows))
    for row in to_numpy(true_positions(xp.any(lends, axis=1))).tolist():
        lenders = xp.reshape(gather(outlines, true_positions(lends[row, :])), (-1, 2))
        close = max(2.0, shape.length / x.shape[0] * float(rows[row, 3]))
        borrowed = xp.mean(xp.astype(nearest(outlines[row, ...], lenders, 1)[1] < close**2, xp.float64))
        keep[row] = borrowed < rows[row, 4] / 2
    return gather(rows, true_positions(keep))


def _values(values: Any, name: str, **limits: float) -> list[float]:
    listed = to_numpy(as_array(values, name))
    if listed.ndim > 1 or listed.size == 0:
        raise ValueError(f"{name} must list at least one value, got shape {listed.shape}")
    return [number(value, name, **limits) for value in listed.reshape(-1).tolist()]


@public
def generalized(
    image: Any,
    template: Any,
    *,
    angles: Any = (0.0,),
    scales: Any = (1.0,),
    count: int | None = None,
    min_coverage: float = 0.6,
    sigma: float = 1.5,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
    progress: Progress = False,
) -> Any:
    """Where the outline in `template` appears, dark or light, as `Placements`, most votes first.

    Parameters
    ----------
    angles, scales
        The values to try. Steps of about 6° and 10% miss nothing between them.
    min_coverage
        The share of the outline that must be found.

    >>> import numpy
    >>> template = numpy.pad(numpy.tri(21), 5)
    >>> generalized(numpy.pad(template, ((7, 9), (20, 3))), template).centers.round(1).tolist()
    [[35.0, 22.0]]
    """
    planes, layout, _ = gray_planes(image, channel_axis, mask, centered=True)
    pattern, pattern_layout, _ = gray_planes(template, name="template", centered=True)
    if pattern_layout.batch:
        raise ValueError(f"template must be one image, got a batch of shape {pattern_layout.batch}")
    poses = list(itertools.product(_values(angles, "angles"), _values(scales, "scales", above=0, most=1e4)))
    count = None if count is None else integer(count, "count")
    least, sigma = number(min_coverage, "min_coverage", least=0.1, most=1), checked_sigma(sigma)
    xp, shape = namespace(planes), _Shape(like(pattern, planes), sigma)
    results, tried = [], 256 if count is None else 16 + 4 * count
    reach = shape.radius * max(scale for _, scale in poses)
    for index in range(planes.shape[0]):
        edges = edge_points(planes[index : index + 1, ...], sigma)
        found = [xp.zeros((0, 8), dtype=xp.float64, device=device(planes))]
        if edges.xy.shape[0] >= 8:
            witnesses = Witnesses(edges)
            for pose in track(poses, "Angles and scales", progress):
                found.append(shape.place(edges, witnesses, planes.shape[1:], *pose, least, tried))
        rows = xp.concat(found)
        best = unrivalled(rows, xp.round(rows[:, 5] * 1e6), count, shape.overlap, rows[:, 6], reach)
        rows = _unborrowed(shape, gather(rows, best))
        votes = xp.astype(xp.round(rows[:, 5] * shape.length), xp.int64)
        results.append(Placements(rows[:, :2], rows[:, 2], rows[:, 3], votes, rows[:, 4]))
    return layout.ragged(results)
