"""Findings outlined over an image.

`color` is (red, green, blue) in 0–255, or one such row for each finding. `width` is in pixels, and by
default grows with the image. `value_range` gives the image's black and white, as for `io.write`. A batch
takes the list of results that the detector gave.
"""

from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.entry import public
from xpcv.draw._canvas import (
    RED,
    coordinates,
    draw_each,
    palette,
    stroke,
    stroke_circles,
    stroke_outlines,
    stroke_width,
)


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
def circles(
    image: Any,
    found: Any,
    *,
    color: Any = RED,
    width: float | None = None,
    value_range: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Draw the result of `hough.circles`, or one `geometry.Circle`."""

    def paint(canvas: Array, found: Any) -> Array:
        names = ("centers", "radii") if hasattr(found, "radii") else ("center", "radius")
        if not hasattr(found, names[1]):
            raise TypeError(
                f"found must be the result of hough.circles or a Circle, got {type(found).__name__}"
            )
        xp = namespace(canvas)
        centers, radii = (like(getattr(found, name), canvas, xp.float64) for name in names)
        return stroke_circles(canvas, xp.reshape(centers, (-1, 2)), xp.reshape(radii, (-1,)), color, width)

    return draw_each(paint, image, found, value_range, channel_axis)


def _outlines(boxes: Array) -> Array:
    """(N, 4, 2) corners, on the boxes' own outermost pixels."""
    xp = namespace(boxes)
    x0, y0, x1, y1 = boxes[:, 0], boxes[:, 1], boxes[:, 2] - 1, boxes[:, 3] - 1
    return xp.reshape(xp.stack([x0, y0, x1, y0, x1, y1, x0, y1], axis=1), (boxes.shape[0], 4, 2))


@public
def boxes(
    image: Any,
    found: Any,
    *,
    color: Any = RED,
    width: float | None = None,
    parts: bool = True,
    value_range: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Draw (N, 4) boxes or a detector's result, whose `parts` each get a colour of their own.

    >>> import numpy
    >>> boxes(numpy.zeros((3, 5), "uint8"), [(1, 0, 4, 3)], width=1)[1, :, 0].tolist()
    [0, 255, 0, 255, 0]
    """

    def paint(canvas: Array, found: Any) -> Array:
        xp, thickness = namespace(canvas), stroke_width(width, canvas)
        if parts and hasattr(found, "parts") and 0 not in found.parts.shape:
            pieces = xp.reshape(like(found.parts, canvas, xp.float64), (-1, 4))
            colors = palette(xp.arange(pieces.shape[0], device=device(canvas)) % found.parts.shape[1] + 1)
            canvas = stroke_outlines(canvas, _outlines(pieces), colors, 0.7 * thickness)
        wholes = coordinates(getattr(found, "boxes", found), canvas, (4,), "found")
        return stroke_outlines(canvas, _outlines(wholes), color, thickness)

    return draw_each(paint, image, found, value_range, channel_axis)
