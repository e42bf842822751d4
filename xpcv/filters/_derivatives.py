"""First derivatives: finite differences, Sobel's filter and the derivative of a Gaussian."""

import functools
from typing import Literal

from xpcv._typing import (
    Array,
    ArrayLike,
    Border,
    ChannelAxis,
    HasAlpha,
)
from xpcv.backend.arrays import namespace
from xpcv.backend.borders import INDEX_BORDERS, extend
from xpcv.backend.checks import choice
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, measurement_dtype, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.records import record
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.filters._separable import filter_both_ways
from xpcv.filters._taps import BINOMIAL, CENTRAL, Taps, chain, checked_sigma, gaussian_taps


@op("derivatives")
def vector_lengths(x: Array, y: Array) -> Array:
    return namespace(x).hypot(x, y)


def _difference(stack: Array, axis: int, margin: tuple[int, int], border: str, fill: ArrayLike) -> Array:
    values, step = cast(stack, working_dtype(stack)), sum(margin)
    if axis == 2:
        padded = extend(values, (0, 0), margin, border, fill)
        change = padded[:, :, step:, :] - padded[:, :, :-step, :]
    else:
        padded = extend(values, margin, (0, 0), border, fill)
        change = padded[:, step:, ...] - padded[:, :-step, ...]
    if step > 1:
        change /= step
    return change


@op("derivatives")
def finite_difference(stack: Array, axis: int, margin: tuple[int, int], border: str) -> Array:
    """The slope along `axis` between the pixels (before, after) each, for a border of index."""
    return _difference(stack, axis, margin, border, 0)


@record
class Gradient:
    """The gradient of an image. `magnitude` and `direction` are computed when first read.

    Attributes
    ----------
    x, y : array
        The derivatives, which rise with x and with y.
    """

    x: Array
    y: Array

    @functools.cached_property
    @public
    def magnitude(self) -> Array:
        return vector_lengths(self.x, self.y)

    @functools.cached_property
    @public
    def direction(self) -> Array:
        """Toward the brighter side, in radians from +x toward +y."""
        return namespace(self.x).atan2(self.y, self.x)


def sobel_taps(sigma: float) -> tuple[Taps, Taps]:
    """A Gaussian followed by Sobel's filter over 8, as (smoothing, differencing) taps."""
    return chain(gaussian_taps(sigma), BINOMIAL), chain(gaussian_taps(sigma), CENTRAL)


def _along_both_axes(
    image: ArrayLike,
    smooth: Taps,
    differ: Taps,
    border: str,
    fill: ArrayLike,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
) -> Gradient:
    stack, layout = as_stack(image, channel_axis, has_alpha)
    stack, result, dtype, fill = weigh_by_alpha(
        stack, layout, measurement_dtype(stack), border, fill, gain=0.0
    )
    x, y = filter_both_ways(stack, smooth, differ, dtype, border, fill)
    return Gradient(result.restore(x), result.restore(y))


@planned
@public
def derivative(
    image: ArrayLike,
    direction: Literal["x", "y"],
    *,
    scheme: Literal["central", "forward", "backward"] = "central",
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Take the finite difference along one axis.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    direction : {"x", "y"}
        The axis.
    scheme : {"central", "forward", "backward"}
        Which neighbours are subtracted. All give 1 on a ramp of slope 1.

    Returns
    -------
    derivative : array
        Same shape as `image`: float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> derivative(numpy.array([[0, 2, 6, 6]]), "x", scheme="forward").tolist()
    [[2.0, 4.0, 0.0, 0.0]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    stack, result, dtype, fill = weigh_by_alpha(
        stack, layout, measurement_dtype(stack), border, fill, gain=0.0
    )
    schemes = {"central": (1, 1), "forward": (0, 1), "backward": (1, 0)}
    margin = schemes[choice(scheme, "scheme", schemes)]
    axis = 2 if choice(direction, "direction", ("x", "y")) == "x" else 1
    if border in INDEX_BORDERS:
        return result.restore(finite_difference(stack, axis, margin, border), dtype)
    return result.restore(_difference(stack, axis, margin, border, fill), dtype)


@planned
@public
def sobel(
    image: ArrayLike,
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Gradient:
    """Apply the raw 3×3 Sobel filter, which gives 8 on a ramp of slope 1.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.

    Returns
    -------
    gradient : Gradient
        The derivatives `x` and `y`, with the shape of `image`: float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> sobel(numpy.array([[100, 100, 0, 0]], "uint8")).x.tolist()
    [[0.0, -400.0, -400.0, 0.0]]
    """
    return _along_both_axes(image, (1.0, 2.0, 1.0), (-1.0, 0.0, 1.0), border, fill, channel_axis, has_alpha)


@planned
@public
def gradient(
    image: ArrayLike,
    *,
    sigma: float = 1.0,
    scheme: Literal["gaussian", "sobel"] = "gaussian",
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Gradient:
    """Compute the gradient at a given scale, per pixel: a ramp of slope 1 gives 1.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    sigma : float
        The standard deviation of the Gaussian, in pixels.
    scheme : {"gaussian", "sobel"}
        The derivative of the Gaussian; or a blur and then Sobel's filter over 8, as in `edges.canny`.

    Returns
    -------
    gradient : Gradient
        The derivatives `x` and `y`, with the shape of `image`: float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> round(float(gradient(numpy.tile(numpy.arange(20.0), (20, 1))).magnitude[10, 10]), 6)
    1.0
    """
    sigma = checked_sigma(sigma)
    if choice(scheme, "scheme", ("gaussian", "sobel")) == "sobel":
        return _along_both_axes(image, *sobel_taps(sigma), border, fill, channel_axis, has_alpha)
    return _along_both_axes(
        image, gaussian_taps(sigma), gaussian_taps(sigma, 1), border, fill, channel_axis, has_alpha
    )
