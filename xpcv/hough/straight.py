"""Straight lines: vote, take the peaks, fit each to its pixels, and keep those that are no accident."""

import dataclasses
import math
from typing import Any, NamedTuple

from xpcv.backend.arrays import Array, device, map_arrays, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import split_rows
from xpcv.backend.primitives import chunks, gather
from xpcv.backend.records import Rows
from xpcv.features.maxima import Peaks, local_maxima, row_counts, strongest
from xpcv.filters.separable import filter_planes
from xpcv.filters.taps import IDENTITY
from xpcv.hough.directions import SPREAD_DEGREES, edge_codes
from xpcv.hough.tracing import Tracks, refit, support_samples
from xpcv.hough.voting import Ballot, cast_votes, checked_steps, polar_ballot

# A bin, with half of each neighbour, less the mean of 64 bins around it. The weights are exact in float32.
_EXCESS_TAPS = tuple({0: 0.5, 1: 0.25}.get(abs(i), 0.0) - (1 / 64 if i else 0.0) for i in range(-32, 33))
_SEARCH_REACH, _SUPPORT_REACH = 1.6, 0.99  # pixels
_MOST_CANDIDATES = 4096
_SAMPLES = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Lines(Rows):
    """Lines x cos(`theta`) + y sin(`theta`) = `rho`, with `theta` in [0, π), and the `votes` for each."""

    rho: Array
    theta: Array
    votes: Array


class Search(NamedTuple):
    """The accumulator for one size of image, and how many degrees a pixel may be off the lines it
    votes for.
    """

    origin: tuple[int, int]
    rho_step: float
    theta_step: float
    ballot: Ballot
    spread: int


class Candidates(NamedTuple):
    """(B, K) fitted lines, with the votes that clutter alone would give each."""

    tracks: Tracks
    votes: Array
    chance: Array
    distinct: Array


def _clutter(votes: Array, found: Peaks) -> Array:
    """The mean vote of the bins beside each peak, on its busier side."""
    xp, place = namespace(votes), device(votes)
    count, angles, bins = votes.shape
    row = (xp.arange(count, device=place)[:, None] * angles + found.y)[..., None] * bins
    steps = xp.arange(3, 35, device=place)
    sides = (clamp(found.x[..., None] + side * steps, 0, bins - 1) for side in (-1, 1))
    totals = [xp.sum(gather(xp.reshape(votes, (-1,)), row + side), axis=2) for side in sides]
    return xp.astype(xp.maximum(*totals), xp.float64) / steps.shape[0]


def _distinct(tracks: Tracks, samples: Array, alive: Array, min_distance: float) -> Array:
    """Drop the lines that have most of their support alongside earlier ones, from which it is borrowed."""
    xp = namespace(samples)
    images, count = alive.shape
    rho, theta = tracks.polar()
    equations = xp.stack([xp.cos(theta), xp.sin(theta), -rho], axis=1)
    rank = xp.arange(count, device=device(rho))
    for part in chunks(count, images * count * _SAMPLES, 2**18):
        earlier = equations[..., : part.stop]
        alongside = xp.abs(xp.matrix_transpose(equations[:, :2, part]) @ earlier[:, :2, :]) > 0.95
        lenders = alongside & (rank[: part.stop] < rank[part][:, None])
        apart = xp.abs(xp.reshape(samples[:, part, ...], (images, -1, 3)) @ earlier)
        near = (
            xp.reshape(apart < min_distance - 1e-6, (images, -1, _SAMPLES, part.stop))
            & lenders[:, :, None, :]
        )
        hopeful = xp.asarray(alive[:, part], copy=True)
        for _ in range(3):  # a line that is dropped lends nothing, so the verdicts take turns to settle
            borrowed = xp.count_nonzero(xp.any(near & alive[:, None, None, : part.stop], axis=3), axis=2)
            alive[:, part] = hopeful & (2 * borrowed <= _SAMPLES)
    return alive


def plan_search(shape: tuple[int, ...], rho_step: Any = 1.0, theta_step: Any = math.pi / 180) -> Search:
    origin = (shape[1] // 2, shape[0] // 2)  # which halves the range of distances
    rho_step, theta_step, half_bins = checked_steps(rho_step, theta_step, math.hypot(*origin))
    spread = min(90, SPREAD_DEGREES + int(math.degrees(theta_step) / 2))
    return Search(
        origin, rho_step, theta_step, polar_ballot(origin, half_bins, rho_step, theta_step, True), spread
    )


def find_candidates(
    codes: Any, votes: Array, search: Search, count: int, least_excess: float, min_distance: float
) -> Candidates | None:
    """Up to `count` candidates for each image, or None if no image has any. One host sync."""
    xp, images = namespace(votes), votes.shape[0]
    origin, rho_step, theta_step, ballot, spread = search
    excess = filter_planes(xp.astype(votes, xp.float32), IDENTITY, _EXCESS_TAPS, "nearest")
    floor = xp.maximum(xp.max(excess, axis=(1, 2)) / 64, least_excess)
    found = strongest(excess, local_maxima(excess, floor, 2), count)
    if found.x.shape[1] == 0:
        return None

    theta = xp.astype(found.y, xp.float64) * theta_step
    cos, sin = xp.cos(theta), xp.sin(theta)
    rho = xp.astype(found.x - ballot.bins // 2, xp.float64) * rho_step + origin[0] * cos + origin[1] * sin
    steep = xp.abs(cos) > xp.abs(sin) + 1e-9
    major, minor = xp.where(steep, cos, sin), xp.where(steep, sin, cos)
    tracks = Tracks(steep, xp.where(found.real, rho / major, -1e9), -minor / major)
    first_reach = max(_SEARCH_REACH, min(rho_step, 32.0))
    tracks, _ = refit(codes, tracks, first_reach, spread)
    tracks, earlier = refit(codes, tracks, _SEARCH_REACH, spread)
    tracks, moments = refit(codes, tracks, _SUPPORT_REACH, spread)
    chance = _clutter(votes, found) / rho_step * 2 * _SUPPORT_REACH * xp.abs(major)

    support, samples = xp.sum(moments[..., 0], axis=2), support_samples(tracks, moments, _SAMPLES)
    # Of the candidates that end on one line, that which reached it first has been fitted best.
    order = xp.argsort(xp.minimum(support, xp.sum(earlier[..., 0], axis=2)), axis=1, descending=True)
    order = order + xp.arange(images, device=device(votes))[:, None] * order.shape[1]
    *parts, support, samples, chance = (
        gather(xp.reshape(part, (-1, *part.shape[2:])), order) for part in (*tracks, support, samples, chance)
    )
    tracks = Tracks(*parts)
    return Candidates(tracks, support, chance, _distinct(tracks, samples, support > 1, min_distance))


def choose_lines(
    codes: Any, votes: Array, search: Search, count: int | None, threshold: float | None, min_distance: float
) -> list[Lines]:
    """Each image's lines, once its votes are cast."""
    xp, images = namespace(votes), votes.shape[0]
    examined = 512 if threshold is None else _MOST_CANDIDATES
    if count is not None:
        examined = min(max(96, 4 * count), max(_MOST_CANDIDATES, count))
    # A line that falls between two angles leaves as little as 1 / theta_step votes in any one bin.
    least_excess = min((threshold or 0) / 6, 0.5 / search.theta_step) * min(1.0, search.rho_step)
    found = find_candidates(codes, votes, search, examined, least_excess, min_distance)
    if found is None:
        nothing = xp.zeros((images, 0), dtype=xp.float64, device=device(votes))
        return split_rows(Lines(nothing, nothing, xp.astype(nothing, xp.int32)), [0] * images)

    if threshold is not None:
        keep = found.distinct & (found.votes >= threshold)
    else:
        keep = found.distinct & (found.votes > 1.5 * found.chance + 5 * xp.sqrt(found.chance) + 3)
        if count is None:
            keep &= 4 * found.votes >= xp.max(xp.where(keep, found.votes, 0.0), axis=1, keepdims=True)
    kept_first = xp.argsort(xp.where(keep, -found.votes, 1.0), axis=1)
    result = Lines(*found.tracks.polar(), xp.astype(found.votes, xp.int32))
    result = map_arrays(lambda column: xp.take_along_axis(column, kept_first, axis=1), result)
    return split_rows(result, [kept if count is None else min(kept, count) for kept in row_counts(keep)])


@public
def lines(
    edges: Any,
    *,
    count: int | None = None,
    threshold: float | None = None,
    rho_step: float = 1.0,
    theta_step: float = math.pi / 180,
    direction: Any = None,
    min_distance: float = 3.0,
) -> Any:
    """The straight `Lines` in an edge image, strongest first (Duda and Hart, 1972).

    Each peak of the accumulator is fitted to its pixels, so the result is far finer than the bins. A
    line's votes are the rows or columns in which it passes within a pixel of an edge that does not
    plainly cross it.

    Parameters
    ----------
    count
        Keep at most this many. No more than 4,096 peaks are examined, or `count` if that is more.
    threshold
        Keep lines of at least this many votes. By default a line must stand out from the clutter around
        it and, if there is no `count` either, have a quarter of the votes of the strongest.
    direction
        The gradient's direction at each pixel. By default the shape of the edges tells it.
    min_distance
        A line is dropped if most of its pixels lie closer than this to stronger lines.

    >>> import numpy
    >>> edges = numpy.zeros((50, 50), bool); edges[:, 20] = True
    >>> lines(edges)
    Lines(rho=array([20.]), theta=array([0.]), votes=array([50], dtype=int32))
    """
    count = None if count is None else integer(count, "count")
    threshold = None if threshold is None else number(threshold, "threshold", least=0)
    min_distance = number(min_distance, "min_distance", above=0)
    codes, layout = edge_codes(edges, direction)
    search = plan_search(codes.shape[1:], rho_step, theta_step)
    votes = cast_votes(codes, search.ballot, search.spread)
    return layout.ragged(choose_lines(codes, votes, search, count, threshold, min_distance))
