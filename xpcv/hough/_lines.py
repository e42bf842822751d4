"""Straight lines: vote, find peaks, refine, suppress duplicates, select."""

import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, PerImage
from xpcv.backend.arrays import device, like, namespace, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.constants import cached_on_device, table
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import split_rows
from xpcv.backend.primitives import chunks, gather
from xpcv.backend.records import Rows, record
from xpcv.features._peaks import list_strongest, rank_peaks
from xpcv.filters._separable import filter_planes
from xpcv.filters._taps import IDENTITY
from xpcv.hough._accumulate import Binning, angle_count, cast_votes, checked_steps, polar_binning
from xpcv.hough._directions import SPREAD_DEGREES, ListedCodes, edge_codes
from xpcv.hough._line_fitting import SAMPLES, Candidates, fit_peaks, to_fixed_point

_AROUND = 32  # bins on each side of a peak, which show the background
_PEAK_RADIUS = 2  # bins, which the line's own votes spread over
_SEARCH_TOLERANCE, _SUPPORT_TOLERANCE = 1.6, 0.99  # pixels
_MAX_TOLERANCE = 32.0  # pixels, however wide the bins are
_DUPLICATE_COSINE = 0.95  # lines that meet at a wider angle cross, and both stay
_CANDIDATES, _CANDIDATES_WITH_THRESHOLD = 256, 4096


@record
class Lines(Rows):
    """Lines x cos θ + y sin θ = ρ, most votes first.

    Attributes
    ----------
    rho : float64 array, shape (N,)
        The signed distance from the origin, in pixels.
    theta : float64 array, shape (N,)
        The direction of the normal, in [0, π).
    votes : int32 array, shape (N,)
        The rows or columns in which the line passes within a pixel of an edge that does not plainly cross it.
    """

    rho: Array
    theta: Array
    votes: Array


class Selection(NamedTuple):
    """What a line needs in order to be reported."""

    min_votes: float = 2.0
    # The background is roughly a Poisson count, but edges come in chains and their density varies.
    background_margin: float = 1.5
    noise_sigmas: float = 5.0
    min_excess: float = 3.0  # a few stray pixels always lie on some line
    # Scattered votes may be unrelated edges that align by chance, up to this many times the background.
    scattered_margin: float = 3.0
    min_fraction: float = 0.15  # of the strongest line's strength


class Search(NamedTuple):
    """The accumulator for one size of image. A pixel votes for lines within `spread` degrees of its own."""

    origin: tuple[int, int]
    rho_step: float
    theta_step: float
    binning: Binning
    spread: int


def plan_search(shape: tuple[int, ...], rho_step: float = 1.0, theta_step: float = math.pi / 180) -> Search:
    origin = (shape[1] // 2, shape[0] // 2)  # which halves the range of distances
    rho_step, theta_step, half_bins = checked_steps(rho_step, theta_step, math.hypot(*origin))
    binning = polar_binning(origin, half_bins, rho_step, theta_step, True)
    spread = min(90, SPREAD_DEGREES + int(math.degrees(theta_step) / 2))
    return Search(origin, rho_step, theta_step, binning, spread)


@op("lines")
def excess_votes(votes: Array, around: int) -> Array:
    """float32: half of each bin and a quarter of both neighbours, less the mean of the bins `around` it.

    The sums are exact if `around` is a power of two, so that every back end finds the same peaks.
    """
    xp = namespace(votes)
    taps = ({0: 0.5, 1: 0.25}.get(abs(i), 0.0) - bool(i) / (2 * around) for i in range(-around, around + 1))
    return filter_planes(xp.astype(votes, xp.float32), IDENTITY, tuple(taps), "nearest")


@op("lines")
def rank_bins(votes: Array, around: int, radius: int, count: int) -> Array:
    """The highest peaks above zero of `excess_votes`, as (B, K) int32 bins, or −1."""
    excess = excess_votes(votes, around)
    floor = table((0.0,) * votes.shape[0], "float32", votes)
    return rank_peaks(excess, *list_strongest(excess, floor, radius, 0, None, count), count)[0]


def find_line_peaks(votes: Array, count: int) -> Array:
    """The (B, K) bins that stand out most from those beside them, or −1. No host sync."""
    return rank_bins(votes, _AROUND, _PEAK_RADIUS, count)


@cached_on_device
def _starts(votes: Array, origin: tuple[int, int], rho_step: float, theta_step: float, bins: int) -> Array:
    """The table that `fit_peaks` takes."""
    rows = []
    for index in range(angle_count(theta_step)):
        cos, sin = math.cos(index * theta_step), math.sin(index * theta_step)
        steep = abs(cos) > abs(sin) + 1e-9
        major, minor = (cos, sin) if steep else (sin, cos)
        first_rho = origin[0] * cos + origin[1] * sin - bins // 2 * rho_step
        bins_per_line = 2 * _SUPPORT_TOLERANCE * abs(major) / rho_step
        rows.append((steep, first_rho / major, rho_step / major, -minor / major, bins_per_line / _AROUND))
    return like(rows, votes, "float64")


def refine_lines(codes: Array | ListedCodes, votes: Array, peaks: Array, search: Search) -> Candidates:
    """Fit each peak to the pixels of its bin, then to those near that fit, then to those that support it."""
    starts = _starts(votes, search.origin, search.rho_step, search.theta_step, search.binning.bins)
    widest = max(_SEARCH_TOLERANCE, min(search.rho_step, _MAX_TOLERANCE))
    tolerances = tuple(map(to_fixed_point, (widest, _SEARCH_TOLERANCE, _SUPPORT_TOLERANCE)))
    beside = (_PEAK_RADIUS + 1, _PEAK_RADIUS + 1 + _AROUND)
    return Candidates(*fit_peaks(codes, votes, peaks, starts, beside, tolerances, search.spread))


@op("lines")
def suppress_duplicates(
    alive: Array, equations: Array, samples: Array, min_distance: float, min_cosine: float
) -> Array:
    """Which of the (B, K) lines stay `alive` once each, in order, is dropped if it is a duplicate.

    That is when over half of its `samples` lie within `min_distance` of earlier lines that stayed, and whose
    angle to it has more than `min_cosine`. `equations` are (B, K, 3): cos θ, sin θ and ρ.
    """
    xp, (images, count) = namespace(equations), alive.shape
    rank, settled = xp.arange(count, device=device(alive)), xp.asarray(alive, copy=True)
    for part in chunks(count, images * count * SAMPLES, 2**18):
        normals, rho = xp.matrix_transpose(equations[:, : part.stop, :2]), equations[:, None, : part.stop, 2]
        rivals = (xp.abs(equations[:, part, :2] @ normals) > min_cosine) & (
            rank[: part.stop] < rank[part, None]
        )
        apart = xp.abs(xp.reshape(samples[:, part, ...], (images, -1, 2)) @ normals - rho)
        near = xp.reshape(apart < min_distance, (images, -1, SAMPLES, part.stop)) & rivals[:, :, None, :]
        while True:  # a line that is dropped suppresses nothing, so the verdicts take turns to settle
            taken = xp.count_nonzero(xp.any(near & settled[:, None, None, : part.stop], axis=3), axis=2)
            stays = alive[:, part] & (2 * taken <= SAMPLES)
            if xp.all(stays == settled[:, part]):
                break
            settled[:, part] = stays
    return settled


def _is_significant(votes: Array, background: Array, rule: Selection) -> Array:
    """Whether lines have more votes than the background explains."""
    noise = namespace(votes).sqrt(background)
    return votes > rule.background_margin * background + rule.noise_sigmas * noise + rule.min_excess


def _is_prominent(found: Candidates, among: Array, rule: Selection) -> Array:
    """Whether lines compare with the strongest, by their best solid stretch or by their scattered votes."""
    xp = namespace(among)
    strength = xp.maximum(found.solid, found.votes - rule.scattered_margin * found.background)
    return strength >= rule.min_fraction * xp.max(xp.where(among, strength, 0.0), axis=1, keepdims=True)


@op("lines")
def select_lines(
    votes: Array, found: Candidates, min_distance: float, min_cosine: float, rule: Selection
) -> tuple[Array, ...]:
    """The (B, K) fields of `Lines`, padded with zeros, and their (B,) int32 counts. `votes` are `found`'s."""
    xp, (images, count) = namespace(votes), votes.shape
    order = (
        xp.argsort(votes, axis=1, descending=True) + xp.arange(images, device=device(votes))[:, None] * count
    )
    found = Candidates(*(gather(xp.reshape(each, (-1, *each.shape[2:])), order) for each in found))
    equations = xp.stack([xp.cos(found.theta), xp.sin(found.theta), found.rho], axis=2)
    keep = suppress_duplicates(
        found.votes >= rule.min_votes, equations, found.samples, min_distance, min_cosine
    )
    keep &= _is_significant(found.votes, found.background, rule)
    keep &= _is_prominent(found, keep, rule)
    kept_first = xp.argsort(xp.astype(~keep, xp.int8), axis=1)
    rho, theta, votes = (
        xp.take_along_axis(xp.where(keep, column, 0.0), kept_first, axis=1)
        for column in (found.rho, found.theta, found.votes)
    )
    return rho, theta, xp.astype(votes, xp.int32), xp.astype(xp.count_nonzero(keep, axis=1), xp.int32)


def lines_from_votes(
    codes: Array | ListedCodes,
    votes: Array,
    search: Search,
    count: int | None,
    threshold: float | None,
    min_distance: float,
) -> list[Lines]:
    """Each image's lines, once its votes are cast. One host sync."""
    if threshold is None:
        rule, examined = Selection(), _CANDIDATES
    else:
        rule, examined = Selection(max(2.0, threshold), 0.0, 0.0, 0.0, 0.0, 0.0), _CANDIDATES_WITH_THRESHOLD
    peaks = find_line_peaks(votes, examined)
    if peaks.shape[1] == 0:
        peaks = table((-1,) * votes.shape[0], "int32", votes)[:, None]
    found = refine_lines(codes, votes, peaks, search)
    *columns, counts = select_lines(found.votes, found, min_distance - 1e-6, _DUPLICATE_COSINE, rule)
    return split_rows(
        Lines(*columns), [n if count is None else min(n, count) for n in to_numpy(counts).tolist()]
    )


@public
def lines(
    edges: ArrayLike,
    *,
    count: int | None = None,
    threshold: float | None = None,
    rho_step: float = 1.0,
    theta_step: float = math.pi / 180,
    direction: ArrayLike | None = None,
    min_distance: float = 3.0,
) -> PerImage[Lines]:
    """Find the straight lines in an edge image (Duda and Hart, 1972).

    Each peak of the accumulator is fitted to its pixels, so the result is far finer than the bins. The 256
    strongest peaks are examined, or 4,096 with a `threshold`.

    Parameters
    ----------
    edges : array, shape (..., H, W)
        Non-zero on the edges, as from `edges.canny`.
    count : int, optional
        Keep the first so many of the lines that are found.
    threshold : float, optional
        Keep every line of at least this many votes. By default a line must stand out from the edges
        around it, and have 15% of the strength of the strongest.
    rho_step, theta_step : float
        The size of the accumulator's bins, in pixels and radians.
    direction : array, shape (..., H, W), optional
        The gradient's direction at each pixel. By default the shape of the edges tells it.
    min_distance : float
        A line is dropped if most of its pixels lie closer than this to stronger lines.

    Returns
    -------
    lines : Lines, or a list of them for a batch
        Most votes first.

    Examples
    --------
    >>> import numpy
    >>> edges = numpy.zeros((50, 50), bool); edges[:, 20] = True
    >>> found = lines(edges)
    >>> found.rho.tolist(), found.theta.tolist(), found.votes.tolist()
    ([20.0], [0.0], [50])
    """
    count = None if count is None else integer(count, "count")
    threshold = None if threshold is None else number(threshold, "threshold", least=0)
    min_distance = number(min_distance, "min_distance", above=0)
    codes, layout = edge_codes(edges, direction)
    search = plan_search(codes.shape[1:], rho_step, theta_step)
    votes = cast_votes(codes, search.binning, search.spread)
    return layout.ragged(lines_from_votes(codes, votes, search, count, threshold, min_distance))
