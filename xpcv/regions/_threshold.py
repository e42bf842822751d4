"""Global and local thresholds."""

import math
from typing import Literal

from xpcv._typing import (
    Array,
    ArrayLike,
    ChannelAxis,
    HasAlpha,
    Pair,
)
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp, is_float
from xpcv.backend.entry import public
from xpcv.backend.primitives import on_host, sum_by_index
from xpcv.color._contrast import Contrast, measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.color._histogram import count_bins
from xpcv.filters._box import box_stack
from xpcv.filters._taps import checked_window

# Bins only order the pixels. Class means come from steps 2**_SHIFT times finer, so few levels give the exact
# answer; and these are integers, so their sums do not depend on tiles, threads or the device.
_BINS, _SHIFT = 4096, 10
# The bins reach one span beyond the image's levels, and hold a hot pixel there.
_PER_SPAN = (_BINS - 1) / 3
# Splits this close to the best are tied, and the lowest wins on every back end.
_TIE = 1 - 1e-9
# A page holds about so many lines of print, at any resolution.
_WINDOWS_PER_SIDE, _LEAST_WINDOW = 28, 25
_OTHER_METHODS, _COARSE_BINS = ("li", "triangle", "yen"), 256


@op("threshold")
def level_totals(planes: Array, low: Array, span: Array, per_span: float, bins: int, shift: int) -> Array:
    """Each bin's number of finite pixels of `gray_planes`, and the sum of their steps: (B, bins, 2).

    The bins begin one (B,) `span` below `low`, with `per_span` to a span. Each has 2**shift steps, and a
    pixel beyond them takes the nearest.
    """
    xp = namespace(planes, low, span)
    count, known = planes.shape[0], xp.isfinite(planes)
    low, span = low[:, None, None], span[:, None, None]
    scale = per_span * 2**shift / xp.maximum(span, 1e-30)
    step = clamp(xp.where(known, (planes - low + span) * scale, 0.0), 0.0, float((bins << shift) - 1))
    step = xp.astype(step, xp.int64)
    first = (bins + 1) * xp.arange(count, device=device(planes))[:, None, None]
    slots = xp.reshape(first + xp.where(known, step >> shift, bins), (-1,))
    totals = [sum_by_index(slots, count * (bins + 1), each) for each in (None, xp.reshape(step, (-1,)))]
    return xp.reshape(xp.stack(totals, axis=1), (count, bins + 1, 2))[:, :bins, :]


def otsu_totals(planes: Array, contrast: Contrast) -> Array:
    """What `above_otsu` needs to know of all pixels. The totals of tiles add up."""
    return level_totals(planes, contrast.low, contrast.span, _PER_SPAN, _BINS, _SHIFT)


@op("threshold")
def otsu_level(totals: Array, span: Array, per_span: float, tie: float) -> Array:
    """How far above `low` the split of `level_totals` with the most variance between its classes lies."""
    xp = namespace(totals, span)
    weight, moment = xp.unstack(xp.cumulative_sum(xp.astype(totals, xp.float64), axis=1), axis=2)
    pairs = weight * (weight[:, -1:] - weight)
    between = xp.where(pairs > 0, (moment[:, -1:] * weight - moment * weight[:, -1:]) ** 2 / pairs, 0.0)
    best = xp.max(between, axis=1, keepdims=True)
    split = xp.argmax(xp.astype(between >= best * tie, xp.uint8), axis=1, keepdims=True)
    # The level lies midway through the empty bins between the classes, where rounding decides nothing.
    gap = xp.count_nonzero(weight == xp.take_along_axis(weight, split, axis=1), axis=1, keepdims=True)
    middle = xp.astype(2 * split + gap + 1, xp.float32) / 2
    return xp.where(best > 0, (middle / per_span - 1) * span[:, None], xp.inf)[:, 0]


def above_otsu(planes: Array, contrast: Contrast, totals: Array) -> Array:
    xp, level = namespace(planes), otsu_level(totals, contrast.span, _PER_SPAN, _TIE)
    if not is_float(planes.dtype):  # whole numbers are compared as they are
        last = xp.minimum(contrast.low + xp.floor(level), contrast.maximum)
        return planes > xp.astype(last, planes.dtype)[:, None, None]
    return xp.isfinite(planes) & (planes - contrast.low[:, None, None] > level[:, None, None])


@op("threshold")
def sauvola_mask(planes: Array, low: Array, high: Array, window: tuple[int, int], k: float) -> Array:
    """Where `gray_planes`, with (B,) dark and bright levels, exceed Sauvola's local threshold."""
    xp = namespace(planes, low, high)
    known, black = xp.isfinite(planes), xp.minimum(low, 0.0)[:, None, None]
    white = high[:, None, None] - black
    values = xp.where(known, (planes - black) / xp.where(white > 0, white, 1.0), 0.0)
    coverage, total, squares = (
        box_stack(each[..., None], window, xp.float32)[..., 0]
        for each in (xp.astype(known, xp.uint8), values, values * values)
    )
    mean = total / coverage
    deviation = xp.sqrt(xp.maximum(squares / coverage - mean * mean, 0.0))
    return known & (values > mean * (1 + k * (2 * deviation - 1)))


def sauvola_window(window: Pair[int] | None, shape: tuple[int, ...]) -> tuple[int, int]:
    if window is not None:
        return checked_window(window, "window")
    side = max(_LEAST_WINDOW, math.isqrt(shape[0] * shape[1]) // _WINDOWS_PER_SIDE | 1)
    return side, side


def _coarse_levels(planes: Array, contrast: Contrast, method: str, classes: int) -> Array:
    """(B, classes − 1) levels, from a histogram of the image's range without its hot pixels."""
    xp = namespace(planes)
    low, high, span, _, least, greatest, _ = (xp.astype(each, xp.float64) for each in contrast)
    low, high = xp.where(least < low - span, low, least), xp.where(greatest > high + span, high, greatest)
    step = xp.maximum(high - low, 1e-30) / (_COARSE_BINS - 1)
    ranges = xp.stack([low - step / 2, high + step / 2], axis=1)
    counts = count_bins(planes[..., None], ranges, _COARSE_BINS, (planes.shape[1], planes.shape[2]))
    return low[:, None] + step[:, None] * on_host(
        "regions.levels.split_positions", counts[:, 0, 0, 0, :], method, classes
    )


@public
def threshold(
    image: ArrayLike,
    *,
    method: Literal["otsu", "sauvola", "li", "triangle", "yen"] = "otsu",
    window: Pair[int] | None = None,
    k: float = 0.2,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Separate the bright parts of an image from the dark.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    method : {"otsu", "sauvola", "li", "triangle", "yen"}
        "otsu" takes the one level that best separates two classes (Otsu 1979). "sauvola" suits print under
        uneven light: the level is m (1 + k (s / R − 1)), for the local mean m and standard deviation s, where
        R is half the image's white (Sauvola and Pietikäinen 2000). `threshold_level` describes the others.
    window : int or (int, int), optional
        The side of Sauvola's window, or its height and width. It must be wider than the strokes. The default
        is 25 up to 800×600 pixels, and grows in proportion with larger images.
    k : float
        Sauvola's k. More makes fewer pixels dark.

    Returns
    -------
    bright : bool array, shape (..., H, W)
        Missing pixels are false.

    Examples
    --------
    >>> import numpy
    >>> threshold(numpy.array([[10, 12, 90, 11, 95]])).tolist()
    [[False, False, True, False, True]]
    """
    choice(method, "method", ("otsu", "sauvola", *_OTHER_METHODS))
    planes, layout, _ = gray_planes(
        image, channel_axis, has_alpha, mask, centered=method != "sauvola", narrow=True
    )
    window, k = sauvola_window(window, planes.shape[1:]), number(k, "k")
    contrast = measure_contrast(planes)
    if method == "sauvola":
        return layout.unbatch(sauvola_mask(planes, contrast.low, contrast.high, window, k))
    if method != "otsu":
        xp, level = namespace(planes), _coarse_levels(planes, contrast, method, 2)
        return layout.unbatch(xp.isfinite(planes) & (planes > xp.astype(level, xp.float32)[..., None]))
    return layout.unbatch(above_otsu(planes, contrast, otsu_totals(planes, contrast)))


@public
def threshold_level(
    image: ArrayLike,
    *,
    method: Literal["otsu", "li", "triangle", "yen"] = "otsu",
    classes: int = 2,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Find the level of luminance above which `threshold` calls a pixel bright.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    method : {"otsu", "li", "triangle", "yen"}
        "otsu" suits classes of like spread, "li" (least cross-entropy) objects of varied brightness on black,
        "triangle" a faint tail beside one peak, and "yen" (greatest entropic correlation) small bright
        things.
    classes : int
        How many classes Otsu's method parts the pixels into, up to 32.

    Returns
    -------
    level : float64 array, shape (...), or (..., classes − 1) for more than two classes
        In the image's units, and infinite if it has fewer values than classes.
    """
    choice(method, "method", ("otsu", *_OTHER_METHODS))
    classes = integer(
        classes, f"classes, with method {method!r},", least=2, most=32 if method == "otsu" else 2
    )
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, narrow=True)
    xp, contrast = namespace(planes), measure_contrast(planes)
    if method == "otsu" and classes == 2:
        level = otsu_level(otsu_totals(planes, contrast), contrast.span, _PER_SPAN, _TIE)
        return layout.unbatch(xp.astype(level, xp.float64) + contrast.low)
    levels = _coarse_levels(planes, contrast, method, classes)
    return layout.unbatch(levels if classes > 2 else levels[:, 0])
