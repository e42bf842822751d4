"""How close one image is to another."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, ValueRange
from xpcv.backend.alpha import opaque_pixels
from xpcv.backend.arrays import as_array, device, dtype_name, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import PIXEL_TYPES, is_float, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_stack
from xpcv.color._ranges import FLOAT_LIMIT, absolute_range, to_unit
from xpcv.filters._separable import filter_stack
from xpcv.filters._taps import gaussian_taps

_SSIM_SIGMA, _SSIM_RADIUS, _K1, _K2 = 1.5, 5, 0.01, 0.03


def _as_pair(
    a: ArrayLike, b: ArrayLike, channel_axis: ChannelAxis, has_alpha: HasAlpha
) -> tuple[Array, Array, Array | None, Layout]:
    """Both as stacks, and the pixels that either shows, unless all count."""
    (first, layout), (second, other) = (
        as_stack(a, channel_axis, has_alpha, "a"),
        as_stack(b, channel_axis, has_alpha, "b"),
    )
    namespace(first, second)
    if layout.batch != other.batch or first.shape != second.shape:
        raise ValueError(
            f"a and b must have one shape, got {as_array(a, 'a').shape} and {as_array(b, 'b').shape}"
        )
    shown, also_shown = opaque_pixels(first, has_alpha), opaque_pixels(second, has_alpha)
    return first, second, None if shown is None or also_shown is None else shown | also_shown, layout


def _in_units(
    first: Array, second: Array, shown: Array | None, value_range: ValueRange
) -> tuple[Array, Array]:
    """Both from 0 to 1, and NaN where neither is shown."""
    xp, first, second = namespace(first), to_unit(first, value_range), to_unit(second, value_range)
    return first if shown is None else xp.where(shown[..., None], first, xp.nan), second


def _known_mean(stack: Array) -> Array:
    xp = namespace(stack)
    rows = xp.reshape(stack, (*stack.shape[:2], -1))
    known = ~xp.isnan(rows)
    total = xp.sum(xp.sum(xp.where(known, rows, 0.0), axis=2), axis=1, dtype=xp.float64)
    return total / xp.sum(xp.astype(xp.count_nonzero(known, axis=2), xp.float64), axis=1)


@op("fidelity")
def mean_squared_error(a: Array, b: Array) -> tuple[Array, Array]:
    """Of each pair in two stacks, NaN aside. Also their greatest value or 0, which is 0 for integers."""
    xp = namespace(a, b)
    gaps = xp.astype(a, working_dtype(a), copy=False) - xp.astype(b, working_dtype(b), copy=False)
    greatest = xp.zeros((), dtype=xp.float64, device=device(a))
    if is_float(a.dtype):
        greatest = xp.maximum(greatest, xp.max(xp.where(xp.isnan(gaps), 0.0, xp.maximum(a, b))))
    return _known_mean(gaps * gaps), greatest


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
    first, second, shown, layout = _as_pair(a, b, channel_axis, has_alpha)
    if shown is not None or first.dtype != second.dtype or dtype_name(first.dtype) not in PIXEL_TYPES:
        (first, second), value_range = _in_units(first, second, shown, value_range), (0, 1)
    error, greatest = mean_squared_error(first, second)
    # Floats are taken to span 0–1, and that is checked on the way, which spares reading them twice.
    if value_range is None and is_float(first.dtype):
        black, white = (0, 1) if greatest <= FLOAT_LIMIT else max(map(absolute_range, (first, second)))
    else:
        black, white = absolute_range(first, value_range)
    return layout.unbatch(10.0 * namespace(first).log10((white - black) ** 2 / error))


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
    first, second, shown, layout = _as_pair(a, b, channel_axis, has_alpha)
    first, second = _in_units(first, second, shown, value_range)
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
