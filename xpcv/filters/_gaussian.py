"""The Gaussian blur."""

from xpcv._typing import Array, ArrayLike, Border, ChannelAxis, DType, HasAlpha, Pair
from xpcv.backend.checks import pair
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.filters._separable import filter_stack
from xpcv.filters._taps import checked_sigma, gaussian_taps


@planned
@public
def gaussian(
    image: ArrayLike,
    sigma: Pair[float],
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Blur an image with a Gaussian filter, of radius int(4σ + 0.5).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    sigma : float or (float, float)
        The standard deviation in pixels, or one each for y and x.

    Returns
    -------
    blurred : array
        Same shape as `image`, and same dtype unless `dtype` is given.

    Examples
    --------
    >>> import numpy
    >>> gaussian(numpy.array([[0, 0, 0, 100, 100, 100]], "uint8"), 1).tolist()
    [[1, 6, 30, 70, 94, 99]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    stack, result, dtype, fill = weigh_by_alpha(stack, layout, layout.image_dtype(dtype, stack), border, fill)
    taps_y, taps_x = (gaussian_taps(checked_sigma(each)) for each in pair(sigma, "sigma"))
    return result.restore(filter_stack(stack, taps_y, taps_x, dtype, border, fill))
