"""How close one image is to another."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, ValueRange
from xpcv.backend.alpha import opaque_pixels
from xpcv.backend.arrays import as_array, namespace
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_stack
from xpcv.color._ranges import to_unit
from xpcv.filters._separable import filter_stack
from xpcv.filters._taps import gaussian_taps

_SSIM_SIGMA, _SSIM_RADIUS, _K1, _K2 = 1.5, 5, 0.01, 0.03


def _unit_pair(
    a: ArrayLike, b: ArrayLike, value_range: ValueRange, channel_axis: ChannelAxis, has_alpha: HasAlpha
) -> tuple[Array, Array, Layout]:
    """Both from 0 to 1, and NaN where both are transparent."""
    (first, layout), (second, other) = (
        as_stack(a, channel_axis, has_alpha, "a"),
        as_stack(b, channel_axis, has_alpha, "b"),
    )
    xp = namespace(first, second)
    if (layout.batch, first.shape) != (other.batch, second.shape):
        raise ValueError(
            f"a and b must have one shape, got {as_array(a, 'a').shape} and {as_array(b, 'b').shape}"
        )
    shown, also_shown = opaque_pixels(first, has_alpha), opaque_pixels(second, has_alpha)
    first, second = to_unit(first, value_range), to_unit(second, value_range)
    if shown is not None and also_shown is not None:
        first = xp.where((shown | also_shown)[..., None], first, xp.nan)
    return first, second, layout


def _known_mean(stack: Array) -> Array:
    xp = namespace(stack)
    rows = xp.reshape(stack, (*stack.shape[:2], -1))
    known = ~xp.isnan(rows)
    total = xp.sum(xp.sum(xp.where(known, rows, 0.0), axis=2), axis=1, dtype=xp.float64)
    return total / xp.sum(xp.astype(xp.count_nonzero(known, axis=2), xp.float64), axis=1)


@public
def psnr(
    a: ArrayLike,
    b: ArrayLike,
    *,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Measure the peak signal-to-noise ratio between two images. Missing pixels are left out.

    Parameters
    ----------
    a, b : array, shape (..., H, W) or (..., H, W, C)
        Images, or batches, of one shape. Their dtypes may differ.

    Returns
    -------
    ratio : float64 array, shape (...)
        In decibels, and infinite for equal images.
    """
    first, second, layout = _unit_pair(a, b, value_range, channel_axis, has_alpha)
    return layout.unbatch(-10 * namespace(first).log10(_known_mean((first - second) ** 2)))


@public
def ssim(
    a: ArrayLike,
    b: ArrayLike,
    *,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Measure the structural similarity of two images, in 11×11 Gaussian windows (Wang et al. 2004).

    The mean is over the channels, and the windows that lie wholly on known pixels.

    Parameters
    ----------
    a, b : array, shape (..., H, W) or (..., H, W, C)
        Images, or batches, of one shape. Their dtypes may differ.

    Returns
    -------
    similarity : float64 array, shape (...)
        1 for equal images, and near 0 for unrelated ones.
    """
    first, second, layout = _unit_pair(a, b, value_range, channel_axis, has_alpha)
    if min(first.shape[1:3]) <= 2 * _SSIM_RADIUS:
        raise ValueError(f"a and b must be at least 11×11 pixels, got {first.shape[1:3]}")
    bell = gaussian_taps(_SSIM_SIGMA)
    bell = bell[len(bell) // 2 - _SSIM_RADIUS :][: 2 * _SSIM_RADIUS + 1]
    taps, inner = tuple(tap / sum(bell) for tap in bell), slice(_SSIM_RADIUS, -_SSIM_RADIUS)
    # The sum and the difference need four blurs, where the images and their product need five.
    total, gap = first + second - 1, first - second
    mean_total, mean_gap, total_squares, gap_squares = (
        filter_stack(each, taps, taps, total.dtype)[:, inner, inner, :]
        for each in (total, gap, total * total, gap * gap)
    )
    level, level_gap = (mean_total + 1) ** 2 + 2 * _K1**2, mean_gap**2
    spread, spread_gap = total_squares - mean_total**2 + 2 * _K2**2, gap_squares - level_gap
    return layout.unbatch(
        _known_mean(
            (level - level_gap) * (spread - spread_gap) / ((level + level_gap) * (spread + spread_gap))
        )
    )
