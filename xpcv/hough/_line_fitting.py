"""Following candidate lines across the edge image, to count their pixels and fit them exactly."""

import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.primitives import chunks, gather
from xpcv.hough._directions import ListedCodes, agrees, whole_degrees

FRACTION_BITS = 24
PIECE = 32  # steps
SAMPLES = 8


class Traces(NamedTuple):
    """(B, K) lines v = intercept + slope t, where (t, v) is (y, x) for `steep` ones and else (x, y)."""

    steep: Array
    intercept: Array
    slope: Array

    def polar(self) -> tuple[Array, Array]:
        """(ρ, θ), with θ in [0, π)."""
        xp = namespace(self.slope)
        tilt, length = xp.atan(self.slope), xp.sqrt(1 + self.slope * self.slope)
        flipped = self.steep & (self.slope > 0)
        theta = xp.where(self.steep, xp.where(flipped, math.pi - tilt, 0.0 - tilt), math.pi / 2 + tilt)
        return xp.where(flipped, -self.intercept, self.intercept) / length, theta

    def fixed_point(self) -> Array:
        """(B, K, 4) int64: steep, the intercept and slope in fixed point, and the normal in whole degrees."""
        xp = namespace(self.slope)
        scaled = [xp.round(value * 2.0**FRACTION_BITS) for value in (self.intercept, self.slope)]
        columns = [xp.astype(column, xp.int64) for column in (self.steep, *scaled)]
        # The nudge rounds half degrees the same way, whatever the last bit of a back end's arctangent.
        return xp.stack([*columns, whole_degrees(self.polar()[1] + 1e-9)], axis=-1)


class Candidates(NamedTuple):
    """(B, K) fitted lines: their `Traces`, their polar form, and the evidence for each."""

    steep: Array
    intercept: Array
    slope: Array
    rho: Array
    theta: Array
    votes: Array  # the steps that have a supporting pixel
    background: Array  # the votes of a parallel line nearby
    solid: Array  # the most that steps with support outnumber those without, in any stretch of pieces
    samples: Array  # (B, K, SAMPLES, 2) points that stand for equal parts of the support

    @property
    def tracks(self) -> Traces:
        return Traces(self.steep, self.intercept, self.slope)


def to_fixed_point(pixels: float) -> int:
    return round(pixels * 2**FRACTION_BITS)


def pixels_along(
    codes: Array | ListedCodes, image: Array, lines: Array, tolerance: int, spread: int, steps: int
) -> tuple[Array, Array, Array]:
    """The pixels within `tolerance` of (N, 4) lines, both in fixed point, as (N, steps, band) arrays.

    Returns which of them support the line in its `image`, their v, and their flat index in `codes`.
    """
    xp, (_, height, width) = namespace(lines), codes.shape
    steep, intercept, slope, degrees = (column[:, None, None] for column in xp.unstack(lines, axis=1))
    t = xp.arange(steps, device=device(lines))[:, None]
    center = intercept + slope * t
    band = xp.arange((2 * tolerance >> FRACTION_BITS) + 1, device=device(lines))
    v = -((tolerance - center) >> FRACTION_BITS) + band
    x, y = xp.where(steep == 1, v, t), xp.where(steep == 1, t, v)
    inside = (v <= (center + tolerance) >> FRACTION_BITS) & (v >= 0) & (x < width) & (y < height)
    index = xp.where(inside, (image[:, None, None] * height + y) * width + x, 0)
    found = codes.at(index) if isinstance(codes, ListedCodes) else gather(xp.reshape(codes, (-1,)), index)
    return inside & agrees(found, degrees, spread), v, index


def _line_moments(codes: Array | ListedCodes, lines: Array, tolerance: int, spread: int) -> Array:
    """Sums over the supporting pixels in each PIECE of (B, K, 4) lines, as (B, K, pieces, 6) float64.

    They are the number of steps that have any, and the sums of 1, t, v, t² and t v.
    """
    xp, (images, count, _) = namespace(lines), lines.shape
    pieces = -(-max(codes.shape[1:]) // PIECE)
    t = xp.arange(pieces * PIECE, device=device(lines))
    image, lines = (
        xp.arange(images * count, device=device(lines)) // max(1, count),
        xp.reshape(lines, (-1, 4)),
    )
    sums = xp.empty((images * count, 6, pieces), dtype=xp.int64, device=device(lines))
    for part in chunks(images * count, pieces * PIECE * 4, 2**19):
        hit, v, _ = pixels_along(codes, image[part], lines[part, :], tolerance, spread, pieces * PIECE)
        n, offset = xp.sum(xp.astype(hit, xp.int64), axis=2), xp.sum(xp.where(hit, v, 0), axis=2)
        terms = xp.stack([xp.minimum(n, 1), n, n * t, offset, n * t * t, offset * t], axis=1)
        sums[part, ...] = xp.sum(xp.reshape(terms, (-1, 6, pieces, PIECE)), axis=3)
    return xp.reshape(xp.astype(xp.matrix_transpose(sums), xp.float64), (images, count, pieces, 6))


def _snapped(values: Array) -> Array:
    """On the fixed-point grid, so that rounding neither tips an upright line toward π nor parts back ends."""
    return namespace(values).round(values * 2.0**FRACTION_BITS) / 2.0**FRACTION_BITS


def _refit(tracks: Traces, moments: Array) -> Traces:
    """Least squares, in which well-filled pieces of a line weigh far more than sparse ones.

    So the fit follows a real edge, and is not held in place by the texture that it crosses elsewhere.
    """
    xp, filled = namespace(moments), moments[..., 0]
    weighted = ((filled * filled * filled)[..., None, :] @ moments)[..., 0, :]
    t, v, tt, tv = xp.unstack(weighted[..., 2:] / xp.maximum(weighted[..., 1:2], 1.0), axis=2)
    variance = tt - t * t
    determined = variance > 0.1  # two steps have 0.25
    slope = xp.where(determined, _snapped(clamp((tv - t * v) / variance, -2.0, 2.0)), tracks.slope)
    return Traces(tracks.steep, xp.where(determined, _snapped(v - slope * t), tracks.intercept), slope)


def _best_stretch(filled: Array) -> Array:
    """The greatest sum of hits less misses over consecutive pieces."""
    xp = namespace(filled)
    running = xp.cumulative_sum(2 * filled - PIECE, axis=2, include_initial=True)
    lowest, covered = running, 1
    while covered < running.shape[2]:
        lowest = xp.minimum(lowest, xp.concat([lowest[..., :covered], lowest[..., :-covered]], axis=2))
        covered *= 2
    return xp.max(running - lowest, axis=2)


def _support_samples(steep: Array, moments: Array) -> Array:
    xp = namespace(moments)
    running = xp.cumulative_sum(moments[..., 0] * moments[..., 0], axis=2)
    fractions = (xp.arange(SAMPLES, dtype=xp.float64, device=device(moments)) + 0.5) / SAMPLES
    piece = xp.count_nonzero(running[..., None, :] < (running[..., -1:] * fractions)[..., None], axis=3)
    n, t, v = (xp.take_along_axis(moments[..., i], piece, axis=2) for i in (1, 2, 3))
    t, v = t / xp.maximum(n, 1.0), v / xp.maximum(n, 1.0)
    return xp.stack([xp.where(steep[..., None], v, t), xp.where(steep[..., None], t, v)], axis=3)


def _follow_lines(
    codes: Array | ListedCodes, tracks: Traces, tolerances: tuple[int, ...], spread: int
) -> tuple[Array, Array]:
    """Refit `tracks` to the pixels within each of `tolerances` in turn, which are in fixed point.

    Returns (B, K, 4) float64 rows of the intercept, slope, votes and solid of `Candidates`, and the samples.
    """
    xp, supports = namespace(tracks.slope), []
    for tolerance in tolerances:
        moments = _line_moments(codes, tracks.fixed_point(), tolerance, spread)
        tracks = _refit(tracks, moments)
        supports.append(xp.sum(moments[..., 0], axis=2))
    # A line that reaches some pixels only in its last fit has not settled, and must not beat one that has.
    votes = xp.min(xp.stack(supports[-2:]), axis=0)
    fits = xp.stack([tracks.intercept, tracks.slope, votes, _best_stretch(moments[..., 0])], axis=2)
    return fits, _support_samples(tracks.steep, moments)


def _votes_beside(votes: Array, angle: Array, rho_bin: Array, beside: tuple[int, int]) -> Array:
    """The total of the bins in the range `beside` each peak, on its busier side."""
    xp, (images, angles, bins) = namespace(votes), votes.shape
    row = (xp.arange(images, device=device(votes))[:, None] * angles + angle)[..., None, None] * bins
    sides = xp.arange(*beside, device=device(votes)) * xp.arange(-1, 2, 2, device=device(votes))[:, None]
    near = gather(xp.reshape(votes, (-1,)), row + clamp(rho_bin[..., None, None] + sides, 0, bins - 1))
    return xp.astype(xp.max(xp.sum(near, axis=3), axis=2), xp.float64)


@op("line_fitting")
def fit_peaks(
    codes: Array | ListedCodes,
    votes: Array,
    peaks: Array,
    starts: Array,
    beside: tuple[int, int],
    tolerances: tuple[int, ...],
    spread: int,
) -> tuple[Array, ...]:
    """The fields of the `Candidates` that (B, K) `peaks` of `votes` settle on. An empty slot gets no votes.

    `starts` has a float64 row for each angle: whether it is steep, the intercept of its first bin, that of
    each further bin, its slope, and the factor from the total of the bins `beside` a peak to its background.
    """
    xp, bins = namespace(votes), votes.shape[2]
    angle, rho_bin = xp.maximum(peaks, 0) // bins, xp.maximum(peaks, 0) % bins
    steep, first, step, slope, factor = xp.unstack(gather(starts, angle), axis=2)
    intercept = xp.where(peaks < 0, -1e9, first + step * xp.astype(rho_bin, xp.float64))
    fits, samples = _follow_lines(codes, Traces(steep > 0, intercept, slope), tolerances, spread)
    intercept, slope, support, solid = xp.unstack(fits, axis=2)
    tracks = Traces(steep > 0, intercept, slope)
    background = factor * _votes_beside(votes, angle, rho_bin, beside)
    return *tracks, *tracks.polar(), support, background, solid, samples
