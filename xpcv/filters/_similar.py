"""Means over similar pixels: the bilateral filter and non-local means."""

import functools
import itertools
import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha
from xpcv.backend.arrays import device, is_host, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import luminance
from xpcv.color._ranges import finite_extremes
from xpcv.color._tone import retone
from xpcv.filters._noise import noise_level

_TOLERANCE_PER_SPAN = 0.1
_SEARCH, _PATCH = 5, 2  # radii
REACH = _SEARCH + _PATCH
_STRENGTH = 0.9  # h, in deviations of the noise, for one channel
_FAR = 1e3  # deviations; so unlike anything that it gets no weight


@op("similar")
def similar_means(
    padded: Array, offsets: tuple[tuple[int, int, float], ...], patch: int, gain: Array, bias: float
) -> Array:
    """Weighted means of (C, H, W) float planes, which have a margin of the greatest offset plus `patch`.

    The pixel at each (down, right, cost) weighs exp(−cost − max(`gain` d − `bias`, 0)). With no `patch`, d is
    the square of the channels' summed absolute differences. Otherwise it is the sum of squared differences
    over the channels and a square of that radius.
    """
    xp, reach = namespace(padded, gain), max(max(abs(y), abs(x)) for y, x, _ in offsets)
    own, weights = shifted(padded, reach, 0, 0), xp.ones_like(shifted(padded, reach + patch, 0, 0)[0, ...])
    (height, width), total = weights.shape, xp.zeros_like(shifted(own, patch, 0, 0))
    for down, right, cost in offsets:
        gap = shifted(padded, reach, down, right) - own
        if patch:
            squares, span = xp.sum(gap * gap, axis=0), range(1, 2 * patch + 1)
            rows = sum((squares[y : y + height, :] for y in span), squares[:height, :])
            distance = sum((rows[:, x : x + width] for x in span), rows[:, :width])
        else:
            distance = xp.sum(xp.abs(gap), axis=0) ** 2
        weight = xp.exp(-cost - xp.maximum(gain * distance - bias, 0.0))
        total, weights = total + weight * shifted(gap, patch, 0, 0), weights + weight
    return shifted(own, patch, 0, 0) + total / weights


@op("similar")
def join_planes(planes: Array, dtype: DType) -> Array:
    """(C, H, W) floats as (H, W, C) pixels of a dtype."""
    xp, planes = namespace(planes), cast(planes, dtype)
    return planes[0, ..., None] if planes.shape[0] == 1 else xp.stack(xp.unstack(planes), axis=2)


@functools.lru_cache(maxsize=16)
def _disc_offsets(radius: float, sigma: float) -> tuple[tuple[int, int, float], ...]:
    steps = itertools.product(range(-int(radius), int(radius) + 1), repeat=2)
    return tuple((y, x, (x * x + y * y) / (2 * sigma**2)) for y, x in steps if 0 < x * x + y * y <= radius**2)


def _average(
    colors: Array,
    shown: Array | None,
    offsets: tuple[tuple[int, int, float], ...],
    patch: int,
    deviation: Array,
    gain: float,
    bias: float,
) -> Array:
    """`similar_means` of a stack of one, with `gain` for a `deviation` of 1."""
    xp, dtype, margin = namespace(colors), working_dtype(colors), (patch - offsets[0][0],) * 2
    deviation, planes = xp.astype(xp.maximum(deviation, 1e-15), dtype), xp.moveaxis(colors[0, ...], 2, 0)
    if is_host(planes) and planes.shape[0] > 1:  # NumPy would keep the channels interleaved, and be slow
        planes = xp.reshape(xp.concat([xp.reshape(each, (-1,)) for each in xp.unstack(planes)]), planes.shape)
    if shown is not None:
        planes = xp.where(
            shown, xp.astype(planes, dtype), xp.astype(finite_extremes(colors)[1], dtype) + _FAR * deviation
        )
    means = similar_means(
        xp.astype(extend(planes, margin, margin), dtype, copy=False),
        offsets,
        patch,
        gain / deviation**2,
        bias,
    )
    result = join_planes(means, colors.dtype)[None, ...]
    return result if shown is None else xp.where(shown[..., None], result, colors)


def _known_gray(colors: Array, shown: Array | None) -> Array:
    xp = namespace(colors)
    gray = xp.astype(luminance(colors), xp.float32, copy=False)
    return gray if shown is None else xp.where(shown, gray, xp.nan)


def tolerance_for(colors: Array, shown: Array | None, tolerance: float | None) -> Array:
    if tolerance is None:
        return _TOLERANCE_PER_SPAN * measure_contrast(_known_gray(colors, shown)).span
    return namespace(colors).full(1, number(tolerance, "tolerance", above=0), device=device(colors))


def bilateral_radius(sigma: float) -> int:
    return max(1, round(2 * number(sigma, "sigma", above=0, most=32)))


@public
def bilateral(
    image: ArrayLike,
    sigma: float,
    *,
    tolerance: float | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Blur among near pixels of like colour, which keeps edges sharp (Tomasi and Manduchi 1998).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    sigma : float
        The spatial σ in pixels, up to 32. The window is a disc of radius 2σ; `guided` is quicker for large
        ones.
    tolerance : float, optional
        The σ of differences, summed over the channels, in the image's units. By default a tenth of its
        contrast.

    Returns
    -------
    smoothed : array
        Same shape and dtype as `image`.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    offsets = _disc_offsets(bilateral_radius(sigma), max(float(sigma), 1e-3))
    return retone(
        lambda colors, shown: _average(
            colors, shown, offsets, 0, tolerance_for(colors, shown, tolerance), 0.5, 0.0
        ),
        stack,
        layout,
    )


@public
def denoise(
    image: ArrayLike,
    *,
    noise: float | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Average the pixels whose surroundings look alike, by non-local means (Buades, Coll and Morel 2005).

    Patches are 5×5, and are sought within 5 pixels.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    noise : float, optional
        The noise's σ, in the image's units. By default it is estimated, also where compression or resizing
        has smoothed it.

    Returns
    -------
    denoised : array
        Same shape and dtype as `image`.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, offsets = namespace(stack), _disc_offsets(_SEARCH + 0.5, _SEARCH)
    noise = None if noise is None else number(noise, "noise", least=0)

    def change(colors: Array, shown: Array | None) -> Array:
        deviation = noise_level(colors, shown) if noise is None else xp.full(1, noise, device=device(colors))
        # Two noisy copies of a patch differ by 2σ², give or take an amount that falls with more channels.
        sharpness = math.sqrt(colors.shape[3]) / _STRENGTH**2
        return _average(
            colors,
            shown,
            offsets,
            _PATCH,
            deviation,
            sharpness / (colors.shape[3] * (2 * _PATCH + 1) ** 2),
            2 * sharpness,
        )

    return retone(change, stack, layout)
