"""The median filter."""

from xpcv._typing import Array, ArrayLike, Border, ChannelAxis, HasAlpha, Pair
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import INDEX_BORDERS, extend, margins
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import is_float
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.primitives import chunks, gather
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.filters._taps import checked_window

_LARGEST_WINDOW = 128 * 128


@op("median")
def window_medians(stack: Array, window: tuple[int, int], border: str) -> Array:
    """The value of rank `size // 2` in each pixel's window, or NaN if it holds one, for a border of index."""
    stack = extend(stack, margins(window[0]), margins(window[1]), border)
    xp, on_device = namespace(stack), device(stack)
    count, height, width, channels = stack.shape
    rows, span = height - window[0] + 1, (width - window[1] + 1) * channels
    down, across = (xp.arange(side, device=on_device) for side in window)
    offsets = xp.reshape((down[:, None] * width + across) * channels, (-1,))
    values, size = xp.reshape(stack, (-1,)), offsets.shape[0]
    result = xp.empty(count * rows * span, dtype=stack.dtype, device=on_device)
    for part in chunks(result.shape[0], size):
        output = xp.arange(part.start, part.stop, device=on_device)
        row = output // span
        corner = (row // rows * height + row % rows) * (width * channels) + output % span
        ordered = xp.sort(gather(values, corner[:, None] + offsets), axis=1)
        middle = ordered[:, size // 2]
        result[part] = xp.where(xp.isnan(ordered[:, -1]), xp.nan, middle) if is_float(stack.dtype) else middle
    return xp.reshape(result, (count, rows, -1, channels))


@planned
@public
def median(
    image: ArrayLike,
    size: Pair[int],
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Replace each pixel with the median of a window.

    A window of an even number of pixels gives the upper of its two middle values.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    size : int or (int, int)
        The side of the window, or its height and width. It may cover at most 16,384 pixels.

    Returns
    -------
    filtered : array
        Same shape and dtype as `image`.

    Examples
    --------
    >>> import numpy
    >>> median(numpy.array([[1, 1, 99, 1, 5, 5]], "uint8"), 3).tolist()
    [[1, 1, 1, 5, 5, 5]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, window = namespace(stack), checked_window(size)
    if window[0] * window[1] > _LARGEST_WINDOW:
        raise ValueError(
            f"size must cover at most {_LARGEST_WINDOW:,} pixels, got {window}; shrink the image"
        )
    stack, result, dtype, fill = weigh_by_alpha(stack, layout, layout.dtype, border, fill)
    values = xp.astype(stack, xp.uint8) if stack.dtype == xp.bool else stack
    if border in INDEX_BORDERS:
        return result.restore(window_medians(values, window, border), dtype)
    rows, columns = map(margins, window)
    medians = window_medians(extend(values, rows, columns, border, fill), window, "nearest")
    (top, _), (left, _), (_, height, width, _) = rows, columns, stack.shape
    return result.restore(medians[:, top : top + height, left : left + width, :], dtype)
