"""Histograms of whole images, rows, columns and patches."""

from typing import Literal

from xpcv._typing import (
    Array,
    ArrayLike,
    ChannelAxis,
    HasAlpha,
    Shape,
    ValueRange,
)
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.checks import choice, integer, pair, within_limit
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import cache_chunks, scatter
from xpcv.color._ranges import checked_range, finite_extremes


@op("histogram")
def count_bins(stack: Array, ranges: Array | None, bins: int, patch: tuple[int, int]) -> Array:
    """(B, down, across, C, bins) counts within (B, 2) float64 `ranges`. With none, each level has a bin."""
    xp, on_device, (count, height, width, channels) = namespace(stack, ranges), device(stack), stack.shape
    down, across = -(-height // patch[0]), -(-width // patch[1])
    total = count * down * across * channels * bins
    low, high = (0.0, float(bins)) if ranges is None else xp.unstack(ranges[..., None, None, None], axis=1)
    image, y, x, channel = (xp.arange(size, device=on_device) for size in stack.shape)
    counts = xp.zeros(total + 1, dtype=xp.int64, device=on_device)  # the last takes what is left out
    for rows in cache_chunks(height, count * width * channels, stack):
        values = xp.astype(stack[:, rows, ...], xp.float64)
        inside = (values >= low) & (values <= high)
        position = xp.where(inside, (values - low) * bins / (high - low), 0.0)
        level = xp.astype(clamp(position, 0.0, bins - 1.0), xp.int64)
        cell = (image[:, None, None] * down + (y[rows] // patch[0])[:, None]) * across + x // patch[1]
        slot = xp.where(inside, (cell[..., None] * channels + channel) * bins + level, total)
        scatter(counts, xp.reshape(slot, (-1,)), 1, "add")
    return xp.reshape(counts[:total], (count, down, across, channels, bins))


def _bin_ranges(stack: Array, bins: int, value_range: ValueRange) -> Array | None:
    xp = namespace(stack)
    if value_range is None and stack.dtype != xp.uint8:
        low, high = (xp.astype(end, xp.float64) for end in finite_extremes(stack, (1, 2, 3)))
        return xp.stack([low, xp.where(high > low, high, low + 1)], axis=1)
    ends = (0.0, 256.0) if value_range is None else checked_range(value_range)
    if stack.dtype == xp.uint8 and ends == (0, bins) == (0, 256):
        return None
    return like([ends] * stack.shape[0], stack, xp.float64)


@public
def histogram(
    image: ArrayLike,
    *,
    bins: int = 256,
    value_range: ValueRange = None,
    per: Literal["image", "row", "column"] | Shape = "image",
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Count pixels in equal bins, channel by channel.

    NaN and values out of range are left out.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    bins : int
        The number of bins.
    value_range : (float, float), optional
        The outer edges of the bins, both included. The default is 0–256 for uint8, so that 256 bins count one
        level each, and otherwise each image's own least and greatest value.
    per : {"image", "row", "column"} or (int, int)
        What gets a histogram of its own. A pair is the height and width of patches; those at the far sides
        may be partial.

    Returns
    -------
    counts : int64 array
        The axes are the batch; the rows, the columns, or the patch rows and columns; the channels, if there
        are any; and the bins.

    Examples
    --------
    >>> import numpy
    >>> histogram(numpy.array([[0, 10, 200], [0, 0, 0]], "uint8"), bins=2, per="row").tolist()
    [[2, 1], [3, 0]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp = namespace(stack)
    count, height, width, channels = stack.shape
    bins = integer(bins, "bins", least=1)
    if isinstance(per, str):
        patches = {"image": (height, width), "row": (1, width), "column": (height, 1)}
        patch = patches[choice(per, "per", patches)]
    else:
        patch = tuple(integer(side, "per", least=1) for side in pair(per, "per"))  # type: ignore[assignment]
    down, across = -(-height // patch[0]), -(-width // patch[1])
    within_limit("XPCV_MAX_BINS", count * down * across * channels * bins, "the histogram's size")
    counts = count_bins(stack, _bin_ranges(stack, bins, value_range), bins, patch)
    grid = {"image": (), "row": (down,), "column": (across,)}[per] if isinstance(per, str) else (down, across)
    return xp.reshape(
        counts, (*layout.batch, *grid, *(() if layout.channel_axis is None else (channels,)), bins)
    )
