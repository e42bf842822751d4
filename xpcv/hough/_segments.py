"""Line segments: the stretches of Hough lines that edges really cover."""

import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, PerImage
from xpcv.backend.arrays import device, host_namespace, is_host, like, namespace, to_numpy
from xpcv.backend.checks import number
from xpcv.backend.dispatch import notify, op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather, scatter, sum_by_index, true_positions
from xpcv.hough._accumulate import cast_votes
from xpcv.hough._directions import edge_codes
from xpcv.hough._line_fitting import FRACTION_BITS, Traces, pixels_along, to_fixed_point
from xpcv.hough._lines import find_line_peaks, plan_search, refine_lines

_LINES_PER_ROUND, _MAX_ROUNDS = 192, 24
_TOLERANCE, _SURROUNDINGS = 1.25, 8.25  # pixels on each side of a line
_DEFAULT_LENGTH, _MIN_DEFAULT_LENGTH = 0.04, 10.0  # of the diagonal, and in pixels
# The columns of a run: its ends in t, the steps with support, the sums of 1, t, v, t² and t v over its
# supporting pixels (with t taken from the first step), and the number of pixels in the surroundings that run
# the same way.
_FIRST, _LAST, _FILLED, _N, _T, _V, _TT, _TV, _NEARBY = range(9)


class Judging(NamedTuple):
    """What a run needs in order to be a segment."""

    min_length: float
    min_surprise: float  # the negative logarithm of the chance that texture would fill it as well
    tolerance: float = _TOLERANCE
    surroundings: float = _SURROUNDINGS
    steps_per_observation: float = 2.5  # edges come in chains, so neighbouring steps are not independent
    max_overlap: float = 0.25  # of a segment, with a fuller one


@op("segments")
def trace_runs(
    codes: Array, tracks: Traces, tolerances: tuple[int, int], spread: int, min_steps: int, max_gap: float
) -> tuple[Array, Array]:
    """The runs of at least `min_steps` along (B, K) `tracks`, bridging `max_gap` pixels.

    `tolerances` are those of the support and of the surroundings, in fixed point. Returns (B K, slots, 9)
    int64 rows, with each run in slot first // min_steps and zeros elsewhere, and the tracks in fixed point.
    """
    xp, steps = namespace(codes), max(codes.shape[1:])
    lines, slots = xp.reshape(tracks.fixed_point(), (-1, 4)), steps // min_steps + 1
    images = xp.arange(lines.shape[0], device=device(codes)) // tracks.slope.shape[1]
    step_lengths = xp.reshape(xp.sqrt(1 + tracks.slope**2), (-1,))
    runs = xp.zeros((lines.shape[0] * slots, 9), dtype=xp.int64, device=device(codes))
    for part in chunks(lines.shape[0], steps * (2 * tolerances[1] >> FRACTION_BITS), 2**20):
        (hit, v, _), (around, _, _) = (
            pixels_along(codes, images[part], lines[part, :], each, spread, steps) for each in tolerances
        )
        n, v, around = (
            xp.reshape(xp.sum(xp.astype(each, xp.int64), axis=2), (-1,))
            for each in (hit, xp.where(hit, v, 0), around)
        )
        filled = true_positions(n > 0)
        line, t = filled // steps + part.start, filled % steps
        gap = xp.astype(t - xp.roll(t, 1) - 1, xp.float64) * xp.take(step_lengths, line)
        begins = (line != xp.roll(line, 1)) | (gap > max_gap) | (gap < 0)
        head, tail = true_positions(begins), true_positions(xp.roll(begins, -1))
        run = xp.cumulative_sum(xp.astype(begins, xp.int64)) - 1
        first, last = xp.take(t, head), xp.take(t, tail)

        n, v, t = xp.take(n, filled), xp.take(v, filled), t - xp.take(first, run)
        terms = xp.stack([xp.ones_like(n), n, n * t, v, n * t * t, v * t], axis=1)
        running = xp.cumulative_sum(around, include_initial=True)
        nearby = xp.take(running, xp.take(filled, tail) + 1) - xp.take(running, xp.take(filled, head))
        rows = xp.concat(
            [first[:, None], last[:, None], sum_by_index(run, head.shape[0], terms), nearby[:, None]], axis=1
        )
        long = true_positions(last - first + 1 >= min_steps)
        scatter(
            runs, xp.take(xp.take(line, head) * slots + first // min_steps, long), gather(rows, long), "set"
        )
    return xp.reshape(runs, (-1, slots, 9)), lines


@op("segments")
def erase_runs(codes: Array, runs: Array, tolerance: int, spread: int) -> Array:
    """`codes` without the pixels that support (N, 7) int64 runs: the track, first, last and the image."""
    xp, steps = namespace(codes), max(codes.shape[1:])
    t, left = xp.arange(steps, device=device(codes))[:, None], xp.asarray(xp.reshape(codes, (-1,)), copy=True)
    for part in chunks(runs.shape[0], 4 * steps, 2**20):
        hit, _, index = pixels_along(codes, runs[part, 6], runs[part, :4], tolerance, spread, steps)
        hit &= (t >= runs[part, 4, None, None]) & (t <= runs[part, 5, None, None])
        scatter(left, xp.take(xp.reshape(index, (-1,)), true_positions(hit)), 0, "set")
    return xp.reshape(left, codes.shape)


def _end_points(runs: Array, steep: Array) -> Array:
    """(N, 2, 2), on the least-squares line through each run's pixels."""
    xp = namespace(runs)
    t, v, tt, tv = (runs[:, column] / runs[:, _N] for column in (_T, _V, _TT, _TV))
    slope = (tv - t * v) / xp.maximum(tt - t * t, 1e-9)
    end_t = runs[:, _FIRST : _LAST + 1]
    end_v = v[:, None] + slope[:, None] * (end_t - end_t[:, :1] - t[:, None])
    return xp.where(steep[:, None, None], xp.stack([end_v, end_t], axis=2), xp.stack([end_t, end_v], axis=2))


def _lengths(ends: Array) -> Array:
    return namespace(ends).hypot(ends[:, 1, 0] - ends[:, 0, 0], ends[:, 1, 1] - ends[:, 0, 1])


def _is_significant(runs: Array, rule: Judging) -> Array:
    """Whether texture as dense as a run's surroundings would fill one as well less than once in the image.

    The chance is bounded by the relative entropy of the two densities (Desolneux, Moisan and Morel, 2000).
    """
    xp, steps = namespace(runs), runs[:, _LAST] - runs[:, _FIRST] + 1
    beside = (
        (runs[:, _NEARBY] - runs[:, _N]) / steps * (rule.tolerance / (rule.surroundings - rule.tolerance))
    )
    own, chance = (clamp(each, 1e-9, 1 - 1e-9) for each in (runs[:, _FILLED] / steps, beside))
    entropy = own * xp.log(own / chance) + (1 - own) * xp.log((1 - own) / (1 - chance))
    return (own > chance) & (entropy * steps / rule.steps_per_observation > rule.min_surprise)


def _overlaps_earlier(ends: Array, tolerance: float, max_overlap: float) -> Array:
    """Whether more than a fraction of each (N, 2, 2) segment lies within `tolerance` of an earlier one."""
    xp, lengths = namespace(ends), _lengths(ends)
    along = (ends[:, 1, :] - ends[:, 0, :]) / lengths[:, None]
    across = xp.stack([-along[:, 1], along[:, 0]], axis=1)
    rank = xp.arange(ends.shape[0], device=device(ends))
    duplicate = xp.zeros(ends.shape[0], dtype=xp.bool, device=device(ends))
    for part in chunks(ends.shape[0], ends.shape[0], 2**16):
        # Clip each segment, from 0 to 1, to the rectangle around each earlier one.
        enter, leave, earlier = 0.0, 1.0, slice(part.stop)
        for axis, low, high in ((along, 0.0, lengths[earlier]), (across, -tolerance, tolerance)):
            origin = xp.sum(ends[earlier, 0, :] * axis[earlier, :], axis=1)
            start, stop = (ends[part, end, :] @ axis[earlier, :].T - origin for end in (0, 1))
            a, b = ((bound - start) / (stop - start + 1e-12) for bound in (low, high))
            enter, leave = xp.maximum(xp.minimum(a, b), enter), xp.minimum(xp.maximum(a, b), leave)
        duplicate[part] = xp.any((leave - enter > max_overlap) & (rank[earlier] < rank[part, None]), axis=1)
    return duplicate


@op("segments")
def select_runs(runs: Array, lines: Array, rule: Judging) -> tuple[Array, Array]:
    """The segments among the runs from `trace_runs`: their end points, and their rows for `erase_runs`."""
    xp, slots = namespace(runs), runs.shape[1]
    runs = xp.reshape(runs, (-1, 9))
    rows = true_positions(runs[:, _N] > 0)
    rows = xp.take(rows, xp.argsort(xp.take(runs[:, _FILLED], rows), descending=True))
    runs, lines = gather(runs, rows), gather(lines, rows // slots)
    sums = xp.astype(runs, xp.float64)
    ends = _end_points(sums, lines[:, 0] == 1)
    rows = true_positions((_lengths(ends) >= rule.min_length) & _is_significant(sums, rule))
    rows = rows[~_overlaps_earlier(gather(ends, rows), rule.tolerance, rule.max_overlap)]
    return gather(ends, rows), gather(xp.concat([lines, runs[:, : _LAST + 1]], axis=1), rows)


def _find_segments(codes: Array, min_length: float, max_gap: float) -> list[Array]:
    """Those of each image. Pixels stay on the device; the few runs of a round are judged on the host."""
    notify("host", "select_runs")
    host, search, (images, height, width) = host_namespace, plan_search(codes.shape[1:]), codes.shape
    tolerances = to_fixed_point(_TOLERANCE), to_fixed_point(_SURROUNDINGS)
    min_steps = max(2, int(min_length / math.sqrt(2)))
    rule = Judging(min_length - 1e-6, math.log(height * width))
    found, active = [[host.zeros((0, 2, 2))] for _ in range(images)], list(range(images))
    votes = cast_votes(codes, search.binning, search.spread)
    for _ in range(_MAX_ROUNDS):
        peaks = find_line_peaks(votes, _LINES_PER_ROUND)
        if (slots := peaks.shape[1]) == 0:
            break
        tracks = refine_lines(codes, votes, peaks, search).tracks
        runs, lines = to_numpy(
            trace_runs(codes, tracks, tolerances, search.spread, min_steps, max_gap + 1e-6)
        )
        used = {}
        for image in active:
            own = slice(image * slots, (image + 1) * slots)
            ends, rows = select_runs(runs[own], lines[own], rule)
            if ends.shape[0]:
                found[image].append(ends)
                used[image] = host.concat([rows, host.full_like(rows[:, :1], image)], axis=1)
        if not (active := list(used)):
            break
        erased = like(host.concat(list(used.values())), codes)
        before, codes = codes, erase_runs(codes, erased, tolerances[0], search.spread)
        if is_host(codes):  # where the few erased pixels are quicker to count than the rest
            votes -= cast_votes(before - codes, search.binning, search.spread)
        else:
            votes = cast_votes(codes, search.binning, search.spread)
    return [
        like(gather(ends, host.argsort(host.round(_lengths(ends) * 1e6), descending=True)), codes)
        for ends in map(host.concat, found)
    ]


@public
def segments(
    edges: ArrayLike,
    *,
    min_length: float | None = None,
    max_gap: float = 3.0,
    direction: ArrayLike | None = None,
) -> PerImage[Array]:
    """Find line segments in an edge image.

    Each round traces the strongest Hough lines and removes the segments on them, so that weaker lines
    surface in the next. A segment must be fuller than the texture around it explains. Nothing is random.

    Parameters
    ----------
    edges : array, shape (..., H, W)
        Non-zero on the edges, as from `edges.canny`.
    min_length : float, optional
        In pixels. The default is 4% of the image's diagonal, and at least 10.
    max_gap : float
        The longest break, in pixels, that a segment bridges.
    direction : array, shape (..., H, W), optional
        The gradient's direction at each pixel. By default the shape of the edges tells it.

    Returns
    -------
    segments : float64 array, shape (N, 2, 2), or a list of them for a batch
        The (x, y) of both ends, longest first.

    Examples
    --------
    >>> import numpy
    >>> edges = numpy.zeros((40, 60), bool); edges[7, 5:30] = edges[7, 40:55] = True
    >>> segments(edges).tolist()
    [[[5.0, 7.0], [29.0, 7.0]], [[40.0, 7.0], [54.0, 7.0]]]
    """
    max_gap = number(max_gap, "max_gap", least=0)
    codes, layout = edge_codes(edges, direction)
    if min_length is None:
        min_length = max(_MIN_DEFAULT_LENGTH, _DEFAULT_LENGTH * math.hypot(*codes.shape[1:]))
    min_length = max(1.0, number(min_length, "min_length", least=0))
    return layout.ragged(_find_segments(codes, min_length, max_gap))
