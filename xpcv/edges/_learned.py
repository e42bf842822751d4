"""What the learned detectors share: their input, their training data and their thinning."""

from collections.abc import Sequence

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import as_array, like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.datasets import as_images, as_list, one_image
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp, is_float
from xpcv.backend.images import Layout, as_stack
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.edges._thin import MIN_TILT, TIE, on_ridge
from xpcv.filters._separable import blur_planes, filter_planes
from xpcv.filters._taps import BINOMIAL

_HOLE_SIGMA = 8.0
_MIN_SPAN = 1e-6  # of the dark level; less is rounding
_CEILING = 1.25  # a saturated colour is brighter in its own channel than in luminance


@op("learned")
def scale_colors(stack: Array, low: Array, span: Array, min_span: float, ceiling: float) -> Array:
    """One channel, or the first three, as (B, 3, H, W) float32 spans above `low`, clamped to 0–`ceiling`."""
    xp, low, span = namespace(stack, low, span), low[:, None, None], span[:, None, None]
    gain = xp.where(span > min_span * xp.abs(low), 1 / span, 0.0)
    channels = xp.unstack(stack, axis=3)[:3]
    scaled = [clamp((xp.astype(each, xp.float32) - low) * gain, 0.0, ceiling) for each in channels]
    return xp.stack(scaled * (3 // len(scaled)), axis=1)


def unit_colors(
    image: ArrayLike,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
    mask: ArrayLike | None = None,
) -> tuple[Array, Layout, Array | None]:
    """An image as (B, 3, H, W) float32 RGB whose contrast spans 0–1, its layout, and its known pixels.

    Missing pixels are filled smoothly from the rest, so that their outline is no boundary.
    """
    gray, layout, valid = gray_planes(image, channel_axis, has_alpha, mask)
    stack, xp = as_stack(image, channel_axis, has_alpha)[0], namespace(gray)
    count, height, width = gray.shape
    contrast = measure_contrast(gray)
    source = stack if stack.shape[3] in (3, 4) else gray[..., None]
    colors = scale_colors(source, contrast.low, contrast.span, _MIN_SPAN, _CEILING)
    known = None if valid is None and not is_float(stack.dtype) else xp.isfinite(gray)
    if known is None or xp.all(known):
        return colors, layout, None
    sums = blur_planes(
        xp.reshape(xp.where(known[:, None, ...], colors, 0.0), (-1, height, width)), _HOLE_SIGMA
    )
    weight = blur_planes(xp.astype(known, xp.uint8), _HOLE_SIGMA)[:, None, ...]
    filling = xp.reshape(sums, (count, 3, height, width)) / xp.maximum(weight, 1e-6)
    return xp.where(known[:, None, ...], colors, filling), layout, known


@op("learned")
def keep_crests(strength: Array, smooth: Array, tie: float, min_tilt: float) -> Array:
    """float32 `strength`, clamped to 0–1, where it peaks along the way that `smooth` curves down most."""
    xp = namespace(strength, smooth)
    padded = extend(smooth, (1, 1), (1, 1))

    def at(down: int, right: int) -> Array:
        return shifted(padded, 1, down, right)

    # The normal's doubled angle is that of (even, odd); these are its two half-angle formulas.
    even = (at(1, 0) + at(-1, 0)) - (at(0, 1) + at(0, -1))
    odd = ((at(1, -1) + at(-1, 1)) - (at(1, 1) + at(-1, -1))) / 2
    larger = xp.sqrt(even * even + odd * odd) + xp.abs(even)
    keep = on_ridge(strength, xp.where(even > 0, larger, odd), xp.where(even > 0, odd, larger), tie, min_tilt)
    return xp.where(keep, clamp(strength, 0.0, 1.0), 0.0)


def thin_strength(strength: Array, known: Array | None) -> Array:
    """Keep (B, H, W) `strength` on its ridges, and away from missing pixels."""
    xp, crests = namespace(strength), keep_crests(strength, blur_planes(strength, 2.0), TIE, MIN_TILT)
    if known is None:
        return crests
    return xp.where(filter_planes(xp.astype(~known, xp.uint8), BINOMIAL, BINOMIAL) == 0, crests, 0.0)


def training_pairs(
    images: Sequence[ArrayLike] | Array, segmentations: Sequence[ArrayLike] | Array, has_alpha: HasAlpha
) -> list[tuple[Array, Array]]:
    """Each image as it came, with its (K, H, W) int32 segmentations on the same device."""
    images, pairs = as_images(images), []
    for index, given in enumerate(
        zip(images, as_list(segmentations, "segmentations", len(images)), strict=True)
    ):
        image, labels = (
            one_image(given[0], "auto", has_alpha, f"images[{index}]"),
            as_array(given[1], "segmentations"),
        )
        height, width, _ = image.shape
        if labels.shape[-2:] != (height, width) or labels.ndim > 3 or 0 in labels.shape:
            raise ValueError(
                f"segmentations[{index}] must be (K, {height}, {width}) labels, got {labels.shape}"
            )
        xp = namespace(image)
        pairs.append((image, xp.reshape(like(labels, image, xp.int32), (-1, height, width))))
    if not any(namespace(labels).any(labels != labels[:, :1, :1]) for _, labels in pairs):
        raise ValueError("segmentations must have boundaries to learn from, but each holds a single label")
    return pairs
