"""What `objects` must know of a whole image before it looks at any one object. All of it is on the host."""

from typing import NamedTuple

from xpcv import regions
from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.dtypes import finite
from xpcv.color._contrast import measure_contrast
from xpcv.filters import gradient
from xpcv.filters._separable import blur_known
from xpcv.transform import resize

_CLEAR_BORDER = 0.9  # a class that holds this much of the border is the background
_PLAINER = 1.2  # otherwise one whose spread is smaller by this factor is
_COMPRESSION = 0.75  # the power of the heights that are thresholded
_FLOOR = 1 / 6  # of the objects' height
# Thresholding mere noise, however smooth, gives classes about 3 of their deviations apart.
_MIN_DEVIATIONS = 5
_BLURRED_NOISE = 0.3  # what a blur of σ = 1 leaves of white noise
_SPARSE = 0.005  # of the pixels
_WIDE = 16.0  # pixels of the survey
_SPARSE_HEIGHT = 0.35  # of the contrast; more than that blur leaves of three lone counts side by side


class Survey(NamedTuple):
    """Heights are distances from the `background`, toward the objects' side.

    Objects rise above `threshold`, all below `floor` is background, and `radius` is that of the largest
    disc in an object, in pixels of the full image.
    """

    bright: bool
    is_empty: bool
    background: Array
    threshold: float
    floor: float
    radius: float


def _mean(values: Array) -> float:
    return float(namespace(values).mean(values, dtype="float64")) if values.size else 0.0


def _median(values: Array) -> float:
    return float(namespace(values).sort(values, stable=False)[values.size // 2]) if values.size else 0.0


def _tilt(smooth: Array) -> Array:
    """The plane with the mean of the gentle slopes, which are the light's and not the objects'."""
    xp, contrast = namespace(smooth), measure_contrast(smooth[None, ...])
    plane = xp.zeros_like(smooth)
    for axis, slopes in enumerate((smooth[1:, :] - smooth[:-1, :], smooth[:, 1:] - smooth[:, :-1])):
        slope = _mean(slopes[xp.abs(slopes) < contrast.span[0] / 32 + 4 * contrast.noise[0]])
        plane += slope * xp.expand_dims(xp.arange(smooth.shape[axis], dtype=smooth.dtype), axis=1 - axis)
    return plane


def _deviation(values: Array) -> float:
    """The standard deviation, from the median absolute one."""
    return 1.48 * _median(namespace(values).abs(values - _median(values)))


def _plain_deviation(gray: Array, members: Array) -> float:
    """That of a class of pixels. The flanks of objects would inflate it, so the flatter half counts."""
    slope = gradient(gray).magnitude
    return _deviation(gray[members & (slope <= _median(slope[members]))])


def _are_bright(gray: Array) -> bool:
    """The background holds nearly all of the border. If objects crowd that too, it is the plainer class."""
    xp, known, high = namespace(gray), namespace(gray).isfinite(gray), regions.threshold(gray)
    border = xp.ones_like(known)
    border[1:-1, 1:-1] = False
    dark_border = 1 - _mean(high[border & known])
    bright_spread, dark_spread = (_plain_deviation(gray, each) for each in (high, known & ~high))
    if max(dark_border, 1 - dark_border) < _CLEAR_BORDER and max(bright_spread, dark_spread) > _PLAINER * min(
        bright_spread, dark_spread
    ):
        return bright_spread > dark_spread
    return dark_border >= 0.5


def _opening(gray: Array, radius: float) -> Array:
    """A large disc is slid over a sample of the pixels, so that its size costs nothing."""
    step = max(1, int(radius / 32))
    opened = regions.opening(gray[::step, ::step], radius / step)
    return opened if step == 1 else resize(opened, gray.shape, order=0)


def _raised(height: Array) -> Array:
    """Otsu's threshold on compressed heights, so that a few brilliant objects do not hide the dim ones."""
    xp = namespace(height)
    return regions.threshold(xp.maximum(height, 0.0) ** _COMPRESSION)


def _sparse_survey(
    gray: Array, smooth: Array, tilt: Array, step: int, span: float, polarity: str
) -> Survey | None:
    """Where objects are very few, Otsu's threshold splits the noise, but they stand far out of a blur."""
    xp, known = namespace(gray), namespace(gray).isfinite(gray)
    background = finite(tilt + blur_known((smooth - tilt)[None, ...], _WIDE)[0, ...])
    height = finite(smooth - background)
    bright = bool(xp.max(height) >= -xp.min(height)) if polarity == "auto" else polarity == "bright"
    height = height if bright else -height
    noise = _BLURRED_NOISE * _mean((gray - smooth)[known] ** 2) ** 0.5
    clear = _MIN_DEVIATIONS * max(_deviation(height[known]), noise)
    threshold = max(4 * clear, _SPARSE_HEIGHT * span)
    if span == 0 or not xp.any(above := height > threshold) or _mean(height[known] > clear) > _SPARSE:
        return None
    radius = step * float(xp.max(regions.distance(above)))
    return Survey(bright, False, background, threshold, threshold / 2, radius)


def survey(gray: Array, smooth: Array, step: int, span: float, polarity: str) -> Survey:
    """`gray` and its blur, `smooth`, are every `step`-th pixel of an image whose contrast is `span`."""
    xp, known, tilt = namespace(gray), namespace(gray).isfinite(gray), _tilt(smooth)
    if sparse := _sparse_survey(gray, smooth, tilt, step, span, polarity):
        return sparse
    bright = _are_bright(smooth - tilt) if polarity == "auto" else polarity == "bright"
    sign = 1 if bright else -1
    level = sign * (smooth - tilt)
    above = regions.threshold(level)
    # A disc too large for any object slides beneath them all, and so traces the background. The first
    # guess at their size may include a bright part of the background, so it is made twice.
    for _ in range(2):
        radius = min(float(xp.max(regions.distance(regions.fill_holes(above)))), sum(gray.shape))
        background = _opening(xp.where(known, level, xp.inf), 1.5 * radius + 4)
        height = level - background
        above = _raised(height)
    ground, top = _median(height[known & ~above]), _mean(height[above])
    # Coarse levels can leave most of the background exactly flat, so the pixel noise is a second estimate.
    noise = _BLURRED_NOISE * _mean((gray - smooth)[known & ~above] ** 2) ** 0.5
    sharp = height + sign * (gray - smooth)  # in which narrow gaps between objects are still plain
    deviation = max(min(_plain_deviation(height, known & ~above), _deviation(sharp[known & ~above])), noise)
    # Lone counts on black leave no noise in the background, but the blur takes most of their height.
    grain = _mean((gray - smooth)[above] ** 2) ** 0.5
    is_empty = not xp.any(above) or top - ground <= max(_MIN_DEVIATIONS * deviation + span / 50, grain / 2)
    threshold = float(xp.max(height[known & ~above])) if not is_empty else 0.0
    threshold = max(threshold, ground + (top - ground) * 2 * _FLOOR)  # the skirt of a blur is no class
    background = tilt + sign * xp.where(xp.isfinite(background), background, _median(background[known]))
    return Survey(bright, is_empty, background, threshold, ground + (top - ground) * _FLOOR, step * radius)
