"""Unsharp masking."""

from xpcv._typing import Array, ArrayLike, Border, ChannelAxis, DType, HasAlpha
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.filters._separable import filter_terms
from xpcv.filters._taps import IDENTITY, checked_sigma, gaussian_taps, scaled


@planned
@public
def sharpen(
    image: ArrayLike,
    *,
    sigma: float = 1.0,
    amount: float = 1.0,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Sharpen an image by unsharp masking.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    sigma : float
        The standard deviation of the Gaussian, in pixels.
    amount : float
        How many times the detail that the Gaussian removes is added.

    Returns
    -------
    sharpened : array
        Same shape as `image`, and same dtype unless `dtype` is given.

    Examples
    --------
    >>> import numpy
    >>> sharpen(numpy.array([[50, 50, 50, 100, 100, 100]], "uint8")).tolist()
    [[50, 47, 35, 115, 103, 100]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    stack, result, dtype, fill = weigh_by_alpha(stack, layout, layout.image_dtype(dtype, stack), border, fill)
    taps, amount = gaussian_taps(checked_sigma(sigma)), number(amount, "amount")
    terms = (taps, scaled(taps, -amount)), (IDENTITY, (1 + amount,))
    return result.restore(filter_terms(stack, terms, dtype, border, fill))
