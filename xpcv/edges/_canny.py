"""Edges from the gradient: Sobel's and Canny's detectors, and their automatic thresholds."""

import functools
import math
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import namespace
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import Layout
from xpcv.color._contrast import Contrast, measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.edges._hysteresis import as_threshold, check_order, grade, link_edges
from xpcv.edges._thin import TIE, on_ridge
from xpcv.filters._derivatives import sobel_taps
from xpcv.filters._separable import blur_known, filter_planes, sobel_pair
from xpcv.filters._taps import IDENTITY, Taps, checked_sigma, gaussian_taps

LOW_PER_HIGH = 0.4
# A strong edge is a sharp step of this share of the picture's contrast, and more than noise gives,
# even at the border, where mirroring makes it √2 times as strong.
_STEP_SHARE = 0.125
_NOISE_DEVIATIONS = 6.5
_ROUNDING = 2e-6


def sobel_gradient(planes: Array) -> tuple[Array, Array, Array]:
    """The per-pixel x and y derivatives of planes, and their magnitude."""
    x, y = sobel_pair(planes)
    return x, y, namespace(planes).sqrt(x * x + y * y)


@op("canny")
def grade_edges(planes: Array, taps: Taps, low: Array, high: Array, tie: float) -> Array:
    """Canny up to hysteresis: blur float32 planes by symmetric `taps`, differentiate, thin and grade."""
    x, y, magnitude = sobel_gradient(filter_planes(planes, taps, taps))
    return grade(magnitude, on_ridge(magnitude, x, y, tie), low, high)


@functools.lru_cache(maxsize=64)
def _responses(sigma: float) -> tuple[float, float]:
    """The gradient's peak on a unit step, and the deviation of a derivative on unit noise."""
    smooth, differ = sobel_taps(sigma)
    return sum(tap for tap in differ if tap > 0), math.hypot(*smooth) * math.hypot(*differ)


def strong_threshold(contrast: Contrast, sigma: float) -> Array:
    xp = namespace(contrast.low)
    on_step, on_noise = _responses(sigma)
    # Pure noise spans three of its deviations or more; anything rougher is a pattern.
    noise = xp.minimum(contrast.noise, contrast.span / 3)
    threshold = xp.maximum(_STEP_SHARE * on_step * contrast.span, _NOISE_DEVIATIONS * on_noise * noise)
    return xp.maximum(threshold, _ROUNDING * xp.abs(contrast.high))


def _thresholds(planes: Array, layout: Layout, sigma: float, low: Any, high: Any) -> tuple[Array, Array]:
    weak = None if low is None else as_threshold(low, planes, layout, "low")
    if high is not None:
        strong = as_threshold(high, planes, layout, "high")
    else:
        strong = strong_threshold(measure_contrast(planes), sigma) if weak is None else weak / LOW_PER_HIGH
    if low is not None and high is not None:
        check_order(low, high)
    return LOW_PER_HIGH * strong if weak is None else weak, strong


@public
def auto_thresholds(
    image: Any, *, sigma: float = 1.0, mask: Any = None, channel_axis: ChannelAxis = "auto"
) -> tuple[Array, Array]:
    """Canny's default (low, high), in the image's units per pixel, with one value for each image.

    `high` is the gradient of a sharp step of an eighth of the picture's contrast, raised in a noisy picture
    to what noise rarely reaches. `low` is 0.4 of it.

    >>> import numpy
    >>> [round(float(t), 1) for t in auto_thresholds(numpy.tri(32) * 100)]
    [1.6, 4.0]
    """
    planes, layout, _ = gray_planes(image, channel_axis, mask, centered=True)
    low, high = _thresholds(planes, layout, checked_sigma(sigma), None, None)
    return layout.unbatch(low), layout.unbatch(high)


def canny_grades(
    image: Any, sigma: float, low: Any, high: Any, mask: Any, channel_axis: ChannelAxis
) -> tuple[Array, Layout]:
    planes, layout, valid = gray_planes(image, channel_axis, mask, centered=True)
    low, high = _thresholds(planes, layout, sigma, low, high)
    if valid is None:
        return grade_edges(planes, gaussian_taps(sigma), low, high, TIE), layout
    return grade_edges(blur_known(planes, sigma), IDENTITY, low, high, TIE), layout


@public
def canny(
    image: Any,
    *,
    sigma: float = 1.0,
    low: Any = None,
    high: Any = None,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Edges one pixel wide, as a bool image (Canny, 1986).

    This is `filters.gradient(scheme="sobel")` of the luminance, then `thin`, then `hysteresis`.

    Parameters
    ----------
    low, high
        Gradient magnitudes in the image's units per pixel: numbers, or one for each image. With neither
        they are `auto_thresholds`; with one, `low` is 0.4 of `high`.
    mask
        True where the image counts. The rest, like transparent pixels, makes no edge and affects none.

    >>> import numpy
    >>> step = numpy.repeat([[0, 0, 0, 9, 9, 9]], 2, axis=0)
    >>> canny(step).astype(int).tolist()
    [[0, 0, 1, 0, 0, 0], [0, 0, 1, 0, 0, 0]]
    """
    grades, layout = canny_grades(image, checked_sigma(sigma), low, high, mask, channel_axis)
    return layout.unbatch(link_edges(grades))


@public
def sobel(
    image: Any, *, threshold: Any = None, mask: Any = None, channel_axis: ChannelAxis = "auto"
) -> Array:
    """True where the Sobel gradient of the luminance exceeds `threshold`, in the image's units per pixel.

    The default follows the picture's contrast and noise, as `auto_thresholds` does. Edges are not thinned.

    >>> import numpy
    >>> sobel(numpy.array([[0, 0, 0, 9, 9, 9]]), threshold=4).astype(int).tolist()
    [[0, 0, 1, 1, 0, 0]]
    """
    planes, layout, _ = gray_planes(image, channel_axis, mask, centered=True)
    if threshold is None:
        level = strong_threshold(measure_contrast(planes), 0.0)
    else:
        level = as_threshold(threshold, planes, layout, "threshold")
    magnitude = sobel_gradient(planes)[2]
    return layout.unbatch((magnitude > level[:, None, None]) & namespace(planes).isfinite(magnitude))
