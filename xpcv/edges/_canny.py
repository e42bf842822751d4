"""Canny's edge detector, and its default thresholds."""

import functools
import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import namespace
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import Layout
from xpcv.backend.primitives import by_rows
from xpcv.color._contrast import Gains, measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.edges._hysteresis import (
    Threshold,
    as_threshold,
    check_order,
    double_threshold,
    link_edges,
)
from xpcv.edges._thin import MIN_TILT, TIE, on_ridge
from xpcv.filters._derivatives import sobel_taps
from xpcv.filters._separable import blur_known, filter_planes, sobel_pair
from xpcv.filters._taps import IDENTITY, Taps, checked_sigma, gaussian_taps

LOW_PER_HIGH = 0.4
# A strong edge is a sharp step of this fraction of the image's contrast, and more than noise gives,
# even at the border, where mirroring makes it √2 times as strong.
_STEP_FRACTION = 0.125
_NOISE_DEVIATIONS = 6.5
_ROUNDING = 2e-6


def gradient_magnitude(x: Array, y: Array) -> Array:
    return namespace(x).sqrt(x * x + y * y)


@op("canny")
def candidate_edges(
    planes: Array, taps: Taps, low: Threshold, high: Threshold, tie: float, min_tilt: float
) -> Array:
    """Canny up to hysteresis: blur `gray_planes` by symmetric `taps`, differentiate, thin and threshold."""

    def candidates(band: Array) -> tuple[Array]:
        x, y = sobel_pair(filter_planes(band, taps, taps))
        magnitude = gradient_magnitude(x, y)
        return (double_threshold(magnitude, on_ridge(magnitude, x, y, tie, min_tilt), low, high),)

    return by_rows(candidates, planes, len(taps) // 2 + 2)[0]


@functools.lru_cache(maxsize=64)
def _gains(sigma: float) -> Gains:
    smooth, differ = sobel_taps(sigma)
    peak_on_step = sum(tap for tap in differ if tap > 0)
    deviation_on_noise = math.hypot(*smooth) * math.hypot(*differ)
    return Gains(_STEP_FRACTION * peak_on_step, _NOISE_DEVIATIONS * deviation_on_noise, _ROUNDING)


def default_high(planes: Array, sigma: float) -> Array:
    return measure_contrast(planes, _gains(sigma)).threshold


def _thresholds(
    planes: Array, layout: Layout, sigma: float, low: ArrayLike | None, high: ArrayLike | None
) -> tuple[Threshold, Threshold]:
    if low is None:
        level, units = (
            (1.0, default_high(planes, sigma)) if high is None else as_threshold(high, planes, layout, "high")
        )
        return (LOW_PER_HIGH * level, units), (level, units)
    level, units = as_threshold(low, planes, layout, "low")
    if high is None:
        return (level, units), (level / LOW_PER_HIGH, units)
    strong = as_threshold(high, planes, layout, "high")
    check_order(low, high)
    return (level, units), strong


@public
def auto_thresholds(
    image: ArrayLike,
    *,
    sigma: float = 1.0,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> tuple[Array, Array]:
    """Compute the default thresholds of `canny`.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    sigma : float
        The standard deviation of the Gaussian, in pixels.

    Returns
    -------
    low : float32 array, shape (...)
        0.4 of `high`.
    high : float32 array, shape (...)
        The gradient of a sharp step of an eighth of the image's contrast, in its units per pixel. In a noisy
        image it is raised to what noise rarely reaches.

    Examples
    --------
    >>> import numpy
    >>> [round(float(t), 1) for t in auto_thresholds(numpy.tri(32) * 100)]
    [1.6, 4.0]
    """
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, centered=True)
    high = layout.unbatch(default_high(planes, checked_sigma(sigma)))
    return namespace(high).asarray(LOW_PER_HIGH * high), high


def canny_candidates(
    image: ArrayLike,
    sigma: float,
    low: ArrayLike | None,
    high: ArrayLike | None,
    mask: ArrayLike | None,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
) -> tuple[Array, Layout]:
    planes, layout, valid = gray_planes(image, channel_axis, has_alpha, mask, centered=True, narrow=True)
    thresholds, taps = _thresholds(planes, layout, sigma, low, high), gaussian_taps(sigma)
    if valid is not None:
        planes, taps = blur_known(planes, sigma), IDENTITY
    return candidate_edges(planes, taps, *thresholds, TIE, MIN_TILT), layout


def canny_of_blurred(blurred: Array, planes: Array, sigma: float) -> Array:
    """The default edges of `gray_planes`, for callers who also need them `blurred` by `sigma`."""
    high = default_high(planes, sigma)
    return link_edges(candidate_edges(blurred, IDENTITY, (LOW_PER_HIGH, high), (1.0, high), TIE, MIN_TILT))


@public
def canny(
    image: ArrayLike,
    *,
    sigma: float = 1.0,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Find edges one pixel wide (Canny, 1986).

    This is `filters.gradient(scheme="sobel")` of the luminance, then `thin`, then `hysteresis`.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    sigma : float
        The standard deviation of the Gaussian, in pixels.
    low, high : float or array of shape (...), optional
        Gradient magnitudes in the image's units per pixel. With neither they are `auto_thresholds`; with one,
        `low` is 0.4 of `high`.
    mask : bool array, shape (H, W) or (..., H, W), optional
        The pixels to use. The rest, like transparent pixels, make no edge and affect none.

    Returns
    -------
    edges : bool array, shape (..., H, W)
        True on the edges.

    Examples
    --------
    >>> import numpy
    >>> step = numpy.repeat([[0, 0, 0, 9, 9, 9]], 2, axis=0)
    >>> canny(step).astype(int).tolist()
    [[0, 0, 1, 0, 0, 0], [0, 0, 1, 0, 0, 0]]
    """
    candidates, layout = canny_candidates(
        image, checked_sigma(sigma), low, high, mask, channel_axis, has_alpha
    )
    return layout.unbatch(link_edges(candidates))
