"""Circles (Kimme, Ballard and Sklansky, 1975): vote along normals, find peaks, fit, suppress duplicates."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Pair, PerImage
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.checks import integer, number, pair
from xpcv.backend.constants import cached_on_device, table
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather, host_step, true_positions
from xpcv.backend.records import Rows, record
from xpcv.color._gray import gray_planes
from xpcv.filters._taps import checked_sigma
from xpcv.geometry._matrices import identity, invert
from xpcv.hough._offset_voting import (
    BESIDE,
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
from xpcv.transform._resize import resize_stack

# A normal that is 3° off misses the centre by this fraction of the radius, so cells grow with the radius.
_CELL_PER_RADIUS = 0.05
_MIN_GATHERED = 0.4  # of a circle's edge points vote near enough to its centre
_MIN_SPOKES, _MAX_SPOKES = 16, 128
_TOLERANCE, _TOLERANCE_PER_RADIUS = 0.8, 0.012  # pixels, since real circles are never quite round
# The default coverage: a small circle is more easily made by chance, by about this many pixels of radius.
_COVERAGE, _CHANCE_RADIUS, _MAX_COVERAGE = 0.4, 1.5, 0.85
_SAME_PLACE = 2.0  # pixels of the image that a circle was found in
_SAME_SIZE, _LIKE_SIZE = 0.15, 0.35  # of the stronger circle's radius
_PIXEL_VARIANCE = 0.5  # the blur of the pixel's area and of Sobel's filter
# Large circles are also sought in a reduced image where the smallest has this radius, as their edges may be
# soft.
_REDUCED_RADIUS = 16.0
_REDUCED_WEIGHT = 0.9  # where both images show a circle about as well, the full size is more exact


@record
class Circles(Rows):
    """Circles, most votes first.

    Attributes
    ----------
    centers : float64 array, shape (N, 2)
        Sub-pixel (x, y).
    radii : float64 array, shape (N,)
        In pixels.
    votes : int64 array, shape (N,)
        The length of the outline that was found, in pixels.
    coverage : float64 array, shape (N,)
        The fraction of the outline that was found.
    """

    centers: Array
    radii: Array
    votes: Array
    coverage: Array


class Fitting(NamedTuple):
    """How `fit_circles` judges a circle. Lengths are in pixels."""

    tolerance: float  # of a supporting point, from the fitted circle
    # A thin ring has two edges about this far apart, which face opposite ways along this fraction of the
    # first.
    twin_gap: float
    twin_tolerance: float = 1.5
    twin_fraction: float = 0.6
    min_cosine: float = MIN_COSINE
    damping: float = 1e-3
    min_coverage: float = 0.0  # a circle with less gets none, and its twin is not sought


class Step(NamedTuple):
    """The search at one radius."""

    radius: float
    cell: float
    min_votes: float
    spokes: int
    fitting: Fitting
    tolerances: tuple[float, ...]


@op("circles")
def fit_circles(
    centers: Array,
    radius: float,
    edges: EdgePoints,
    outward: Array,
    tolerances: tuple[float, ...],
    fitting: Fitting,
) -> Array:
    """(x, y, radius, coverage) for (B, K, 2) centres: a Gauss-Newton step on spokes for each tolerance."""
    xp, spokes, shape = namespace(centers), outward.shape[0], centers.shape[:2]
    centers, images = flat_centers(centers)
    jacobian = xp.concat([outward, xp.ones_like(outward[:, :1])], axis=1)
    rows = xp.empty((centers.shape[0], 4), dtype=xp.float64, device=device(centers))

    def residuals_of(fit: Array, shift: float, tolerance: float) -> tuple[Array, Array]:
        points = fit[:, None, :2] + (fit[:, None, 2:] + shift) * outward
        found, cosine = supporting_edges(edges, images[part], points, outward, tolerance, fitting.min_cosine)
        return xp.where(cosine != 0, apart(found, fit[:, None, :]) - fit[:, 2:], 0.0), cosine

    for part in chunks(centers.shape[0], spokes * 4 * int(tolerances[0] + 2), 2**19):
        fit = xp.concat([centers[part, :], xp.full_like(centers[part, :1], radius)], axis=1)
        polarity: Array | float = 0.0
        for step, tolerance in enumerate(tolerances):
            residuals, cosine = residuals_of(fit, 0.0, tolerance)
            signs = xp.astype(cosine > 0, xp.float64) - xp.astype(cosine < 0, xp.float64)
            used = (signs != 0) & (signs * polarity >= 0)
            # The second step takes edges of the commoner polarity only, or it could straddle a thin ring.
            polarity = xp.sum(signs, axis=1, keepdims=True) + 0.5 if step == 0 else 0.0
            weighted = (xp.where(used, (1 - (residuals / tolerance) ** 2) ** 2, 0.0)[..., None] * jacobian).mT
            normal = weighted @ jacobian + fitting.damping * identity(3, fit)
            fit = fit + (invert(normal) @ (weighted @ residuals[..., None]))[..., 0]

        # Texture touches a circle here and there; a true outline runs on, with its bright side the same.
        side = xp.where(xp.abs(residuals) < fitting.tolerance, cosine, 0.0)
        runs = (side * xp.roll(side, 1, axis=1) > 0) & (side * xp.roll(side, -1, axis=1) > 0)
        found = xp.sum(
            xp.astype(runs | xp.roll(runs, 1, axis=1) | xp.roll(runs, -1, axis=1), xp.float64), axis=1
        )
        middle, found = fit[:, 2], xp.where(found / spokes >= fitting.min_coverage, found, 0.0)
        for gap in (-fitting.twin_gap, fitting.twin_gap):
            beside, facing = residuals_of(fit, gap, fitting.twin_tolerance)
            twins = xp.astype(facing * cosine < 0, xp.float64)
            paired, total = xp.sum(twins, axis=1), xp.sum(twins * beside, axis=1)
            middle = xp.where(
                (found > 0) & (paired > fitting.twin_fraction * found), fit[:, 2] + total / paired / 2, middle
            )
        rows[part, :] = xp.stack([fit[:, 0], fit[:, 1], middle, found / spokes], axis=1)
    return xp.reshape(rows, (*shape, 4))


def _min_coverage(radius: float, given: float | None) -> float:
    return min(_COVERAGE + _CHANCE_RADIUS / radius, _MAX_COVERAGE) if given is None else given


@cached_on_device
def _spokes(reference: Array, count: int) -> Array:
    angles = (2 * math.pi * i / count for i in range(count))
    return like([(math.cos(angle), math.sin(angle)) for angle in angles], reference, "float64")


@functools.lru_cache(maxsize=16)
def _radius_steps(low: float, high: float, min_coverage: float | None, sigma: float) -> tuple[Step, ...]:
    """Radii a cell apart, so that every radius in range is within half a cell of one."""
    radius, steps = low, []
    while radius - 0.6 * (cell := max(1.0, _CELL_PER_RADIUS * radius)) <= high:
        needed, length = _min_coverage(radius, min_coverage), 2 * math.pi * radius
        fitting = Fitting(_TOLERANCE + _TOLERANCE_PER_RADIUS * radius, 2 * sigma + 0.5, min_coverage=needed)
        spokes = min(_MAX_SPOKES, max(_MIN_SPOKES, round(length)))
        tolerances = 2 * cell + 1, cell + 1, fitting.tolerance + 0.3
        steps.append(Step(radius, cell, _MIN_GATHERED * needed * length, spokes, fitting, tolerances))
        radius += cell
    return tuple(steps)


@op("circles")
def search_radii(
    xy: Array, edges: EdgePoints, steps: tuple[Step, ...], beside: float, counts: list[int]
) -> tuple[Array, list[int]]:
    """The (B, K, 4) `fit_circles` of up to `counts` centres at each step, and how many slots each step takes.

    Slots that are left over have no coverage. `xy` is that of the `edges`.
    """
    xp, found = namespace(xy), []
    kinds = xp.zeros(xy.shape[0], dtype=xp.int32, device=device(xy))
    for (radius, cell, min_votes, spokes, fitting, tolerances), count in zip(steps, counts, strict=True):
        offsets = xp.reshape(table((radius, 0.0, -radius, 0.0), "float64", xy), (1, 2, 2))
        centers = vote_for_centers(edges, edges.normals, kinds, offsets, cell, min_votes, count, beside)
        found.append(fit_circles(centers, radius, edges, _spokes(xy, spokes), tolerances, fitting))
    return xp.concat(found, axis=1), [each.shape[1] for each in found]


class _Candidates(NamedTuple):
    """(B, K, 4) `fits` at every radius, and for each image the slots that are its own."""

    fits: Array
    slots: list[list[slice]]


def _candidates(
    planes: Array, low: float, high: float, min_coverage: float | None, sigma: float
) -> _Candidates:
    """The coverage is 0 where it is too little. One host sync, and another for a batch."""
    xp, edges = namespace(planes), edge_points(planes, sigma)
    totals = [total * (total >= MIN_EDGE_POINTS) for total in edges.totals()]
    steps = _radius_steps(low, min(high, math.hypot(1, *planes.shape[1:])), min_coverage, sigma)
    if not steps or not any(totals):
        nothing = xp.zeros((len(totals), 0, 4), dtype=xp.float64, device=device(planes))
        return _Candidates(nothing, [[slice(0, 0)]] * len(totals))
    # Twice as many as there are edge points for.
    outlines = [step.fitting.min_coverage * (2 * math.pi * step.radius) for step in steps]
    most = {total: [total and 16 + int(2 * total / each) for each in outlines] for total in totals}
    fits, widths = search_radii(edges.xy, edges, steps, BESIDE, most[max(totals)])
    firsts = list(itertools.accumulate(widths[:-1], initial=0))
    slots = [
        [slice(first, first + min(*sizes)) for first, *sizes in zip(firsts, widths, most[total], strict=True)]
        for total in totals
    ]
    return _Candidates(fits, slots)


def _are_duplicates(weak: Array, strong: Array) -> Array:
    """Whether rows of (x, y, radius, coverage, zoom) nearly agree, or are alike and touch from within."""
    xp, offset = namespace(weak), apart(weak, strong)
    gap, radius = xp.abs(weak[..., 2] - strong[..., 2]), strong[..., 2]
    margin = _SAME_PLACE * weak[..., 4]
    same = xp.sqrt(offset * offset + gap * gap) < margin + _SAME_SIZE * radius
    return same | ((xp.abs(offset - gap) < margin) & (gap < _LIKE_SIZE * radius))


def _select_circles(
    candidates: list[Array],
    zooms: list[tuple[float, float]],
    low: float,
    high: float,
    count: int | None,
    sigma: float,
) -> Circles:
    xp, parts = namespace(candidates[0]), []
    for rows, (zoom_y, zoom_x) in zip(candidates, zooms, strict=True):
        x, y, radius, coverage = xp.unstack(
            gather(rows, true_positions((rows[:, 3] > 0) & (rows[:, 2] > 0))), axis=1
        )
        # Blur moves the steepest point of a curved edge inward, by its variance over twice the radius.
        radius = xp.sqrt((radius**2 + sigma**2 + _PIXEL_VARIANCE) * zoom_x * zoom_y)
        zoom = xp.full_like(x, zoom_x)
        parts.append(
            xp.stack([(x + 0.5) * zoom_x - 0.5, (y + 0.5) * zoom_y - 0.5, radius, coverage, zoom], axis=1)
        )
    rows = xp.concat(parts)
    rows = rows[(rows[:, 2] > low - 0.5) & (rows[:, 2] < high + 0.5)]
    length = 2 * math.pi * rows[:, 2] * rows[:, 3]
    strength = xp.round(xp.where(rows[:, 4] == 1, length, _REDUCED_WEIGHT * length))
    max_offset = _SAME_PLACE * zooms[-1][1] + _LIKE_SIZE * (high + 1)
    kept = suppress_overlaps(rows, strength, _are_duplicates, rows[:, 0], max_offset)
    kept = xp.take(kept, xp.argsort(xp.round(xp.take(length, kept)), descending=True))[:count]
    rows, votes = gather(rows, kept), xp.astype(xp.round(xp.take(length, kept)), xp.int64)
    return Circles(rows[:, :2], rows[:, 2], votes, rows[:, 3])


@host_step
def _select_in_each(candidates: list[_Candidates], select: Callable[[list[Array]], Circles]) -> list[Circles]:
    xp, images = namespace(candidates[0].fits), range(len(candidates[0].slots))
    return [
        select([xp.concat([fits[i, part] for part in slots[i]]) for fits, slots in candidates])
        for i in images
    ]


def _find_circles(
    planes: Array, low: float, high: float, count: int | None, min_coverage: float | None, sigma: float
) -> list[Circles]:
    candidates, zooms = [_candidates(planes, low, high, min_coverage, sigma)], [(1.0, 1.0)]
    if (zoom := low / _REDUCED_RADIUS) >= 2:
        height, width = (max(1, round(side / zoom)) for side in planes.shape[1:])
        reduced = resize_stack(cast(planes, namespace(planes).float32)[..., None], (height, width))[..., 0]
        candidates.append(_candidates(reduced, low / zoom, high / zoom, min_coverage, sigma))
        zooms.append((planes.shape[1] / height, planes.shape[2] / width))
    return _select_in_each(candidates, lambda rows: _select_circles(rows, zooms, low, high, count, sigma))


@public
def circles(
    image: ArrayLike,
    radii: Pair[float],
    *,
    count: int | None = None,
    min_coverage: float | None = None,
    sigma: float = 1.5,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Circles]:
    """Find discs and rings, with sub-pixel centres and radii.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image itself, not its edges. Colour is taken as its luminance.
    radii : float or (float, float)
        The smallest and the largest, in pixels. If the smallest is 32 or more, a reduced image is searched
        as well, so that soft or rough outlines are found at any resolution.
    count : int, optional
        Keep at most this many.
    min_coverage : float, optional
        The fraction of an outline that must show as an edge. By default about half, and more of a small one.
    sigma : float
        The blur before finding edges, in pixels.

    Returns
    -------
    circles : Circles, or a list of them for a batch
        Most votes first.

    Examples
    --------
    >>> import numpy
    >>> y, x = numpy.mgrid[:60, :60]
    >>> found = circles(numpy.hypot(x - 30.5, y - 25) < 15, (5, 25))
    >>> found.centers.round(1).tolist(), found.radii.round().tolist()
    ([[30.5, 25.0]], [15.0])
    """
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, centered=True, narrow=True)
    low = number(pair(radii, "radii")[0], "the smallest radius", least=0)
    high = number(pair(radii, "radii")[1], "the largest radius", least=max(low, 2))
    count = None if count is None else integer(count, "count")
    if min_coverage is not None:
        min_coverage = number(min_coverage, "min_coverage", least=0.1, most=1)
    return layout.ragged(
        _find_circles(planes, max(low, 2.0), high, count, min_coverage, checked_sigma(sigma))
    )
