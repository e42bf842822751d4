"""The statistics that defaults are scaled by, so that they follow the image and not its dtype."""

import contextvars
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import cache_chunks, kth_greatest


class Contrast(NamedTuple):
    """Per image, as contiguous (B,) float32.

    `low` and `high` are the dark and bright levels, `span` is their difference, and `noise` the standard
    deviation of pixel noise. `minimum` and `maximum` include hot pixels. `threshold` is that of the `Gains`.
    """

    low: Array
    high: Array
    span: Array
    noise: Array
    minimum: Array
    maximum: Array
    threshold: Array


class Gains(NamedTuple):
    """A default threshold: the greatest of these multiples of the span, the noise and |high|."""

    span: float = 0.0
    noise: float = 0.0
    high: float = 0.0


class ContrastOptions(NamedTuple):
    """How `summarize_rows` tells an image from its noise and its hot pixels."""

    # Clumps of hot pixels are taken to lie in at most this many rows of blocks,
    clump_rows: int = 12
    # and more than this many spans beyond the rest.
    clump_spans: float = 2.0
    # The rest must span this many deviations of noise. Otherwise the clump is a small object on black.
    min_signal: float = 10.0
    # The mean roughness of a block on Gaussian noise of unit deviation.
    unit_roughness: float = 0.4
    # Pure noise spans at least this many of its deviations. Anything rougher is a pattern.
    noise_span: float = 3.0


# While one tile of a larger image is processed, these hold that image's statistics, which then stand in for
# the tile's own: its `block_rows`, and the offset that `gray_planes` takes from it.
WHOLE_ROWS: contextvars.ContextVar[Array | None] = contextvars.ContextVar("rows", default=None)
WHOLE_OFFSET: contextvars.ContextVar[Array | None] = contextvars.ContextVar("offset", default=None)

_LARGEST = 3.0e38
_NO_GAINS = Gains()
_OPTIONS = ContrastOptions()


@op("contrast")
def block_statistics(planes: Array, largest: float) -> Array:
    """Over each row of the finite 2×2 blocks of `gray_planes`, (6, B, rows) float32 statistics.

    They are: the least block maximum, the least pixel (tiles merge by minimum); the greatest block minimum,
    the greatest pixel (by maximum); the total roughness, the number of blocks (by sum). An extreme of
    nothing is ±`largest`. Roughness is the lesser of the gap between a block's two middle values, which
    ignores a hot pixel, and its diagonal detail, which ignores ramps and upright edges.
    """
    count, height, width = planes.shape
    bands = cache_chunks(max(1, height - 1), count * width, planes)
    parts = [
        _band_statistics(planes[:, band.start : min(band.stop + 1, height), :], largest) for band in bands
    ]
    return namespace(planes).concat(parts, axis=2)


def _band_statistics(planes: Array, largest: float) -> Array:
    xp = namespace(planes)
    planes = xp.astype(planes, xp.float32, copy=False)
    down, right = (min(1, size - 1) for size in planes.shape[1:])
    rows, columns = planes.shape[1] - down, planes.shape[2] - right
    a, b, c, d = (planes[:, y : y + rows, x : x + columns] for y in (0, down) for x in (0, right))
    top_low, top_high = xp.minimum(a, b), xp.maximum(a, b)
    bottom_low, bottom_high = xp.minimum(c, d), xp.maximum(c, d)
    low, high = xp.minimum(top_low, bottom_low), xp.maximum(top_high, bottom_high)
    gap = xp.abs(xp.minimum(top_high, bottom_high) - xp.maximum(top_low, bottom_low))
    detail = (a - b) - (c - d)
    known = xp.isfinite(detail)
    roughness = xp.where(known, xp.minimum(gap, 0.5 * xp.abs(detail)), 0.0)
    parts = [xp.min(xp.where(known, values, largest), axis=2) for values in (high, low)]
    parts += [xp.max(xp.where(known, values, -largest), axis=2) for values in (low, high)]
    parts += [xp.sum(roughness, axis=2), xp.astype(xp.count_nonzero(known, axis=2), xp.float32)]
    return xp.stack(parts)


@op("contrast")
def summarize_rows(rows: Array, options: ContrastOptions, gains: Gains) -> Array:
    """The fields of `Contrast`, as (7, B), from `block_statistics` of more than `options.clump_rows` rows."""
    xp = namespace(rows)
    dark, minimum = xp.unstack(xp.min(rows[:2, ...], axis=2))
    bright, maximum = xp.unstack(xp.max(rows[2:4, ...], axis=2))
    roughness, blocks = xp.unstack(xp.sum(rows[4:, ...], axis=2, dtype=xp.float64))
    minimum, maximum = (xp.where(blocks > 0, each, 0.0) for each in (minimum, maximum))
    noise = xp.astype(roughness / (xp.maximum(blocks, 1.0) * options.unit_roughness), xp.float32)

    rest_dark = -kth_greatest(-rows[0, ...], options.clump_rows)
    rest_bright = kth_greatest(rows[2, ...], options.clump_rows)
    has_signal = rest_bright - rest_dark > options.min_signal * noise
    margin = options.clump_spans * (rest_bright - rest_dark)
    dark = xp.where(has_signal & (dark < rest_dark - margin), rest_dark, dark)
    bright = xp.where(has_signal & (bright > rest_bright + margin), rest_bright, bright)

    # If only thin lines or lone pixels differ from the background, they are the image.
    low, high = xp.where(dark < bright, dark, minimum), xp.where(dark < bright, bright, maximum)
    span = high - low
    threshold = xp.maximum(gains.span * span, gains.noise * xp.minimum(noise, span / options.noise_span))
    threshold = xp.maximum(threshold, gains.high * xp.abs(high))
    return xp.stack([low, high, span, noise, minimum, maximum, threshold])


def block_rows(planes: Array) -> Array:
    return block_statistics(planes, _LARGEST)


def measure_contrast(planes: Array, gains: Gains = _NO_GAINS) -> Contrast:
    """The contrast of (B, H, W) float32 planes, blind to NaN and to hot pixels. Two launches, and no sync."""
    if (rows := WHOLE_ROWS.get()) is None:
        rows = block_rows(planes)
    # In a small image, so many rows would be no speck.
    most = rows.shape[2] // 8
    summary = summarize_rows(rows, _OPTIONS if most >= _OPTIONS.clump_rows else ContrastOptions(most), gains)
    return Contrast._make(namespace(summary).unstack(summary))
