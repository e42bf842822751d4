"""Second derivatives: the Laplacian, that of a Gaussian, and the difference of Gaussians."""

from xpcv._typing import Array, ArrayLike, Border, ChannelAxis, HasAlpha
from xpcv.backend.dtypes import measurement_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.filters._separable import filter_terms
from xpcv.filters._taps import IDENTITY, SECOND, Taps, checked_sigma, gaussian_taps, scaled


def _sum_of_terms(
    image: ArrayLike,
    terms: tuple[tuple[Taps, Taps], ...],
    border: str,
    fill: ArrayLike,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
) -> Array:
    stack, layout = as_stack(image, channel_axis, has_alpha)
    stack, result, dtype, fill = weigh_by_alpha(
        stack, layout, measurement_dtype(stack), border, fill, gain=0.0
    )
    return result.restore(filter_terms(stack, terms, dtype, border, fill))


@planned
@public
def laplacian(
    image: ArrayLike,
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Compute the Laplacian: the sum of the four neighbours less four times the pixel.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.

    Returns
    -------
    laplacian : array
        Same shape as `image`: float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> laplacian(numpy.array([[0, 0, 1, 0, 0]])).tolist()
    [[0.0, 1.0, -2.0, 1.0, 0.0]]
    """
    terms = (IDENTITY, SECOND), (SECOND, IDENTITY)
    return _sum_of_terms(image, terms, border, fill, channel_axis, has_alpha)


@planned
@public
def laplacian_of_gaussian(
    image: ArrayLike,
    sigma: float,
    *,
    normalized: bool = False,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Compute the Laplacian at a given scale. It is negative on a bright spot.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    sigma : float
        The standard deviation of the Gaussian, in pixels.
    normalized : bool
        Multiply by σ², so that scales can be compared.

    Returns
    -------
    laplacian : array
        Same shape as `image`: float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> bowl = numpy.tile(numpy.arange(40.0) ** 2, (40, 1))
    >>> round(float(laplacian_of_gaussian(bowl, 2)[20, 20]), 1)
    2.0
    """
    sigma = checked_sigma(sigma)
    smooth, curvature = gaussian_taps(sigma), scaled(gaussian_taps(sigma, 2), sigma ** (2 * bool(normalized)))
    terms = (smooth, curvature), (curvature, smooth)
    return _sum_of_terms(image, terms, border, fill, channel_axis, has_alpha)


@planned
@public
def difference_of_gaussians(
    image: ArrayLike,
    narrow: float,
    wide: float,
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Subtract a wide blur from a narrow one: a band-pass that is positive on a bright spot.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    narrow, wide : float
        The standard deviations of the two Gaussians, in pixels.

    Returns
    -------
    difference : array
        Same shape as `image`: float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> bool(difference_of_gaussians(numpy.eye(9), 1, 2)[4, 4] > 0)
    True
    """
    sigmas = checked_sigma(narrow, "narrow"), checked_sigma(wide, "wide")
    if sigmas[0] > sigmas[1]:
        raise ValueError(f"narrow must not exceed wide, got {narrow} and {wide}")
    fine, coarse = map(gaussian_taps, sigmas)
    terms = (fine, fine), (coarse, scaled(coarse, -1.0))
    return _sum_of_terms(image, terms, border, fill, channel_axis, has_alpha)
