"""Circles drawn over an image."""

from typing import Any

from xpcv.backend.arrays import Array, like, namespace
from xpcv.backend.entry import public
from xpcv.backend.images import ChannelAxis
from xpcv.draw.canvas import RED, draw_each, stroke_circles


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
    """Draw the result of `hough.circles`, or one `geometry.Circle`. The options are those of `lines`."""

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
