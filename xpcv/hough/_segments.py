"""Line segments: the stretches of Hough lines that edges really cover."""

import itertools
import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace, to_numpy
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.primitives import scatter, sum_by_index, true_positions
from xpcv.hough._accumulate import cast_votes
from xpcv.hough._directions import SPREAD_DEGREES, edge_codes
from xpcv.hough._line_support import FRACTION_BITS, pixels_along
from xpcv.hough._lines import Candidates, find_candidates, plan_search

_LINES_PER_ROUND, _MOST_ROUNDS = 192, 24
_REACH = round(1.25 * 2**FRACTION_BITS)


def _fit_runs(run: Array, t: Array, v: Array, first: Array, last: Array, steep: Array) -> Array:
    """(N, 2, 2) end points on the least-squares line through each run's pixels."""
    xp = namespace(run)
    along = t - xp.take(first, run)
    terms = xp.stack([xp.ones_like(t), along, v, along * along, along * v], axis=1)
    sums = xp.astype(sum_by_index(run, first.shape[0], terms), xp.float64)
    mean_t, mean_v, tt, tv = xp.unstack(sums[:, 1:] / sums[:, :1], axis=1)
    slope = (tv - mean_t * mean_v) / xp.maximum(tt - mean_t * mean_t, 1e-9)
    end_t = xp.astype(xp.stack([first, last], axis=1), xp.float64)
    end_v = mean_v[:, None] + slope[:, None] * (end_t - end_t[:, :1] - mean_t[:, None])
    return xp.where(steep[:, None, None], xp.stack([end_v, end_t], axis=2), xp.stack([end_t, end_v], axis=2))


def _runs(codes: Array, found: Candidates, min_length: float, max_gap: float) -> tuple[Array, Array, Array]:
    """The segments along the candidates, the image that each is in, and the pixels that they use up."""
    xp, place = namespace(codes), device(codes)
    hit, v, pixel = pixels_along(
        codes, found.tracks.fixed_point(), _REACH, SPREAD_DEGREES, max(codes.shape[1:])
    )
    _, lines_per_image, steps, band = hit.shape
    hits = true_positions(hit & found.distinct[..., None, None])
    line, t = hits // (steps * band), hits // band % steps
    v, pixel = (xp.take(xp.reshape(each, (-1,)), hits) for each in (v, pixel))
    step_length = xp.take(xp.reshape(xp.sqrt(1 + found.tracks.slope**2), (-1,)), line)

    gap = xp.astype(t - xp.roll(t, 1) - 1, xp.float64) * step_length
    begins = (line != xp.roll(line, 1)) | (gap > max_gap + 1e-6) | (xp.arange(t.shape[0], device=place) == 0)
    run = xp.cumulative_sum(xp.astype(begins, xp.int64)) - 1
    head, tail = true_positions(begins), true_positions(xp.roll(begins, -1))
    count, run_line = head.shape[0], xp.take(line, head)
    steep = xp.take(xp.reshape(found.tracks.steep, (-1,)), run_line)
    ends = _fit_runs(run, t, v, xp.take(t, head), xp.take(t, tail), steep)
    long_enough = _lengths(ends) >= min_length - 1e-6

    # A pixel belongs to the fullest run through it, and a run must own most of its pixels.
    size = tail - head + 1
    claim = xp.take(xp.where(long_enough, size * count + count - 1 - xp.arange(count, device=place), 0), run)
    owner = scatter(xp.zeros(math.prod(codes.shape), dtype=xp.int64, device=place), pixel, claim, "max")
    owned = sum_by_index(run, count, xp.astype(xp.take(owner, pixel) == claim, xp.int64))
    keep = long_enough & (4 * owned >= 3 * size)
    kept = true_positions(keep)
    used = xp.take(pixel, true_positions(xp.take(keep, run)))
    return xp.take(ends, kept, axis=0), xp.take(run_line, kept) // lines_per_image, used


def _lengths(ends: Array) -> Array:
    return namespace(ends).hypot(ends[:, 1, 0] - ends[:, 0, 0], ends[:, 1, 1] - ends[:, 0, 1])


@public
def segments(
    edges: Any, *, min_length: float | None = None, max_gap: float = 3.0, direction: Any = None
) -> Any:
    """Line segments as (N, 2, 2) float64 end points, longest first.

    Each round traces the strongest Hough lines and removes the segments on them, so that weaker lines
    surface in the next. Nothing is random.

    Parameters
    ----------
    min_length
        In pixels. The default is 4% of the image's diagonal, and at least 10.
    max_gap
        The longest break, in pixels, that a segment bridges.
    direction
        As for `lines`.

    >>> import numpy
    >>> edges = numpy.zeros((40, 60), bool); edges[7, 5:30] = edges[7, 40:55] = True
    >>> segments(edges).tolist()
    [[[5.0, 7.0], [29.0, 7.0]], [[40.0, 7.0], [54.0, 7.0]]]
    """
    max_gap = number(max_gap, "max_gap", least=0)
    codes, layout = edge_codes(edges, direction)
    xp, place = namespace(codes), device(codes)
    if min_length is None:
        min_length = max(10.0, 0.04 * math.hypot(*codes.shape[1:]))
    min_length = max(1.0, number(min_length, "min_length", least=0))
    all_ends = [xp.zeros((0, 2, 2), dtype=xp.float64, device=place)]
    all_images = [xp.zeros(0, dtype=xp.int64, device=place)]
    search = plan_search(codes.shape[1:])
    for _ in range(_MOST_ROUNDS):
        votes = cast_votes(codes, search.ballot, search.spread)
        found = find_candidates(codes, votes, search, _LINES_PER_ROUND, 0.0, 1.0)
        if found is None or not xp.any(found.distinct):
            break
        ends, image, used = _runs(codes, found, min_length, max_gap)
        if used.shape[0] == 0:
            break
        all_ends.append(ends)
        all_images.append(image)
        codes = xp.reshape(scatter(xp.reshape(codes, (-1,)), used, 0, "set"), codes.shape)

    ends, image = xp.concat(all_ends), xp.concat(all_images)
    order = xp.argsort(xp.round(_lengths(ends) * 1e6), descending=True)
    ends = xp.take(ends, xp.take(order, xp.argsort(xp.take(image, order))), axis=0)
    bounds = to_numpy(xp.cumulative_sum(sum_by_index(image, codes.shape[0]), include_initial=True)).tolist()
    return layout.ragged([ends[start:stop, ...] for start, stop in itertools.pairwise(bounds)])
