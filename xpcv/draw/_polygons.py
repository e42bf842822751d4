"""Polygons, outlined or filled."""

from collections.abc import Sequence

import numpy as np

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, ValueRange
from xpcv.backend.arrays import is_host, like, namespace, to_numpy
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, on_host
from xpcv.draw._canvas import draw_each
from xpcv.draw._strokes import RED, as_colors, paint, stroke_width, strokes
from xpcv.regions._contours import Contours, as_contours


@public
def polygons(
    image: ArrayLike,
    polygons: Contours | ArrayLike | Sequence[Contours | ArrayLike],
    *,
    fill: bool = False,
    color: ArrayLike = RED,
    width: float | None = None,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Draw polygons or contours.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    polygons : Contours, a list of (N, 2) arrays, or one such array
        A batch takes a list with one of these for each image.
    fill : bool
        Also paint the pixels inside, apart from holes and open contours.
    color : (red, green, blue), or one such row for each
        In 0–255.
    width : float, optional
        Of the strokes, in pixels. By default it grows with the image, or is 1 with `fill`.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        A new RGB image.
    """

    def outline(canvas: Array, given: Contours | ArrayLike) -> Array:
        found = as_contours(given)
        found = found if is_host(found.points) else to_numpy(found)
        points, bounds, closed, names = map(
            np.asarray, (found.points, found.bounds, found.closed, found.label)
        )
        sizes, shades = bounds[1:] - bounds[:-1], as_colors(color, len(names))
        own = shades.repeat(sizes, axis=0) if shades.ndim == 2 else shades
        rows = strokes(points, points, own, stroke_width(1 if fill and width is None else width, canvas))
        rows[:-1, 2:4] = points[1:]
        lasts = bounds[1:][some := sizes.nonzero()] - 1
        rows[lasts, 2:4] = points.take(np.where(closed[some], bounds[some], lasts), axis=0)
        if fill and closed.any():
            xp, (_, firsts, owners) = (
                namespace(canvas),
                np.unique(names, return_index=True, return_inverse=True),
            )
            rings = points[np.repeat(closed, sizes)], np.cumsum([0, *(sizes * closed)]), owners + 1
            labels = like(on_host("regions.contours.fill", *rings, canvas.shape[:2]), canvas)
            colors = like(cast(np.broadcast_to(shades, (len(names), 3))[[0, *firsts]], np.uint8), canvas)
            canvas = xp.where(labels[..., None] > 0, gather(colors, labels), canvas)
        return paint(canvas, rows)

    return draw_each(outline, image, polygons, value_range, channel_axis, has_alpha)
