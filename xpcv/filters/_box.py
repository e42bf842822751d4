"""The box filter: the mean over a window."""

from xpcv._typing import Array, ArrayLike, Border, ChannelAxis, DType, HasAlpha, Pair
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.filters._separable import correlate_separable, in_any_type
from xpcv.filters._taps import checked_window


@op("box")
def window_means(stack: Array, window: tuple[int, int], border: str, dtype: DType) -> Array:
    """`correlate_separable` with equal taps."""
    taps_y, taps_x = ((1 / side,) * side for side in window)
    return correlate_separable(stack, taps_y, taps_x, border, dtype)


def box_stack(
    stack: Array, window: tuple[int, int], dtype: DType, border: str = "mirror", fill: ArrayLike = 0
) -> Array:
    return in_any_type(
        lambda values, edge, direct: window_means(values, window, edge, direct),
        stack,
        window,
        dtype,
        border,
        fill,
    )


@planned
@public
def box(
    image: ArrayLike,
    size: Pair[int],
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Blur an image with the mean over a window.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    size : int or (int, int)
        The side of the window, or its height and width.

    Returns
    -------
    blurred : array
        Same shape as `image`, and same dtype unless `dtype` is given.

    Examples
    --------
    >>> import numpy
    >>> box(numpy.array([[0, 0, 90, 0, 0]], "uint8"), 3).tolist()
    [[0, 30, 30, 30, 0]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    stack, result, dtype, fill = weigh_by_alpha(stack, layout, layout.image_dtype(dtype, stack), border, fill)
    return result.restore(box_stack(stack, checked_window(size), dtype, border, fill))
