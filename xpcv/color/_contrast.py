"""The statistics that defaults are scaled by, so that they follow the picture and not its dtype."""

import contextvars
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.dispatch import op

# The mean of a block's roughness, as defined below, on Gaussian noise of unit deviation.
_ROUGHNESS_OF_NOISE = 0.4
_LARGEST = 3.0e38


class Contrast(NamedTuple):
    """Per image, as (B,) float32: the dark and bright levels and the deviation of pixel noise."""

    low: Array
    high: Array
    noise: Array

    @property
    def span(self) -> Array:
        return self.high - self.low


# While one tile of a larger image is processed, these hold that image's statistics, which then stand in for
# the tile's own: its contrast, and the offset that `gray_planes` takes from it.
WHOLE_CONTRAST: contextvars.ContextVar[Contrast | None] = contextvars.ContextVar("contrast", default=None)
WHOLE_OFFSET: contextvars.ContextVar[Array | None] = contextvars.ContextVar("offset", default=None)


@op("contrast")
def block_statistics(planes: Array, largest: float) -> Array:
    """Over the finite 2×2 blocks of float32 planes, (B, 6) float64 statistics that merge across tiles.

    They are: the least block maximum, the least pixel (merged by minimum); the greatest block minimum,
    the greatest pixel (by maximum); the total roughness, the number of blocks (by sum). An extreme of
    nothing is ±`largest`. Roughness is the lesser of the gap between a block's two middle values, which
    ignores a hot pixel, and its diagonal detail, which ignores ramps and upright edges.
    """
    xp = namespace(planes)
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
    parts = [xp.min(xp.where(known, values, largest), axis=(1, 2)) for values in (high, low)]
    parts += [xp.max(xp.where(known, values, -largest), axis=(1, 2)) for values in (low, high)]
    parts += [xp.sum(roughness, axis=(1, 2), dtype=xp.float64), xp.count_nonzero(known, axis=(1, 2))]
    return xp.stack([xp.astype(part, xp.float64) for part in parts], axis=1)


def measure_blocks(planes: Array) -> Array:
    return block_statistics(planes, _LARGEST)


def contrast_from_blocks(statistics: Array) -> Contrast:
    xp = namespace(statistics)
    dark, least, bright, greatest, roughness, blocks = xp.unstack(statistics, axis=1)
    # Only thin lines or lone pixels differ from the background: then they are the picture.
    robust = dark < bright
    low = xp.where(robust, dark, xp.where(blocks > 0, least, 0.0))
    high = xp.where(robust, bright, xp.where(blocks > 0, greatest, 0.0))
    noise = roughness / (xp.maximum(blocks, 1.0) * _ROUGHNESS_OF_NOISE)
    return Contrast(*(xp.astype(part, xp.float32) for part in (low, high, noise)))


def measure_contrast(planes: Array) -> Contrast:
    """The contrast of (B, H, W) float32 planes, blind to NaN and to lone pixels, with no host sync."""
    return WHOLE_CONTRAST.get() or contrast_from_blocks(measure_blocks(planes))
