"""Text, set on the host in Pillow's own font and blended on the image's device."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, ValueRange
from xpcv.backend.arrays import as_array, like, namespace, to_numpy
from xpcv.backend.checks import number
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, scatter
from xpcv.draw._canvas import as_canvases
from xpcv.draw._strokes import coordinates, strokes


def _lettering(
    lines: list[str], places: NDArray, color: ArrayLike, size: float, centered: bool, shape: tuple[int, ...]
) -> NDArray:
    """(H, W, 4): colours times their opacity, and that opacity."""
    from PIL import Image, ImageDraw, ImageFont

    sheet, font = Image.new("RGBX", (shape[1], shape[0]), (0, 0, 0, 0)), ImageFont.load_default(size)
    pen, colors = ImageDraw.Draw(sheet), cast(strokes(places, places, color, 0)[:, 5:], np.uint8).tolist()
    for line, (x, y), ink in zip(lines, places.tolist(), colors, strict=True):
        if abs(x) + abs(y) < 2**30:
            rim = 255 if max(ink) < 128 else 0
            pen.text(
                (round(x), round(y)),
                line,
                (*ink, 255),
                font,
                "mm" if centered else "la",
                stroke_width=max(1, round(size / 16)),
                stroke_fill=(rim, rim, rim, 255),
            )
    return np.asarray(sheet)


@public
def text(
    image: ArrayLike,
    text: str | Sequence[object] | Array,
    xy: ArrayLike,
    *,
    size: float | None = None,
    color: ArrayLike = (255, 255, 255),
    centered: bool = False,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Write on an image, with a contrasting rim that keeps it legible. The font has basic Latin letters only.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image. Each of a batch gets the same text.
    text : str, or N strings or numbers
        It may have several lines.
    xy : (x, y), or array of shape (N, 2)
        The top left corner of each.
    size : float, optional
        Of the font, in pixels. By default it grows with the image.
    color : (red, green, blue), or one such row for each
        In 0–255.
    centered : bool
        Take `xy` as the middle of each text.

    Returns
    -------
    drawn : uint8 array, shape (..., H, W, 3)
        A new RGB image.
    """
    canvases, layout = as_canvases(image, value_range, channel_axis, has_alpha)
    xp, (count, height, width, _) = namespace(canvases), canvases.shape
    size = max(12, max(height, width) // 50) if size is None else number(size, "size", least=1, most=2000)
    items = np.atleast_1d(np.asarray(to_numpy(text), object)).tolist()
    lines = [f"{item:.6g}" if isinstance(item, float) else str(item) for item in items]
    places = to_numpy(as_array(xy, "xy"))
    places = coordinates(places[None] if places.shape == (2,) else places, (2,), "xy")
    if len(places) != len(lines):
        raise ValueError(f"xy must have a point for each of the {len(lines)} texts, got {len(places)}")
    sheet = _lettering(lines, places, color, size, centered, (height, width)).reshape(-1, 4)
    where = np.flatnonzero(sheet[:, 3] > 0)
    ink, touched = like(sheet[where], canvases, xp.float32), like(where, canvases)
    drawn = xp.concat([canvases] * (3 // canvases.shape[3]), axis=3)
    drawn = xp.reshape(drawn, (count, -1, 3))
    for index in range(count):
        under = xp.astype(gather(drawn[index, ...], touched), xp.float32)
        scatter(
            drawn[index, ...], touched, cast(ink[:, :3] + under * (1 - ink[:, 3:] / 255), xp.uint8), "set"
        )
    return layout.unbatch(xp.reshape(drawn, (count, height, width, 3)))
