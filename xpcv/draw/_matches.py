"""Pictures of matches and of HOG features."""

import math
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import image_shape, integer
from xpcv.backend.dtypes import cast, clamp
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.draw._canvas import coordinates, draw_each, palette, stroke, stroke_width


@public
def matches(
    a: Any,
    b: Any,
    points_a: Any,
    points_b: Any,
    *,
    color: Any = None,
    width: float | None = None,
    value_range: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Two images side by side, with a line from each of (N, 2) points or keypoints to its match.

    >>> import numpy
    >>> matches(numpy.zeros((5, 8)), numpy.zeros((6, 4)), [(1, 1)], [(2, 3)]).shape
    (6, 12, 3)
    """
    if any(as_stack(each, channel_axis, name)[1].batch for each, name in ((a, "a"), (b, "b"))):
        raise ValueError("a and b must each be one image, not a batch")
    left, right = (
        draw_each(lambda canvas, _: canvas, each, None, value_range, channel_axis) for each in (a, b)
    )
    xp, split = namespace(left, right), left.shape[1]
    shape = (max(left.shape[0], right.shape[0]), split + right.shape[1], 3)
    canvas = xp.zeros(shape, dtype=xp.uint8, device=device(left))
    canvas[: left.shape[0], :split, :], canvas[: right.shape[0], split:, :] = left, right
    start = coordinates(getattr(points_a, "xy", points_a), canvas, (2,), "points_a")
    end = coordinates(getattr(points_b, "xy", points_b), canvas, (2,), "points_b")
    if start.shape != end.shape:
        raise ValueError(f"points_a and points_b must pair up, got {start.shape[0]} and {end.shape[0]}")
    end = end + like((split, 0), canvas, xp.float64)
    color = palette(xp.arange(start.shape[0], device=device(canvas))) if color is None else color
    thickness = stroke_width(None, canvas) / 2 if width is None else stroke_width(width, canvas)
    canvas = stroke(canvas, xp.stack([start, end], axis=1), color, thickness)
    for points in (start, end):
        canvas = stroke(canvas, xp.stack([points, points], axis=1), color, 4 * thickness)
    return canvas


@public
def hog(features: Any, *, block: int = 2, size: int = 16, signed: bool = False) -> Array:
    """The result of `features.hog` as a star of `size` pixels for each cell, whose rays lie along the edges.

    `block` and `signed` must be those that the features were made with.

    >>> import numpy
    >>> hog(numpy.ones((15, 7, 36))).shape
    (256, 128, 3)
    """
    values = as_array(features, "features")
    xp, block, size = (
        namespace(values),
        integer(block, "block", least=1),
        integer(size, "size", least=3, most=256),
    )
    if values.ndim != 3 or 0 in values.shape or values.shape[2] % block**2:
        raise ValueError(f"features must have shape (rows, columns, {block}² × bins), got {values.shape}")
    rows, columns, bins = values.shape[0], values.shape[1], values.shape[2] // block**2
    height, width = image_shape((size * (rows + block - 1), size * (columns + block - 1)), "the picture")
    values = xp.reshape(xp.astype(values, xp.float32), (rows, columns, block * block, bins))
    values = xp.where(xp.isfinite(values), xp.maximum(values, 0.0), 0.0)
    cells = xp.zeros((height // size, width // size, bins), dtype=xp.float32, device=device(values))
    for place in range(block * block):
        window = (
            slice(place // block, place // block + rows),
            slice(place % block, place % block + columns),
            ...,
        )
        cells[window] = xp.maximum(cells[window], values[:, :, place, :])

    u = xp.arange(size, dtype=xp.float32, device=device(values)) - (size - 1) / 2
    strength = (cells / xp.maximum(xp.max(cells), 1e-20)) ** 2  # squared, so that the leading edges stand out
    picture = xp.zeros((height // size, size, width // size, size), dtype=xp.float32, device=device(values))
    for index in range(bins):
        angle = (index + 0.5) / bins * (2 * math.pi if signed else math.pi)
        across = xp.abs(u * math.cos(angle) + u[:, None] * math.sin(angle))
        ray = clamp(1 - across, 0.0, 1.0) * clamp(size / 2 - xp.hypot(u, u[:, None]), 0.0, 1.0)
        picture = xp.maximum(picture, strength[:, None, :, index, None] * ray[:, None, :])
    gray = cast(400 * xp.reshape(picture, (height, width)), xp.uint8)
    return xp.stack([gray] * 3, axis=2)
