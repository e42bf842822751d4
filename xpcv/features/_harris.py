"""The corner responses of Harris and of Shi and Tomasi."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import number
from xpcv.backend.constants import table
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.features._structure_tensor import mean_products, measured_planes
from xpcv.filters._separable import sobel_pair
from xpcv.filters._taps import Taps, checked_sigma, gaussian_taps


@op("harris")
def corner_response(planes: Array, unit: Array | None, taps: Taps, k: float | None) -> Array:
    """Harris's response of float planes. With no `k`, the lesser eigenvalue of the structure tensor.

    Gradients are taken in each image's `unit`, unless that is 0, to keep a fourth power in range.
    """
    xp, (x, y) = namespace(planes), sobel_pair(planes)
    if unit is not None:
        x, y = (each / xp.where(unit > 0, unit, 1.0)[:, None, None] for each in (x, y))
    xx, xy, yy = mean_products(x, y, taps)
    if k is None:
        return 0.5 * (xx + yy) - xp.sqrt(0.25 * (xx - yy) * (xx - yy) + xy * xy)
    return xx * yy - xy * xy - k * (xx + yy) * (xx + yy)


def response_power(k: float | None) -> int:
    return 2 if k is None else 4


def min_response(unit: Array, k: float | None, threshold: float | None) -> Array:
    """A caller's `threshold` for `corner_response`: by default, the response where both eigenvalues are 1."""
    if threshold is None:
        return table((1.0 if k is None else 1 - 4 * k,) * unit.shape[0], "float32", unit)
    xp = namespace(unit)
    scale = xp.astype(xp.where(unit > 0, unit, 1.0), xp.float64) ** response_power(k)
    return xp.astype(number(threshold, "threshold", least=0) / scale, xp.float32)


def checked_k(k: float) -> float:
    return number(k, "k", least=0, most=0.25)


@public
def harris(
    image: ArrayLike,
    *,
    sigma: float = 1.0,
    k: float = 0.04,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Compute det − k·trace² of the structure tensor (Harris and Stephens, 1988).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    sigma : float
        The standard deviation of the Gaussian window, in pixels.
    k : float
        From 0 to 0.25. More of it rejects more edges.

    Returns
    -------
    response : float array, shape (..., H, W)
        Positive at corners and negative along edges, in the fourth power of the image's units.

    Examples
    --------
    >>> import numpy
    >>> square = numpy.zeros((20, 20)); square[10:, 10:] = 1
    >>> response = harris(square)
    >>> bool(response[10, 10] > 0 > response[16, 10])
    True
    """
    planes, layout = measured_planes(image, channel_axis, has_alpha)
    return layout.unbatch(corner_response(planes, None, gaussian_taps(checked_sigma(sigma)), checked_k(k)))
