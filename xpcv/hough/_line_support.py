"""Following candidate lines across the edge image, to count their pixels and fit them exactly."""

import math
from typing import Any, NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.primitives import chunks, gather
from xpcv.hough._directions import ListedCodes, agrees, whole_degrees

FRACTION_BITS = 24
PIECE = 32  # steps
SAMPLES = 8


class Tracks(NamedTuple):
    """(B, K) lines v = intercept + slope t, where (t, v) is (y, x) for `steep` ones and else (x, y)."""

    steep: Array
    intercept: Array
    slope: Array

    def polar(self) -> tuple[Array, Array]:
        """(ρ, θ), with θ in [0, π)."""
        xp = namespace(self.slope)
        tilt, length = xp.atan(self.slope), xp.sqrt(1 + self.slope * self.slope)
        turned = self.steep & (self.slope > 0)
        theta = xp.where(self.steep, xp.where(turned, math.pi - tilt, 0.0 - tilt), math.pi / 2 + tilt)
        return xp.where(turned, -self.intercept, self.intercept) / length, theta

    def fixed_point(self) -> Array:
        """(B, K, 4) int64: steep, the intercept and slope in fixed point, and the normal in whole degrees."""
        xp = namespace(self.slope)
        scaled = [xp.round(value * 2.0**FRACTION_BITS) for value in (self.intercept, self.slope)]
        columns = [xp.astype(column, xp.int64) for column in (self.steep, *scaled)]
        # The nudge rounds half degrees the same way, whatever the last bit of a back end's arctangent.
        return xp.stack([*columns, whole_degrees(self.polar()[1] + 1e-9)], axis=2)


def pixels_along(codes: Any, lines: Array, reach: int, spread: int, steps: int) -> tuple[Array, Array, Array]:
    """The pixels within `reach` of lines, both in fixed point, as (B, K, steps, band) arrays.

    Returns which of them support the line, their v, and their flat index in `codes`.
    """
    xp, place = namespace(lines), device(lines)
    count, height, width = codes.shape
    steep, intercept, slope, degrees = (column[..., None, None] for column in xp.unstack(lines, axis=2))
    t = xp.arange(steps, device=place)[:, None]
    center = intercept + slope * t
    v = -((reach - center) >> FRACTION_BITS) + xp.arange((2 * reach >> FRACTION_BITS) + 1, device=place)
    x, y = xp.where(steep == 1, v, t), xp.where(steep == 1, t, v)
    inside = (v <= (center + reach) >> FRACTION_BITS) & (v >= 0) & (x < width) & (y < height)
    index = xp.where(
        inside, (xp.arange(count, device=place)[:, None, None, None] * height + y) * width + x, 0
    )
    found = codes.at(index) if isinstance(codes, ListedCodes) else gather(xp.reshape(codes, (-1,)), index)
    return inside & agrees(found, degrees, spread), v, index


def _line_moments(codes: Any, lines: Array, reach: int, spread: int) -> Array:
    """Sums over the supporting pixels in each PIECE of each line, (B, K, pieces, 6) float64.

    They are the number of steps that have any, and the sums of 1, t, v, t² and t v.
    """
    xp = namespace(lines)
    count, pieces = codes.shape[0], -(-max(codes.shape[1:]) // PIECE)
    t = xp.arange(pieces * PIECE, device=device(lines))
    parts = []
    for part in chunks(lines.shape[1], count * pieces * PIECE * 4, 2**19):
        hit, v, _ = pixels_along(codes, lines[:, part, :], reach, spread, pieces * PIECE)
        number, offset = xp.sum(xp.astype(hit, xp.int64), axis=3), xp.sum(xp.where(hit, v, 0), axis=3)
        terms = xp.stack(
            [xp.minimum(number, 1), number, number * t, offset, number * t * t, offset * t], axis=2
        )
        parts.append(xp.sum(xp.reshape(terms, (count, -1, 6, pieces, PIECE)), axis=4))
    return xp.astype(xp.matrix_transpose(xp.concat(parts, axis=1)), xp.float64)


def _snapped(values: Array) -> Array:
    """On the fixed-point grid, so that rounding neither tips an upright line toward π nor parts back ends."""
    return namespace(values).round(values * 2.0**FRACTION_BITS) / 2.0**FRACTION_BITS


def _refit(codes: Any, tracks: Tracks, reach: int, spread: int) -> tuple[Tracks, Array]:
    """Fit each line to the pixels within `reach` of it. Also returns their `_line_moments`.

    Well-filled pieces of the line weigh far more than sparse ones. So the fit follows a real edge, and is
    not held in place by the clutter that a long line crosses elsewhere.
    """
    xp = namespace(tracks.slope)
    moments = _line_moments(codes, tracks.fixed_point(), reach, spread)
    filled = moments[..., 0]
    weighted = ((filled * filled * filled)[..., None, :] @ moments)[..., 0, :]
    t, v, tt, tv = xp.unstack(weighted[..., 2:] / xp.maximum(weighted[..., 1:2], 1.0), axis=2)
    variance = tt - t * t
    determined = variance > 0.1
    slope = xp.where(determined, _snapped(clamp((tv - t * v) / variance, -2.0, 2.0)), tracks.slope)
    intercept = xp.where(determined, _snapped(v - slope * t), tracks.intercept)
    return Tracks(tracks.steep, intercept, slope), moments


def _support_samples(steep: Array, moments: Array) -> Array:
    xp = namespace(moments)
    running = xp.cumulative_sum(moments[..., 0] * moments[..., 0], axis=2)
    shares = (xp.arange(SAMPLES, dtype=xp.float64, device=device(moments)) + 0.5) / SAMPLES
    piece = xp.count_nonzero(running[..., None, :] < (running[..., -1:] * shares)[..., None], axis=3)
    number, t, v = (xp.take_along_axis(moments[..., i], piece, axis=2) for i in (1, 2, 3))
    t, v, steep = t / xp.maximum(number, 1.0), v / xp.maximum(number, 1.0), steep[..., None]
    return xp.stack([xp.where(steep, v, t), xp.where(steep, t, v)], axis=3)


@op("line_support")
def follow_lines(
    codes: Any, steep: Array, intercept: Array, slope: Array, reaches: tuple[int, ...], spread: int
) -> tuple[Array, Array]:
    """Refit `Tracks` once for each of `reaches`, which are in fixed point.

    Returns (B, K, 2 + len(reaches)) float64: the intercept, the slope, and how many steps had support in
    each fit. Also returns (B, K, SAMPLES, 2) points for equal shares of each line's well-filled pieces.
    """
    xp, tracks, supports = namespace(slope), Tracks(steep, intercept, slope), []
    for reach in reaches:
        tracks, moments = _refit(codes, tracks, reach, spread)
        supports.append(xp.sum(moments[..., 0], axis=2))
    return xp.stack([tracks.intercept, tracks.slope, *supports], axis=2), _support_samples(steep, moments)


@op("line_support")
def drop_borrowers(alive: Array, equations: Array, samples: Array, distance: float, cosine: float) -> Array:
    """Which of the (B, K) lines stay `alive` once each, in order, is dropped if its support is borrowed.

    That is when over half of its `samples` lie within `distance` of earlier lines that stayed, and whose
    angle to it has more than this `cosine`. `equations` are (B, K, 3): cos θ, sin θ and ρ.
    """
    xp, (images, count) = namespace(equations), alive.shape
    rank, settled = xp.arange(count, device=device(alive)), xp.asarray(alive, copy=True)
    for part in chunks(count, images * count * SAMPLES, 2**18):
        normals, rho = xp.matrix_transpose(equations[:, : part.stop, :2]), equations[:, None, : part.stop, 2]
        lenders = (xp.abs(equations[:, part, :2] @ normals) > cosine) & (rank[: part.stop] < rank[part, None])
        apart = xp.abs(xp.reshape(samples[:, part, ...], (images, -1, 2)) @ normals - rho)
        near = xp.reshape(apart < distance, (images, -1, SAMPLES, part.stop)) & lenders[:, :, None, :]
        while True:  # a line that is dropped lends nothing, so the verdicts take turns to settle
            borrowed = xp.count_nonzero(xp.any(near & settled[:, None, None, : part.stop], axis=3), axis=2)
            stays = alive[:, part] & (2 * borrowed <= SAMPLES)
            if xp.all(stays == settled[:, part]):
                break
            settled[:, part] = stays
    return settled
