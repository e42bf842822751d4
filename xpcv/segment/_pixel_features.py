"""Pixels as points in a colour space, in which distance means difference."""

from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.alpha import alpha_flags, find_alpha, may_be_alpha, opaque_pixels
from xpcv.backend.arrays import is_host, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp, is_float, working_dtype
from xpcv.backend.images import Layout, as_mask, as_stack
from xpcv.color._contrast import measure_contrast

# The image's contrast in the units of `opponent_colors`.
LEVELS = 1024
# Lightness, red against green and yellow against blue, as in L*a*b* but with more chroma and with no
# absolute white. The weights are binary fractions, so that every back end gets the same sums.
_OPPONENTS = (0.3125, 0.5625, 0.125, 2.0, -2.0, 0.0, 1.0, 1.0, -2.0)


class Pixels(NamedTuple):
    """(B, C, H, W) float32 `planes`, less alpha, which are NaN where (B, H, W) `valid`, if any, is false.

    (B, C, 1, 1) `low` is each channel's dark level, and (B, 1, 1, 1) `span` the widest channel's contrast.
    """

    planes: Array
    valid: Array | None
    low: Array
    span: Array
    layout: Layout


def _levels(planes: Array) -> tuple[Array, Array]:
    xp = namespace(planes)
    contrast = measure_contrast(xp.reshape(planes, (-1, *planes.shape[2:])))
    low, span = (xp.reshape(each, (planes.shape[0], -1, 1, 1)) for each in (contrast.low, contrast.span))
    return low, xp.max(span, axis=1, keepdims=True)


def read_pixels(
    image: ArrayLike, channel_axis: ChannelAxis, has_alpha: HasAlpha, mask: ArrayLike | None
) -> Pixels:
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp = namespace(stack)
    valid = None if mask is None else as_mask(mask, stack, layout)
    if may_be_alpha(stack.shape[3], stack.dtype, has_alpha):
        valid, colors = opaque_pixels(stack, has_alpha, valid), stack[..., :-1]
        if has_alpha != "auto" or (is_host(stack) and find_alpha(stack, has_alpha)):
            stack = colors
        else:  # the shape cannot wait for the device, but a flat channel adds nothing to any distance
            last = xp.where(alpha_flags(stack, has_alpha), xp.zeros_like(stack[..., -1:]), stack[..., -1:])
            stack = xp.concat([colors, last], axis=3)
    planes = xp.astype(xp.stack(xp.unstack(stack, axis=3), axis=1), working_dtype(stack), copy=False)
    if is_float(stack.dtype):
        finite = xp.all(xp.isfinite(planes), axis=1)
        valid = finite if valid is None else valid & finite
    if valid is not None:
        planes = xp.where(valid[:, None, ...], planes, xp.nan)
    if planes.dtype == xp.float64:  # a large offset would use up float32's precision
        planes = xp.astype(
            planes - xp.astype(_levels(xp.astype(planes, xp.float32))[0], xp.float64), xp.float32
        )
    low, span = _levels(planes)
    return Pixels(planes, valid, low, xp.where(span > 0, span, 1.0), layout._replace(channel_axis=None))


@op("pixel_features")
def mix_levels(planes: Array, low: Array, gain: Array, top: float, weights: tuple[float, ...]) -> Array:
    """(planes − low) × gain, rounded, within ±`top` and 0 for NaN. Three channels are mixed by 3×3 `weights`.

    The arrays are float32, and shaped as in `Pixels`.
    """
    xp = namespace(planes, low, gain)
    levels = xp.where(xp.isnan(planes), 0.0, xp.round(clamp((planes - low) * gain, -top, top)))
    if levels.shape[1] != 3:
        return levels
    red, green, blue = xp.unstack(levels, axis=1)
    return xp.stack(
        [weights[i] * red + weights[i + 1] * green + weights[i + 2] * blue for i in (0, 3, 6)], axis=1
    )


def opponent_colors(pixels: Pixels) -> Array:
    """(B, C, H, W) float32 colours, 0 where not valid. Rounding makes them the same in any unit."""
    parts = [slice(0, 3), slice(3, 4)] if pixels.planes.shape[1] == 4 else [slice(None)]
    gain = LEVELS / pixels.span
    mixed = [
        mix_levels(pixels.planes[:, part, ...], pixels.low[:, part, ...], gain, 2.0 * LEVELS, _OPPONENTS)
        for part in parts
    ]
    return namespace(gain).concat(mixed, axis=1) if len(mixed) > 1 else mixed[0]
