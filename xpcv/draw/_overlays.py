"""Lines, segments, points, circles and boxes, outlined over an image."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, ValueRange
from xpcv.backend.arrays import field_or_self, to_numpy
from xpcv.backend.entry import public
from xpcv.draw._canvas import distinct_colors, draw_each
from xpcv.draw._strokes import (
    RED,
    circle_strokes,
    coordinates,
    paint,
    polygon_strokes,
    stroke_width,
    strokes,
    unit_vectors,
)

if TYPE_CHECKING:
    from xpcv.detect import Detections
    from xpcv.features import Keypoints
    from xpcv.geometry import Circle
    from xpcv.hough import Circles, Lines


@public
def lines(
    image: ArrayLike,
    found: "Lines | Sequence[Lines]",
    *,
    color: ArrayLike = RED,
    width: float | None = None,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Draw straight lines from one side of an image to the other.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    found : Lines
        The result of `hough.lines`. A batch takes a list with one for each image.
    color : (red, green, blue), or one such row for each
        In 0–255.
    width : float, optional
        Of the strokes, in pixels. By default it grows with the image.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        A new RGB image.
    """

    def outline(canvas: Array, found: "Lines") -> Array:
        if not hasattr(found, "rho"):
            raise TypeError(f"found must be the result of hough.lines, got {type(found).__name__}")
        rho, theta = map(np.ravel, to_numpy((found.rho, found.theta)))
        nearest = rho[:, None] * unit_vectors(theta)
        along = unit_vectors(theta + np.pi / 2) * sum(canvas.shape)
        return paint(canvas, strokes(nearest - along, nearest + along, color, stroke_width(width, canvas)))

    return draw_each(outline, image, found, value_range, channel_axis, has_alpha)


@public
def segments(
    image: ArrayLike,
    found: ArrayLike | Sequence[ArrayLike],
    *,
    color: ArrayLike = RED,
    width: float | None = None,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Draw line segments.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    found : array, shape (N, 2, 2)
        Both end points of each segment, as (x, y). A batch takes a list with one for each image.
    color : (red, green, blue), or one such row for each
        In 0–255.
    width : float, optional
        Of the strokes, in pixels. By default it grows with the image.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        A new RGB image.

    Examples
    --------
    >>> import numpy
    >>> segments(numpy.zeros((3, 5), "uint8"), [[(1, 1), (3, 1)]], width=1)[..., 0].tolist()
    [[0, 0, 0, 0, 0], [0, 255, 255, 255, 0], [0, 0, 0, 0, 0]]
    """

    def outline(canvas: Array, found: ArrayLike) -> Array:
        ends = coordinates(found, (2, 2), "found")
        return paint(canvas, strokes(ends[:, 0], ends[:, 1], color, stroke_width(width, canvas)))

    return draw_each(outline, image, found, value_range, channel_axis, has_alpha)


@public
def points(
    image: ArrayLike,
    found: "ArrayLike | Keypoints | Sequence[ArrayLike | Keypoints]",
    *,
    color: ArrayLike = RED,
    width: float | None = None,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Draw points as dots. Keypoints also get a circle of radius √2 σ, and a spoke at their angle.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    found : array of shape (N, 2), or Keypoints
        The points, as (x, y). A batch takes a list with one for each image.
    color : (red, green, blue), or one such row for each
        In 0–255.
    width : float, optional
        Of the strokes, in pixels. By default it grows with the image.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        A new RGB image.
    """

    def outline(canvas: Array, found: "ArrayLike | Keypoints") -> Array:
        thickness = stroke_width(width, canvas)
        if not (hasattr(found, "xy") and hasattr(found, "scale") and hasattr(found, "angle")):
            plain = coordinates(field_or_self(found, "xy"), (2,), "found")
            return paint(canvas, strokes(plain, plain, color, 2.5 * thickness))
        xy, scale, angle = to_numpy((found.xy, found.scale, found.angle))
        radii = 2**0.5 * scale
        tips = xy + np.where(angle == 0, 0.0, radii)[:, None] * unit_vectors(angle)
        dots = strokes(xy, xy, color, 2.5 * thickness)
        spokes = strokes(xy, tips, color, 0.7 * thickness)
        return paint(canvas, dots, spokes, circle_strokes(xy, radii, color, 0.7 * thickness))

    return draw_each(outline, image, found, value_range, channel_axis, has_alpha)


@public
def circles(
    image: ArrayLike,
    found: "Circles | Circle | Sequence[Circles | Circle]",
    *,
    color: ArrayLike = RED,
    width: float | None = None,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Draw circles.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    found : Circles or Circle
        The result of `hough.circles`, or one `geometry.Circle`. A batch takes a list with one for each image.
    color : (red, green, blue), or one such row for each
        In 0–255.
    width : float, optional
        Of the strokes, in pixels. By default it grows with the image.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        A new RGB image.
    """

    def outline(canvas: Array, found: "Circles | Circle") -> Array:
        names = ("centers", "radii") if hasattr(found, "radii") else ("center", "radius")
        if not hasattr(found, names[1]):
            raise TypeError(
                f"found must be the result of hough.circles or a Circle, got {type(found).__name__}"
            )
        centers, radii = to_numpy([getattr(found, name) for name in names])
        outlines = circle_strokes(
            np.reshape(centers, (-1, 2)), np.ravel(radii), color, stroke_width(width, canvas)
        )
        return paint(canvas, outlines)

    return draw_each(outline, image, found, value_range, channel_axis, has_alpha)


def box_corners(boxes: NDArray) -> NDArray:
    """(N, 4, 2) corners, on the boxes' own outermost pixels."""
    return (boxes - (0, 0, 1, 1))[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


@public
def boxes(
    image: ArrayLike,
    found: "ArrayLike | Detections | Sequence[ArrayLike | Detections]",
    *,
    color: ArrayLike = RED,
    width: float | None = None,
    parts: bool = True,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Draw boxes on their own outermost pixels.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    found : array of shape (N, 4), or Detections
        The boxes, as (x0, y0, x1, y1). A batch takes a list with one for each image.
    color : (red, green, blue), or one such row for each
        In 0–255.
    width : float, optional
        Of the strokes, in pixels. By default it grows with the image.
    parts : bool
        Also draw the parts that a parts detector placed, each in a colour of its own.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        A new RGB image.

    Examples
    --------
    >>> import numpy
    >>> boxes(numpy.zeros((3, 5), "uint8"), [(1, 0, 4, 3)], width=1)[1, :, 0].tolist()
    [0, 255, 0, 255, 0]
    """

    def outline(canvas: Array, found: "ArrayLike | Detections") -> Array:
        thickness = stroke_width(width, canvas)
        layers = [
            polygon_strokes(
                box_corners(coordinates(field_or_self(found, "boxes"), (4,), "found")), color, thickness
            )
        ]
        if parts and hasattr(found, "parts"):
            count, part_count, _ = found.parts.shape
            colors = distinct_colors(np.tile(np.arange(1, part_count + 1), count))
            layers.append(
                polygon_strokes(box_corners(to_numpy(found.parts).reshape(-1, 4)), colors, 0.7 * thickness)
            )
        return paint(canvas, *layers)

    return draw_each(outline, image, found, value_range, channel_axis, has_alpha)
