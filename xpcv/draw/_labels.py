"""Regions tinted over an image."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, ValueRange
from xpcv.backend.arrays import as_array, like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import number
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather
from xpcv.draw._canvas import draw_each, palette


@op("labels")
def tint_labels(canvas: Array, labels: Array, colors: Array, opacity: float) -> Array:
    """An (H, W, 1 or 3) uint8 canvas as RGB, with int32 or int64 labels in (K, 3) float32 colours."""
    xp, padded = namespace(canvas, labels, colors), extend(labels[None, ...], (1, 1), (1, 1), "nearest")
    right, below, left, above = (
        shifted(padded, 1, *step)[0, ...] for step in ((0, 1), (1, 0), (0, -1), (-1, 0))
    )
    # Two regions share one outline, which lies in the earlier pixel.
    outline = (right != labels) | (below != labels) | (left == 0) | (above == 0)
    weight = xp.maximum(xp.astype(outline, xp.float32), opacity) * xp.astype(labels != 0, xp.float32)
    under = xp.astype(canvas, xp.float32)
    return cast(under + weight[..., None] * (gather(colors, labels % colors.shape[0]) - under), xp.uint8)


@cached_on_device
def _palette_beside(reference: Array) -> Array:
    return like(palette(), reference)


@public
def labels(
    image: ArrayLike,
    found: ArrayLike,
    *,
    opacity: float = 0.35,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Tint and outline each region in a colour of its own.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    found : array, shape (..., H, W)
        Labels, or a mask. Label 0 stays clear.
    opacity : float
        Of the tint, from 0 to 1. Outlines are opaque.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        A new RGB image.
    """
    opacity = number(opacity, "opacity", least=0, most=1)

    def paint(canvas: Array, found: ArrayLike) -> Array:
        xp = namespace(canvas)
        regions = like(as_array(found, "found"), canvas)
        if regions.shape != canvas.shape[:2]:
            raise ValueError(f"found must have the image's shape {canvas.shape[:2]}, got {regions.shape}")
        regions = regions if regions.dtype == xp.int32 else xp.astype(regions, xp.int64, copy=False)
        return tint_labels(canvas, regions, _palette_beside(canvas), opacity)

    return draw_each(paint, image, found, value_range, channel_axis, has_alpha)
