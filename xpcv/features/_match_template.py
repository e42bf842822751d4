"""Normalised correlation with a template."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha
from xpcv.backend.arrays import as_array, is_host, like, namespace, to_numpy
from xpcv.backend.constants import table
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.color._contrast import measure_contrast
from xpcv.features._structure_tensor import measured_planes
from xpcv.filters._convolve import correlate_valid_by_fft
from xpcv.filters._integral import window_sums

# A lone pixel is capped at this many times the contrast, or its rounding would drown the whole image.
_HOTTEST = 1000
_ROUNDING = 2e-14  # of the squared range: a variance that float64 sums cannot tell from none


def _scores(planes: Array, template: Array, levels: Array, weights: Array | None) -> Array:
    xp = namespace(planes, template, levels)
    low, high, min_variance = (levels[:, i, None, None, None] for i in range(3))
    known = xp.isfinite(planes)[..., None]
    values = xp.where(
        known, clamp(xp.astype(planes[..., None], xp.float64), low, high) - (low + high) / 2, 0.0
    )

    def summed(each: Array) -> Array:
        return window_sums(each, template.shape) if weights is None else correlate_valid_by_fft(each, weights)

    size = template.shape[0] * template.shape[1] if weights is None else xp.sum(weights)
    spread = summed(values * values) - summed(values) ** 2 / size
    flat = spread <= size * min_variance
    scores = correlate_valid_by_fft(values, template) / xp.sqrt(xp.where(flat, 1.0, spread))
    scores = xp.where(flat, 0.0, clamp(scores, -1.0, 1.0))
    return xp.astype(
        xp.where(summed(xp.astype(~known, xp.float64)) > 0.5, xp.nan, scores)[..., 0], planes.dtype
    )


@op("match_template")
def normalized_correlation(planes: Array, template: Array, levels: Array) -> Array:
    """The correlation coefficients of float planes with a float64 template of sum 0 and length 1.

    `levels` is (B, 3) float64: two values to cap pixels at, and the variance up to which a window is flat
    and scores 0. A window with a missing pixel is NaN.
    """
    return _scores(planes, template, levels, None)


def _levels(planes: Array, dtype: DType) -> Array:
    """The `levels` of `normalized_correlation`, for the planes of an image of `dtype`."""
    xp = namespace(planes)
    if dtype == xp.uint8:  # its range is too narrow to need measuring
        return xp.reshape(
            table((0.0, 255.0, _ROUNDING * 255**2) * planes.shape[0], "float64", planes), (-1, 3)
        )
    contrast = measure_contrast(xp.astype(planes, xp.float32, copy=False))
    dark, bright = (xp.astype(level, xp.float64) for level in (contrast.low, contrast.high))
    # Room is left for the statistics' rounding to float32, and for pixels beside missing ones.
    slack = (bright - dark) + 1e-6 * xp.abs(bright)
    low = xp.maximum(xp.minimum(contrast.minimum, dark), dark - _HOTTEST * slack) - slack
    high = xp.minimum(xp.maximum(contrast.maximum, bright), bright + _HOTTEST * slack) + slack
    return xp.stack([low, high, _ROUNDING * (high - low) ** 2], axis=1)


def prepare_template(
    template: ArrayLike,
    planes: Array,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
    mask: ArrayLike | None = None,
) -> Array:
    """A caller's template as (h, w) float64 luminance on the host, which is NaN where it does not count."""
    template = as_array(template, "template")
    if not is_host(template):
        namespace(planes, template)
    template, mask = to_numpy((template, None if mask is None else as_array(mask, "mask")))
    if template.ndim == 2:
        channel_axis = None
    elif isinstance(channel_axis, int) and channel_axis >= 0:
        channel_axis = min(channel_axis, 2)
    gray, layout = measured_planes(template, channel_axis, has_alpha, mask, "template")
    xp = namespace(gray)
    if layout.batch:
        raise ValueError(f"template must be one image, got shape {template.shape}")
    if gray.shape[1] > planes.shape[1] or gray.shape[2] > planes.shape[2]:
        raise ValueError(f"template must fit in the image {planes.shape[1:]}, got {gray.shape[1:]}")
    gray = xp.astype(gray[0, ...], xp.float64)
    known = xp.isfinite(gray)
    if not xp.max(xp.where(known, gray, -1e308)) > xp.min(xp.where(known, gray, 1e308)):
        raise ValueError("template must not be constant: it would correlate with nothing")
    return xp.where(known, gray, xp.nan)


def standardize(templates: Array) -> Array:
    """(..., h, w) templates with sum 0 and length 1 over their known pixels, and 0 elsewhere."""
    xp = namespace(templates)

    def total(values: Array) -> Array:
        return xp.sum(xp.where(xp.isnan(templates), 0.0, values), axis=(-2, -1), keepdims=True)

    centered = templates - total(templates) / total(xp.ones_like(templates))
    unit = centered / xp.sqrt(total(centered * centered))
    return xp.where(xp.isnan(unit), 0.0, unit)


@public
def match_template(
    image: ArrayLike,
    template: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Correlate a template with every window of an image, whatever its gain and offset (Lewis, 1995).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    template : array, shape (h, w) or (h, w, C)
        It must not be constant. Its transparent pixels do not count.
    mask : bool array, shape (h, w), optional
        True where the template counts.

    Returns
    -------
    scores : float array, shape (..., H − h + 1, W − w + 1)
        Correlation coefficients, from −1 to 1. `[y, x]` has the template's top left there, and `peaks` finds
        the matches. A flat window scores 0, and one with a missing pixel NaN.

    Examples
    --------
    >>> import numpy
    >>> match_template(numpy.array([[5, 5, 5, 9, 5]]), [[0, 1, 0]]).round(3).tolist()
    [[0.0, -0.5, 1.0]]
    """
    planes, layout = measured_planes(image, channel_axis, has_alpha)
    gray = prepare_template(template, planes, channel_axis, has_alpha, mask)
    known, pattern, levels = (
        namespace(gray).isfinite(gray),
        like(standardize(gray), planes),
        _levels(planes, layout.dtype),
    )
    if known.all():
        return layout.unbatch(normalized_correlation(planes, pattern, levels))
    return layout.unbatch(_scores(planes, pattern, levels, like(known, planes, "float64")))
