"""Boxes drawn over an image."""

from typing import Any

from xpcv.backend.arrays import Array, device, like, namespace
from xpcv.backend.entry import public
from xpcv.backend.images import ChannelAxis
from xpcv.draw.canvas import RED, coordinates, draw_each, palette, stroke_outlines, stroke_width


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
