"""Padding."""

from xpcv._typing import Array, ArrayLike, Border, ChannelAxis, HasAlpha, Pair
from xpcv.backend.arrays import namespace
from xpcv.backend.borders import INDEX_BORDERS, extend
from xpcv.backend.checks import integer, pair, within_limit
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.weighting import weigh_by_alpha


@op("pad")
def pad_stack(stack: Array, rows: tuple[int, int], columns: tuple[int, int], border: str) -> Array:
    """`extend` by a border of index."""
    return extend(stack, rows, columns, border)


@planned
@public
def pad(
    image: ArrayLike,
    width: Pair[Pair[int]],
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Extend an image beyond its border.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    width : int, (int, int) or ((int, int), (int, int))
        The pixels to add: on all sides, as (rows, columns), or as ((top, bottom), (left, right)).

    Returns
    -------
    padded : array
        In the dtype of `image`.

    Examples
    --------
    >>> import numpy
    >>> pad(numpy.array([[1, 2, 3]]), (0, 2)).tolist()
    [[3, 2, 1, 2, 3, 2, 1]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    rows, columns = (
        (integer(before, "width"), integer(after, "width"))
        for before, after in (pair(side, "width") for side in pair(width, "width"))
    )
    pixels = (stack.shape[1] + sum(rows)) * (stack.shape[2] + sum(columns))
    within_limit("XPCV_MAX_PIXELS", pixels, "the padded image's pixel count")
    if border == "mean":  # the only border that mixes pixels
        stack, result, dtype, _ = weigh_by_alpha(stack, layout, layout.dtype)
        return result.restore(extend(stack, rows, columns, border), dtype)
    if border not in INDEX_BORDERS:
        return layout.restore(extend(stack, rows, columns, border, fill), layout.dtype)
    padded = pad_stack(stack, rows, columns, border)
    return layout.restore(
        namespace(stack).asarray(stack, copy=True) if padded is stack else padded, layout.dtype
    )
