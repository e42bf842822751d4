"""Global and local thresholds."""

from typing import Any

from xpcv.backend.arrays import Array, device, namespace
from xpcv.backend.checks import choice, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import ChannelAxis
from xpcv.backend.primitives import sum_by_index
from xpcv.color.contrast import measure_contrast
from xpcv.color.intensity import gray_planes
from xpcv.filters.separable import filter_planes
from xpcv.filters.taps import checked_window

_BINS = 4096


def _otsu(planes: Array) -> Array:
    """Bins only order the pixels. Class means come from the values, so few levels give the exact answer."""
    xp, count = namespace(planes), planes.shape[0]
    contrast, known = measure_contrast(planes), xp.isfinite(planes)
    low, span = contrast.low[:, None, None], contrast.span[:, None, None]
    # The bins reach one contrast beyond the picture's levels, and hold a hot pixel there.
    position = clamp((planes - low) / xp.where(span > 0, span, 1.0) + 1, 0.0, 3.0) * ((_BINS - 1) / 3)
    position = xp.where(known, position, float(_BINS))
    level = xp.astype(position, xp.int64)
    slots = xp.reshape(level + (_BINS + 1) * xp.arange(count, device=device(planes))[:, None, None], (-1,))
    weight, moment = (
        xp.cumulative_sum(xp.reshape(xp.astype(totals, xp.float64), (count, -1))[:, :_BINS], axis=1)
        for totals in (
            sum_by_index(slots, count * (_BINS + 1), values)
            for values in (None, xp.reshape(xp.astype(position, xp.float64), (-1,)))
        )
    )
    pairs = weight * (weight[:, -1:] - weight)
    between = xp.where(pairs > 0, (moment[:, -1:] * weight - moment * weight[:, -1:]) ** 2 / pairs, 0.0)
    best = xp.max(between, axis=1, keepdims=True)
    split = xp.argmax(xp.astype(between >= best * (1 - 1e-9), xp.uint8), axis=1)
    return known & (level > xp.where(best[:, 0] > 0, split, _BINS)[:, None, None])


def _sauvola(planes: Array, window: tuple[int, int], k: float) -> Array:
    xp = namespace(planes)
    contrast, known = measure_contrast(planes), xp.isfinite(planes)
    black = xp.minimum(contrast.low, 0.0)[:, None, None]
    white = contrast.high[:, None, None] - black
    values = xp.where(known, (planes - black) / xp.where(white > 0, white, 1.0), 0.0)
    taps_y, taps_x = ((1 / side,) * side for side in window)
    share, total, squares = (
        filter_planes(each, taps_y, taps_x) for each in (xp.astype(known, xp.uint8), values, values * values)
    )
    mean = total / share
    deviation = xp.sqrt(xp.maximum(squares / share - mean * mean, 0.0))
    return known & (values > mean * (1 + k * (2 * deviation - 1)))


@public
def threshold(
    image: Any,
    *,
    method: str = "otsu",
    window: Any = 25,
    k: float = 0.2,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """A (..., H, W) mask that is true where the image is bright. Missing pixels are false.

    "otsu" takes the one level that best separates two classes (Otsu 1979). "sauvola" suits print under
    uneven light: the level is m (1 + k (s / R − 1)), for the mean m and deviation s in a `window` round the
    pixel, where R is half the picture's white (Sauvola and Pietikäinen 2000).

    >>> import numpy
    >>> threshold(numpy.array([[10, 12, 90, 11, 95]])).tolist()
    [[False, False, True, False, True]]
    """
    choice(method, "method", ("otsu", "sauvola"))
    window, k = checked_window(window, "window"), number(k, "k")
    planes, layout, _ = gray_planes(image, channel_axis, mask, centered=method == "otsu")
    return layout.unbatch(_otsu(planes) if method == "otsu" else _sauvola(planes, window, k))
