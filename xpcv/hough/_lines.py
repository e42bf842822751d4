"""Straight lines: vote, take the peaks, fit each to its pixels, and keep those that are no accident."""

import dataclasses
import math
from typing import Any, NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, map_arrays, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import split_rows
from xpcv.backend.primitives import gather
from xpcv.backend.records import Rows
from xpcv.features._peaks import Peaks, local_maxima, row_counts, strongest
from xpcv.filters._separable import filter_planes
from xpcv.filters._taps import IDENTITY
from xpcv.hough._accumulate import Ballot, cast_votes, checked_steps, polar_ballot
from xpcv.hough._directions import SPREAD_DEGREES, edge_codes
from xpcv.hough._line_support import FRACTION_BITS, Tracks, drop_borrowers, follow_lines

_AROUND = 32  # bins on each side of a peak, which show the clutter
_ALONGSIDE = 0.95  # the cosine of the widest angle at which one line borrows from another
_SEARCH_REACH, _SUPPORT_REACH = 1.6, 0.99  # pixels
_MOST_CANDIDATES = 4096


@dataclasses.dataclass(frozen=True, eq=False)
class Lines(Rows):
    """Lines x cos(`theta`) + y sin(`theta`) = `rho`, with `theta` in [0, π), and the `votes` for each."""

    rho: Array
    theta: Array
    votes: Array


class Search(NamedTuple):
    """The accumulator for one size of image. A pixel votes for lines within `spread` degrees of its own."""

    origin: tuple[int, int]
    rho_step: float
    theta_step: float
    ballot: Ballot
    spread: int


class Candidates(NamedTuple):
    """(B, K) fitted lines, with the votes that clutter alone would give each."""

    tracks: Tracks
    rho: Array
    theta: Array
    votes: Array
    chance: Array
    distinct: Array


@op("lines")
def excess_votes(votes: Array, around: int) -> Array:
    """float32: half of each bin and a quarter of both neighbours, less the mean of the bins `around` it.

    The sums are exact if `around` is a power of two, so that every back end finds the same peaks.
    """
    xp = namespace(votes)
    taps = ({0: 0.5, 1: 0.25}.get(abs(i), 0.0) - bool(i) / (2 * around) for i in range(-around, around + 1))
    return filter_planes(xp.astype(votes, xp.float32), IDENTITY, tuple(taps), "nearest")


def _clutter(votes: Array, found: Peaks) -> Array:
    """The mean vote of the bins beside each peak, on its busier side."""
    xp, place = namespace(votes), device(votes)
    count, angles, bins = votes.shape
    row = (xp.arange(count, device=place)[:, None] * angles + found.y)[..., None, None] * bins
    sides = xp.arange(3, 3 + _AROUND, device=place) * xp.arange(-1, 2, 2, device=place)[:, None]
    beside = gather(xp.reshape(votes, (-1,)), row + clamp(found.x[..., None, None] + sides, 0, bins - 1))
    return xp.astype(xp.max(xp.sum(beside, axis=3), axis=2), xp.float64) / _AROUND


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
    excess = excess_votes(votes, _AROUND)
    floor = xp.maximum(xp.max(excess, axis=(1, 2)) / 64, least_excess)
    found = strongest(excess, local_maxima(excess, floor, 2), count)
    if found.x.shape[1] == 0:
        return None

    theta = xp.astype(found.y, xp.float64) * theta_step
    cos, sin = xp.cos(theta), xp.sin(theta)
    rho = xp.astype(found.x - ballot.bins // 2, xp.float64) * rho_step + origin[0] * cos + origin[1] * sin
    steep = xp.abs(cos) > xp.abs(sin) + 1e-9
    major, minor = xp.where(steep, cos, sin), xp.where(steep, sin, cos)
    reaches = max(_SEARCH_REACH, min(rho_step, 32.0)), _SEARCH_REACH, _SUPPORT_REACH
    start = Tracks(steep, xp.where(found.real, rho / major, -1e9), -minor / major)
    fits, samples = follow_lines(
        codes, *start, tuple(round(each * 2**FRACTION_BITS) for each in reaches), spread
    )
    chance = _clutter(votes, found) * xp.abs(major) * (2 * _SUPPORT_REACH / rho_step)

    # Of the candidates that end on one line, that which reached it first has been fitted best.
    order = xp.argsort(xp.minimum(fits[..., -1], fits[..., -2]), axis=1, descending=True)
    order = order + xp.arange(images, device=device(votes))[:, None] * order.shape[1]
    steep, fits, samples, chance = (
        gather(xp.reshape(part, (-1, *part.shape[2:])), order) for part in (steep, fits, samples, chance)
    )
    tracks, support = Tracks(steep, fits[..., 0], fits[..., 1]), fits[..., -1]
    rho, theta = tracks.polar()
    equations = xp.stack([xp.cos(theta), xp.sin(theta), rho], axis=2)
    distinct = drop_borrowers(support > 1, equations, samples, min_distance - 1e-6, _ALONGSIDE)
    return Candidates(tracks, rho, theta, support, chance, distinct)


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
    result = Lines(found.rho, found.theta, xp.astype(found.votes, xp.int32))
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
