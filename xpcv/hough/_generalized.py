"""The generalized Hough transform (Ballard, 1981)."""

import itertools
import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage, Progress
from xpcv.backend.arrays import as_array, device, like, map_arrays, namespace, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import notify, op
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather, true_positions
from xpcv.backend.progress import track
from xpcv.backend.records import Rows, record
from xpcv.cluster._nearest import nearest
from xpcv.color._gray import gray_planes
from xpcv.filters._taps import checked_sigma
from xpcv.geometry._matrices import identity, invert
from xpcv.hough._offset_voting import (
    MIN_COSINE,
    MIN_EDGE_POINTS,
    EdgePoints,
    apart,
    edge_points,
    flat_centers,
    supporting_edges,
    suppress_overlaps,
    vote_for_centers,
)

_OUTLINE_POINTS, _DIRECTIONS = 256, 36
# An edge point votes for the template's points whose direction is within this of its own.
_SPREAD = math.radians(10)
_MIN_CELL, _CELL_PER_RADIUS = 1.5, 0.05
_CENTERS_PER_POSE = 256
_DAMPING = 1.0  # a straight piece of outline fixes only one coordinate
_SAME_OBJECT = 0.7  # of the outline's radius, between centroids
_PARTIAL = 0.8  # of the coverage of another placement
_X, _Y, _COVERAGE, _CLOSENESS, _ANGLE, _SCALE, _CENTROID = range(7)  # the columns of a candidate


@record
class Placements(Rows):
    """Where a template was found, most votes first.

    Attributes
    ----------
    centers : float64 array, shape (N, 2)
        Where the template's centre lies.
    angles, scales : float64 array, shape (N,)
        The rotation and the scale of the template there, among those that were tried.
    votes : int64 array, shape (N,)
        The template's edge pixels that were found, weighted by how closely.
    coverage : float64 array, shape (N,)
        The fraction of them that were found.
    """

    centers: Array
    angles: Array
    scales: Array
    votes: Array
    coverage: Array


class _Outline(NamedTuple):
    """Some of a template's `length` edge points about its centre, on the host."""

    xy: Array
    normals: Array
    length: int
    radius: float
    offsets: Array  # for each direction, from the points that have it back to the centre; then NaN


def _trace_template(template: ArrayLike, sigma: float) -> _Outline:
    template = to_numpy(as_array(template, "template"))
    plane, layout, _ = gray_planes(template, name="template", centered=True, narrow=True)
    if layout.batch:
        raise ValueError(f"template must be one image, got a batch of shape {layout.batch}")
    xp, edges = namespace(plane), edge_points(plane, sigma)
    if (length := edges.xy.shape[0]) < MIN_EDGE_POINTS:
        raise ValueError("template must show an outline, with a margin around it, but has no edges")
    # Steps of the golden ratio keep no step with the rows of the template.
    rows = xp.sort(xp.argsort(xp.arange(length) * 0.6180339887 % 1)[:_OUTLINE_POINTS])
    xy = gather(edges.xy, rows) - like([(side - 1) / 2 for side in plane.shape[:0:-1]], edges.xy)
    normals, bins = gather(edges.normals, rows), xp.arange(_DIRECTIONS)[:, None] * (math.pi / _DIRECTIONS)
    alike = xp.abs(xp.concat([xp.cos(bins), xp.sin(bins)], axis=1) @ normals.T) > math.cos(_SPREAD)
    # Both directions and points ascend in this list, so a point's place in its row is its rank there.
    pairs = true_positions(alike)
    direction, point = pairs // xy.shape[0], pairs % xy.shape[0]
    place = xp.arange(pairs.shape[0]) - xp.searchsorted(direction, direction)
    offsets = xp.full((_DIRECTIONS, int(xp.max(place)) + 1, 2), xp.nan)
    offsets[direction, place] = -gather(xy, point)
    radius = math.sqrt(xp.sum((xy - xp.sum(xy, axis=0) / xy.shape[0]) ** 2) / xy.shape[0])
    return _Outline(xy, normals, length, radius, offsets)


@op("generalized")
def fit_outlines(
    centers: Array,
    edges: EdgePoints,
    outline: Array,
    tolerances: tuple[float, ...],
    min_cosine: float,
    damping: float,
) -> Array:
    """(x, y, coverage, closeness) for (B, K, 2) centres: a Gauss-Newton step for each of `tolerances`.

    `outline` is (M, 4): points about the centre, and their normals.
    """
    xp, xy, normals = namespace(centers), outline[:, :2], outline[:, 2:]
    shape, (centers, images) = centers.shape[:2], flat_centers(centers)
    rows = xp.empty((centers.shape[0], 4), dtype=xp.float64, device=device(centers))
    for part in chunks(centers.shape[0], outline.shape[0] * 4 * int(tolerances[0] + 2), 2**19):
        fit = centers[part, :]
        for tolerance in tolerances:
            found, cosine = supporting_edges(
                edges, images[part], fit[:, None, :] + xy, normals, tolerance, min_cosine
            )
            residuals = xp.where(cosine != 0, xp.sum((found - fit[:, None, :] - xy) * normals, axis=2), 0.0)
            weights = xp.where(cosine != 0, 1 - (residuals / tolerance) ** 2, 0.0)
            weighted = (weights[..., None] * normals).mT
            normal = weighted @ normals + damping * identity(2, fit)
            fit = fit + (invert(normal) @ (weighted @ residuals[..., None]))[..., 0]
        scores = xp.stack(
            [xp.mean(xp.astype(cosine != 0, xp.float64), axis=1), xp.mean(weights, axis=1)], axis=1
        )
        rows[part, :] = xp.concat([fit, scores], axis=1)
    return xp.reshape(rows, (*shape, 4))


def _rotation(outline: _Outline, angle: float) -> Array:
    """For rows of points."""
    return like([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]], outline.xy)


def _search_poses(
    edges: EdgePoints,
    outline: _Outline,
    poses: list[tuple[float, float]],
    min_coverage: float,
    progress: Progress,
) -> list[Array]:
    """Each image's candidates of all poses, on the host. One host sync, and another for a batch."""
    xp, host = namespace(edges.xy), namespace(outline.xy)
    usable = [total >= MIN_EDGE_POINTS for total in edges.totals()]
    directions, offsets = xp.atan2(edges.normals[:, 1], edges.normals[:, 0]), like(outline.offsets, edges.xy)
    fits, details = (
        [xp.zeros((len(usable), 0, 4), dtype=xp.float64, device=device(offsets))],
        [host.zeros((0, 4))],
    )
    for angle, scale in track(poses if any(usable) else [], "Angles and scales", progress):
        cell, rotation = max(_MIN_CELL, _CELL_PER_RADIUS * scale * outline.radius), _rotation(outline, angle)
        kinds = xp.astype(xp.round((directions - angle) * (_DIRECTIONS / math.pi)), xp.int32) % _DIRECTIONS
        rotations = xp.broadcast_to(like(scale * rotation[:1, :], offsets), edges.xy.shape)
        min_votes = min_coverage * outline.xy.shape[0] * cell
        centers = vote_for_centers(edges, rotations, kinds, offsets, cell, min_votes, _CENTERS_PER_POSE)

        posed = host.concat([scale * outline.xy @ rotation, outline.normals @ rotation], axis=1)
        tolerances = 2 * cell, cell + 0.5, cell + 0.5
        fits.append(fit_outlines(centers, edges, like(posed, offsets), tolerances, MIN_COSINE, _DAMPING))
        pose = [[angle, scale, *(host.sum(posed[:, :2], axis=0) / posed.shape[0]).tolist()]]
        details.append(host.repeat(host.asarray(pose), centers.shape[1], axis=0))
    found = []
    for own, counts in zip(to_numpy(xp.concat(fits, axis=1)), usable, strict=True):
        rows = host.concat([own, host.concat(details)], axis=1)
        rows[:, _CENTROID:] += rows[:, : _Y + 1]
        found.append(rows[(rows[:, _COVERAGE] >= min_coverage) & counts])
    return found


def _without_duplicates(outline: _Outline, rows: Array) -> Array:
    """Drop partial placements that mostly lie along the outlines of clearly more complete ones."""
    xp, coverage, scale = namespace(rows), rows[:, _COVERAGE], rows[:, _SCALE]
    overlap = apart(rows[:, None, :], rows[None, ...]) < outline.radius * (scale[:, None] + scale)
    fuller = overlap & (coverage[:, None] < _PARTIAL * coverage)
    if not xp.any(fuller):
        return rows
    (x, y), (cos, sin) = outline.xy.T, ((scale * part(rows[:, _ANGLE]))[:, None] for part in (xp.cos, xp.sin))
    points = xp.stack([cos * x - sin * y, sin * x + cos * y], axis=2) + rows[:, None, : _Y + 1]
    keep = xp.ones(rows.shape[0], dtype=xp.bool)
    for row in true_positions(xp.any(fuller, axis=1)).tolist():
        spacing = max(2.0, outline.length / x.shape[0] * float(scale[row]))
        _, squares = nearest(points[row, ...], xp.reshape(points[fuller[row, :]], (-1, 2)), 1)
        keep[row] = xp.mean(squares < spacing**2) < coverage[row] / 2
    return rows[keep]


def _select_placements(outline: _Outline, rows: Array, count: int | None, max_scale: float) -> Placements:
    def overlap(weak: Array, strong: Array) -> Array:
        distance = apart(weak[..., _CENTROID:], strong[..., _CENTROID:])
        return distance < _SAME_OBJECT * outline.radius * strong[..., _SCALE]

    notify("host", "select_placements")
    xp = namespace(rows)
    closeness = xp.round(rows[:, _CLOSENESS] * 1e6)
    best = suppress_overlaps(rows, closeness, overlap, rows[:, _CENTROID], outline.radius * max_scale)
    rows = _without_duplicates(outline, gather(rows, best))[:count]
    votes = xp.astype(xp.round(rows[:, _CLOSENESS] * outline.length), xp.int64)
    return Placements(rows[:, : _Y + 1], rows[:, _ANGLE], rows[:, _SCALE], votes, rows[:, _COVERAGE])


def _values(values: ArrayLike, name: str, **limits: float) -> list[float]:
    listed = to_numpy(as_array(values, name))
    if listed.ndim > 1 or listed.size == 0:
        raise ValueError(f"{name} must list at least one value, got shape {listed.shape}")
    return [number(value, name, **limits) for value in listed.reshape(-1).tolist()]


@public
def generalized(
    image: ArrayLike,
    template: ArrayLike,
    *,
    angles: ArrayLike = (0.0,),
    scales: ArrayLike = (1.0,),
    count: int | None = None,
    min_coverage: float = 0.6,
    sigma: float = 1.5,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
    progress: Progress = False,
) -> PerImage[Placements]:
    """Find where the outline in a template appears, dark or light.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image itself, not its edges. Colour is taken as its luminance.
    template : array, shape (h, w) or (h, w, C)
        An image of the shape, with a margin around it.
    angles, scales : sequence of float
        The values to try, in every combination. Steps of about 6° and 10% miss nothing between them.
    count : int, optional
        Keep at most this many.
    min_coverage : float
        The fraction of the outline that must be found.
    sigma : float
        The blur before finding edges, in pixels.

    Returns
    -------
    placements : Placements, or a list of them for a batch
        Most votes first.

    Examples
    --------
    >>> import numpy
    >>> template = numpy.pad(numpy.tri(21), 5)
    >>> generalized(numpy.pad(template, ((7, 9), (20, 3))), template).centers.round(1).tolist()
    [[35.0, 22.0]]
    """
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, centered=True, narrow=True)
    scale_list = _values(scales, "scales", above=0, most=1e4)
    poses = list(itertools.product(_values(angles, "angles"), scale_list))
    count = None if count is None else integer(count, "count")
    min_coverage, sigma = number(min_coverage, "min_coverage", least=0.1, most=1), checked_sigma(sigma)
    outline = _trace_template(template, sigma)
    candidates = _search_poses(edge_points(planes, sigma), outline, poses, min_coverage, progress)
    results = [_select_placements(outline, rows, count, max(scale_list)) for rows in candidates]
    return layout.ragged(map_arrays(lambda column: like(column, planes), results))
