"""Regions tinted over an image."""

from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import as_array, like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import number
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.primitives import cache_chunks, true_positions
from xpcv.draw._canvas import draw_each, palette


def _tinted(canvas: Array, padded: Array, opacity: float) -> Array:
    """`padded` is the canvas's (1, H, W) labels with a margin of one."""
    xp = namespace(canvas)
    own, right, below, left, above = (
        xp.reshape(shifted(padded, 1, *step), (-1,)) for step in ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0))
    )
    # Two regions share one outline, which lies in the earlier pixel.
    rim = (right != own) | (below != own) | (left == 0) | (above == 0)
    weight = xp.maximum(xp.astype(rim, xp.float32), opacity) * xp.astype(own != 0, xp.float32)
    # A colour is worked out once for each run of one label.
    starts = own != xp.concat([~own[:1], own[:-1]])
    colors = xp.astype(palette(xp.take(own, true_positions(starts))), xp.float32)
    colors = xp.take(colors, xp.cumulative_sum(xp.astype(starts, xp.int64)) - 1, axis=0)
    under = xp.astype(xp.reshape(canvas, (-1, 3)), xp.float32)
    return xp.reshape(cast(under + weight[:, None] * (colors - under), xp.uint8), canvas.shape)


@public
def labels(
    image: Any,
    found: Any,
    *,
    opacity: float = 0.35,
    value_range: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Tint and outline each region of a label image or a mask in a colour of its own. Label 0 stays clear."""
    opacity = number(opacity, "opacity", least=0, most=1)

    def paint(canvas: Array, found: Any) -> Array:
        xp = namespace(canvas)
        regions = like(as_array(found, "found"), canvas)
        if regions.shape != canvas.shape[:2]:
            raise ValueError(f"found must have the image's shape {canvas.shape[:2]}, got {regions.shape}")
        padded = extend(regions[None, ...], (1, 1), (1, 1), "nearest")
        for rows in cache_chunks(canvas.shape[0], canvas.shape[1] // 4, canvas):
            band = xp.astype(padded[:, rows.start : rows.stop + 2, :], xp.int64)
            canvas[rows, ...] = _tinted(canvas[rows, ...], band, opacity)
        return canvas

    return draw_each(paint, image, found, value_range, channel_axis)
