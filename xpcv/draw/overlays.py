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
        regions = like(as_array(found, "found"), canvas, xp.int64)
        if regions.shape != canvas.shape[:2]:
            raise ValueError(f"found must have the image's shape {canvas.shape[:2]}, got {regions.shape}")
        padded = extend(regions[None, ...], (1, 1), (1, 1), "nearest")
        rim = xp.zeros_like(regions, dtype=xp.bool)
        for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            neighbour = shifted(padded, 1, down, right)[0, ...]
            # Two regions share one outline, which lies in the earlier pixel.
            rim |= neighbour != regions if down + right > 0 else neighbour == 0
        under = xp.astype(canvas, xp.float64)
        weight = xp.where(rim, 1.0, opacity * xp.ones_like(under[..., 0]))[..., None]
        return xp.where(
            (regions != 0)[..., None], cast(under + weight * (palette(regions) - under), xp.uint8), canvas
        )

    return draw_each(paint, image, found, value_range, channel_axis)
