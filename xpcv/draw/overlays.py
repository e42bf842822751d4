"""Findings drawn over an image.

`color` is (red, green, blue) in 0–255, or one such row for each finding. `width` is in pixels, and by
default grows with the image. `value_range` gives the image's black and white, as for `io.write`. A batch
takes the list of results that the detector gave.
"""

from typing import Any

from xpcv.backend.arrays import Array, as_array, like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import number
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.images import ChannelAxis
from xpcv.backend.primitives import cache_chunks, true_positions
from xpcv.draw.canvas import RED, coordinates, draw_each, palette, stroke, stroke_circles, stroke_width


@public
def lines(
    image: Any,
    found: Any,
    *,
    color: Any = RED,
    width: float | None = None,
    value_range: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Draw the result of `hough.lines` from side to side."""

    def paint(canvas: Array, found: Any) -> Array:
        if not hasattr(found, "rho"):
            raise TypeError(f"found must be the result of hough.lines, got {type(found).__name__}")
        xp = namespace(canvas)
        rho, theta = (
            xp.reshape(like(part, canvas, xp.float64), (-1, 1)) for part in (found.rho, found.theta)
        )
        normal = xp.concat([xp.cos(theta), xp.sin(theta)], axis=1)
        along = xp.concat([-xp.sin(theta), xp.cos(theta)], axis=1) * float(sum(canvas.shape))
        return stroke(canvas, xp.stack([rho * normal - along, rho * normal + along], axis=1), color, width)

    return draw_each(paint, image, found, value_range, channel_axis)


@public
def segments(
    image: Any,
    found: Any,
    *,
    color: Any = RED,
    width: float | None = None,
    value_range: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Draw (N, 2, 2) end points.

    >>> import numpy
    >>> segments(numpy.zeros((3, 5), "uint8"), [[(1, 1), (3, 1)]], width=1)[..., 0].tolist()
    [[0, 0, 0, 0, 0], [0, 255, 255, 255, 0], [0, 0, 0, 0, 0]]
    """

    def paint(canvas: Array, found: Any) -> Array:
        return stroke(canvas, coordinates(found, canvas, (2, 2), "found"), color, width)

    return draw_each(paint, image, found, value_range, channel_axis)


@public
def points(
    image: Any,
    found: Any,
    *,
    color: Any = RED,
    width: float | None = None,
    value_range: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Draw (N, 2) points as dots. Keypoints also get a circle of √2 σ, and a spoke at their angle."""

    def paint(canvas: Array, found: Any) -> Array:
        xp = namespace(canvas)
        xy, thickness = (
            coordinates(getattr(found, "xy", found), canvas, (2,), "found"),
            stroke_width(width, canvas),
        )
        if hasattr(found, "scale"):
            radii, angle = (
                2**0.5 * like(found.scale, canvas, xp.float64),
                like(found.angle, canvas, xp.float64),
            )
            canvas = stroke_circles(canvas, xy, radii, color, 0.7 * thickness)
            spoke = xp.where(angle == 0, 0.0, radii)[:, None] * xp.stack(
                [xp.cos(angle), xp.sin(angle)], axis=1
            )
            canvas = stroke(canvas, xp.stack([xy, xy + spoke], axis=1), color, 0.7 * thickness)
        return stroke(canvas, xp.stack([xy, xy], axis=1), color, 2.5 * thickness)

    return draw_each(paint, image, found, value_range, channel_axis)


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
