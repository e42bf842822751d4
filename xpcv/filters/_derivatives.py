"""First and second derivatives. Results are float32, or float64 for float64, and rise with x and y."""

import dataclasses
import functools
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import namespace
from xpcv.backend.borders import extend
from xpcv.backend.checks import choice
from xpcv.backend.dtypes import cast, measurement_dtype, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.filters._separable import filter_stack
from xpcv.filters._taps import BINOMIAL, CENTRAL, IDENTITY, SECOND, Taps, chain, checked_sigma, gaussian_taps


@dataclasses.dataclass(frozen=True, eq=False)
class Gradient:
    """The derivatives `x` and `y`. `magnitude` and `direction` are computed when first read."""

    x: Array
    y: Array

    @functools.cached_property
    def magnitude(self) -> Array:
        return namespace(self.x).hypot(self.x, self.y)

    @functools.cached_property
    def direction(self) -> Array:
        """Toward the brighter side, in radians from +x toward +y."""
        return namespace(self.x).atan2(self.y, self.x)


def sobel_taps(sigma: float) -> tuple[Taps, Taps]:
    """A Gaussian followed by Sobel's filter over 8, as (smoothing, differencing) taps."""
    return chain(gaussian_taps(sigma), BINOMIAL), chain(gaussian_taps(sigma), CENTRAL)


def _both_axes(
    image: Any, smooth: Taps, differ: Taps, border: str, fill: Any, channel_axis: ChannelAxis
) -> Gradient:
    stack, layout = as_stack(image, channel_axis)
    dtype = measurement_dtype(stack)
    x = filter_stack(stack, smooth, differ, dtype, border, fill)
    y = filter_stack(stack, differ, smooth, dtype, border, fill)
    return Gradient(layout.restore(x), layout.restore(y))


def _sum_in_place(along: Gradient) -> Array:
    total = along.x
    total += along.y
    return total


@public
def derivative(
    image: Any,
    direction: str,
    *,
    scheme: str = "central",
    border: str = "mirror",
    fill: Any = 0,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """The finite difference along "x" or "y", by the "central", "forward" or "backward" scheme.

    >>> import numpy
    >>> derivative(numpy.array([[0, 2, 6, 6]]), "x", scheme="forward").tolist()
    [[2.0, 4.0, 0.0, 0.0]]
    """
    stack, layout = as_stack(image, channel_axis)
    schemes = {"central": (1, 1), "forward": (0, 1), "backward": (1, 0)}
    reach = schemes[choice(scheme, "scheme", schemes)]
    values, step = cast(stack, working_dtype(stack)), sum(reach)
    if choice(direction, "direction", ("x", "y")) == "x":
        padded = extend(values, (0, 0), reach, border, fill)
        change = padded[:, :, step:, :] - padded[:, :, :-step, :]
    else:
        padded = extend(values, reach, (0, 0), border, fill)
        change = padded[:, step:, ...] - padded[:, :-step, ...]
    if step > 1:
        change /= step
    return layout.restore(change, measurement_dtype(stack))


@public
def sobel(
    image: Any, *, border: str = "mirror", fill: Any = 0, channel_axis: ChannelAxis = "auto"
) -> Gradient:
    """The raw 3×3 Sobel response, which is 8 on a ramp of slope 1.

    >>> import numpy
    >>> sobel(numpy.array([[100, 100, 0, 0]], "uint8")).x.tolist()
    [[0.0, -400.0, -400.0, 0.0]]
    """
    return _both_axes(image, (1.0, 2.0, 1.0), (-1.0, 0.0, 1.0), border, fill, channel_axis)


@public
def gradient(
    image: Any,
    *,
    sigma: float = 1.0,
    scheme: str = "gaussian",
    border: str = "mirror",
    fill: Any = 0,
    channel_axis: ChannelAxis = "auto",
) -> Gradient:
    """The gradient at scale `sigma`, per pixel: a ramp of slope 1 gives 1.

    The "gaussian" scheme is the derivative of the Gaussian. "sobel" blurs and then takes Sobel's filter
    over 8, as `edges.canny` does.

    >>> import numpy
    >>> round(float(gradient(numpy.tile(numpy.arange(20.0), (20, 1))).magnitude[10, 10]), 6)
    1.0
    """
    sigma = checked_sigma(sigma)
    if choice(scheme, "scheme", ("gaussian", "sobel")) == "sobel":
        return _both_axes(image, *sobel_taps(sigma), border, fill, channel_axis)
    return _both_axes(image, gaussian_taps(sigma), gaussian_taps(sigma, 1), border, fill, channel_axis)


@public
def laplacian(
    image: Any, *, border: str = "mirror", fill: Any = 0, channel_axis: ChannelAxis = "auto"
) -> Array:
    """The sum of the four neighbours less four times the pixel.

    >>> import numpy
    >>> laplacian(numpy.array([[0, 0, 1, 0, 0]])).tolist()
    [[0.0, 1.0, -2.0, 1.0, 0.0]]
    """
    return _sum_in_place(_both_axes(image, IDENTITY, SECOND, border, fill, channel_axis))


@public
def laplacian_of_gaussian(
    image: Any,
    sigma: float,
    *,
    normalized: bool = False,
    border: str = "mirror",
    fill: Any = 0,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """The Laplacian at scale `sigma`, negative on a bright spot. `normalized` multiplies it by σ².

    >>> import numpy
    >>> bowl = numpy.tile(numpy.arange(40.0) ** 2, (40, 1))
    >>> round(float(laplacian_of_gaussian(bowl, 2)[20, 20]), 1)
    2.0
    """
    sigma = checked_sigma(sigma)
    curvature = tuple(tap * sigma ** (2 * bool(normalized)) for tap in gaussian_taps(sigma, 2))
    return _sum_in_place(_both_axes(image, gaussian_taps(sigma), curvature, border, fill, channel_axis))


@public
def difference_of_gaussians(
    image: Any,
    narrow: float,
    wide: float,
    *,
    border: str = "mirror",
    fill: Any = 0,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """The blur of deviation `narrow` less that of `wide`: a band-pass, positive on a bright spot.

    >>> import numpy
    >>> bool(difference_of_gaussians(numpy.eye(9), 1, 2)[4, 4] > 0)
    True
    """
    stack, layout = as_stack(image, channel_axis)
    sigmas = checked_sigma(narrow, "narrow"), checked_sigma(wide, "wide")
    if sigmas[0] > sigmas[1]:
        raise ValueError(f"narrow must not exceed wide, got {narrow} and {wide}")
    work = working_dtype(stack)
    fine, coarse = (
        filter_stack(stack, taps, taps, work, border, fill) for taps in map(gaussian_taps, sigmas)
    )
    fine -= coarse
    return layout.restore(fine, measurement_dtype(stack))
