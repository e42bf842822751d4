"""Tracks, as trails that lead to where each object is."""

from collections.abc import Sequence

import numpy as np

from xpcv._typing import Array, ArrayLike, HasAlpha, ValueRange
from xpcv.backend.arrays import as_array, to_numpy
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frame
from xpcv.draw._canvas import distinct_colors, draw_each
from xpcv.draw._overlays import box_corners
from xpcv.draw._strokes import paint, polygon_strokes, stroke_width, strokes
from xpcv.track._link import as_findings


@public
def tracks(
    image: ArrayLike,
    findings: Sequence[ArrayLike],
    ids: Sequence[ArrayLike],
    *,
    width: float | None = None,
    value_range: ValueRange = None,
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Draw each track's path in a colour of its own, and mark the points or boxes of the last frame.

    Parameters
    ----------
    image : array, shape (H, W) or (H, W, C)
        Usually the last frame.
    findings : sequence of arrays, shape (N, 2) or (N, 4)
        For each frame, its points or boxes.
    ids : sequence of integer arrays, shape (N,)
        For each frame, their tracks, as `track.link` gives them.
    width : float, optional
        Of the strokes, in pixels. By default it grows with the image.

    Returns
    -------
    drawn : uint8 array, shape (H, W, 3)
        A new RGB image.
    """
    frames, names = to_numpy((as_findings(findings), [as_array(each, "ids") for each in ids]))
    if not frames or [each.shape for each in names] != [each.shape[:1] for each in frames]:
        raise ValueError("ids must hold one number for each of the findings, of at least one frame")
    rows, track = np.concatenate(frames).astype(np.float64), np.concatenate(names).astype(np.int64)
    centers = rows if rows.shape[1] == 2 else box_corners(rows).mean(axis=1)
    order, last = np.argsort(track, kind="stable"), slice(len(rows) - len(frames[-1]), None)
    continues = track[order[:-1]] == track[order[1:]]
    before, after, colors = order[:-1][continues], order[1:][continues], distinct_colors(track)

    def draw(canvas: Array, _: None) -> Array:
        thickness = stroke_width(width, canvas)
        if rows.shape[1] == 2:
            marks = strokes(centers[last], centers[last], colors[last], 3 * thickness)
        else:
            marks = polygon_strokes(box_corners(rows[last]), colors[last], thickness)
        return paint(canvas, marks, strokes(centers[before], centers[after], colors[after], thickness))

    image = as_frame(image, "image")
    return draw_each(draw, image, None, value_range, -1 if image.ndim == 3 else None, has_alpha)
