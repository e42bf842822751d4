"""Contrast-limited adaptive histogram equalisation."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Pair, ValueRange
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.borders import extend
from xpcv.backend.checks import integer, number, pair
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp, finite, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import gather
from xpcv.color._gray import luminance
from xpcv.color._histogram import count_bins
from xpcv.color._ranges import absolute_range
from xpcv.color._tone import retone

_BINS = 256


@op("clahe")
def tile_curves(levels: Array, tile: tuple[int, int], grid: tuple[int, int], clip: float) -> Array:
    """(down, across, 256) float32 curves for (H, W) float32 in 0–255 or NaN; or for uint8, and then whole.

    Tiles are mirrored at the border. Counts over the limit are dealt out evenly, in whole pixels.
    """
    xp, is_whole = namespace(levels), levels.dtype == namespace(levels).uint8
    padding = [(0, side * count - size) for side, count, size in zip(tile, grid, levels.shape, strict=True)]
    ranges = None if is_whole else like([[-0.5, _BINS - 0.5]], levels)
    counts = count_bins(extend(levels[None, ..., None], padding[0], padding[1]), ranges, _BINS, tile)[
        0, :, :, 0, :
    ]
    area = xp.sum(counts, axis=-1, keepdims=True)
    limit = xp.maximum(xp.astype(xp.astype(area, xp.float64) * (clip / _BINS), xp.int64), 1)
    running = xp.cumulative_sum(xp.minimum(counts, limit), axis=-1)
    excess, level = area - running[..., -1:], xp.arange(_BINS, device=device(counts))
    rest = excess % _BINS
    running = (
        running
        + excess // _BINS * (level + 1)
        + xp.minimum(level // (_BINS // xp.maximum(rest, 1)) + 1, rest)
    )
    curves = xp.astype(running, xp.float32) * ((_BINS - 1) / xp.astype(area, xp.float32))
    return xp.where(area > 0, xp.round(curves) if is_whole else curves, xp.astype(level, xp.float32))


def _neighbors(reference: Array, size: int, tile: int, tiles: int) -> tuple[Array, Array, Array]:
    """For each pixel along an axis, the tiles whose centres it lies between, and the second one's weight."""
    xp = namespace(reference)
    twice = xp.maximum(2 * xp.arange(size, device=device(reference)) - tile, 0)
    first = twice // (2 * tile)
    return first, xp.minimum(first + 1, tiles - 1), xp.astype(twice % (2 * tile), xp.float32) / (2 * tile)


@op("clahe")
def blend_curves(levels: Array, curves: Array, tile: tuple[int, int]) -> Array:
    """(H, W) uint8, or float32 in 0–255, through the `tile_curves` of the four nearest tiles."""
    xp, (height, width), (down, across, bins) = namespace(levels, curves), levels.shape, curves.shape
    top, bottom, lower = (each[:, None] for each in _neighbors(levels, height, tile[0], down))
    left, right, later = _neighbors(levels, width, tile[1], across)
    entries = xp.reshape(curves, (-1,))

    def blended(level: Array) -> Array:
        a, b, c, d = (
            gather(entries, (y * across + x) * bins + level) for x in (left, right) for y in (top, bottom)
        )
        first = a + (b - a) * lower
        return first + (c + (d - c) * lower - first) * later

    below = xp.astype(levels, xp.int64)
    if levels.dtype == xp.uint8:
        return cast(blended(below), xp.uint8)
    start = blended(below)
    return start + (blended(xp.minimum(below + 1, bins - 1)) - start) * (levels - xp.floor(levels))


@public
def clahe(
    image: ArrayLike,
    *,
    tiles: Pair[int] = 8,
    clip: float = 2.0,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Raise local contrast, by equalising tiles and blending their curves (Zuiderveld 1994).

    Histograms have 256 bins from black to white, so give 12-bit data its `value_range`. Deeper values are
    interpolated between the bins. Colour images change in luminance alone.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    tiles : int or (int, int)
        How many tiles there are along each side, or down and across; at most 256.
    clip : float
        The most that a bin may hold, as a multiple of the mean, as in OpenCV. 0 is no limit.

    Returns
    -------
    enhanced : array
        Same shape and dtype as `image`.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, (_, height, width, _) = namespace(stack), stack.shape
    down, across = (integer(each, "tiles", least=1, most=256) for each in pair(tiles, "tiles"))
    clip = min(number(clip, "clip", least=0) or _BINS, _BINS)
    spare = int(bool(height % down or width % across))  # both sides grow if either must, as in OpenCV
    tile = height // down + spare, width // across + spare

    def change(colors: Array, shown: Array | None) -> Array:
        black, white = absolute_range(colors, value_range)
        gray, step = luminance(colors), (white - black) / (_BINS - 1)
        if colors.dtype == xp.uint8 and value_range is None and shown is None:
            levels = cast(gray, xp.uint8)[0, ...]
            result = blend_curves(levels, tile_curves(levels, tile, (down, across), clip), tile)
            if colors.shape[3] == 1:
                return result[None, ..., None]
        else:
            levels = clamp((xp.astype(gray[0, ...], xp.float32) - black) / step, 0.0, _BINS - 1.0)
            counted = levels if shown is None else xp.where(shown[0, ...], levels, xp.nan)
            result = blend_curves(finite(levels), tile_curves(counted, tile, (down, across), clip), tile)
        lift = (xp.astype(result, xp.float32) - xp.astype(levels, xp.float32)) * step
        return cast(
            clamp(xp.astype(colors, working_dtype(colors)) + lift[..., None], black, white), colors.dtype
        )

    return retone(change, stack, layout)
