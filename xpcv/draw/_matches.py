"""Drawing matches between two images."""

from typing import TYPE_CHECKING

import numpy as np

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, ValueRange
from xpcv.backend.arrays import device, field_or_self, namespace
from xpcv.backend.entry import public
from xpcv.draw._canvas import as_canvases, distinct_colors
from xpcv.draw._strokes import coordinates, paint, stroke_width, strokes

if TYPE_CHECKING:
    from xpcv.features import Keypoints


@public
def matches(
    a: ArrayLike,
    b: ArrayLike,
    points_a: "ArrayLike | Keypoints",
    points_b: "ArrayLike | Keypoints",
    *,
    color: ArrayLike | None = None,
    width: float | None = None,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Draw two images side by side, with a line from each point to its match.

    Parameters
    ----------
    a, b : array, shape (H, W) or (H, W, C)
        The images, of any sizes.
    points_a, points_b : array of shape (N, 2), or Keypoints
        The matching points in each, row by row.
    color : (red, green, blue), or one such row for each, optional
        In 0–255. By default each match has its own.
    width : float, optional
        Of the lines, in pixels. By default it grows with the images.

    Returns
    -------
    drawn : uint8 array, shape (H, W, 3)
        As tall as the taller image, and as wide as both.

    Examples
    --------
    >>> import numpy
    >>> matches(numpy.zeros((5, 8)), numpy.zeros((6, 4)), [(1, 1)], [(2, 3)]).shape
    (6, 12, 3)
    """
    (left, first), (right, second) = (
        as_canvases(a, value_range, channel_axis, has_alpha, "a"),
        as_canvases(b, value_range, channel_axis, has_alpha, "b"),
    )
    if first.batch or second.batch:
        raise ValueError("a and b must each be one image, not a batch")
    start = coordinates(field_or_self(points_a, "xy"), (2,), "points_a")
    end = coordinates(field_or_self(points_b, "xy"), (2,), "points_b")
    if start.shape != end.shape:
        raise ValueError(f"points_a and points_b must pair up, got {len(start)} and {len(end)}")

    xp, split = namespace(left, right), left.shape[2]
    shape = (max(left.shape[1], right.shape[1]), split + right.shape[2], 3)
    is_filled = left.shape[1] == right.shape[1]
    canvas = (xp.empty if is_filled else xp.zeros)(shape, dtype=xp.uint8, device=device(left))
    canvas[: left.shape[1], :split, :] = left[0, ...]
    canvas[: right.shape[1], split:, :] = right[0, ...]
    end = end + np.array([split, 0])
    color = distinct_colors(np.arange(len(start))) if color is None else color
    thickness = stroke_width(None, canvas) / 2 if width is None else stroke_width(width, canvas)
    dots = (strokes(points, points, color, 4 * thickness) for points in (start, end))
    return paint(canvas, *dots, strokes(start, end, color, thickness))
