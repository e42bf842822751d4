"""Text, set on the host in Pillow's own font and blended on the image's device."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from PIL import ImageFont


@functools.lru_cache(maxsize=8)
def _font(size: float) -> "ImageFont.FreeTypeFont | ImageFont.ImageFont":
    from PIL import ImageFont

    return ImageFont.load_default(size)


def _lettering(
    lines: list[str], places: NDArray, color: ArrayLike, size: float, centered: bool, shape: tuple[int, ...]
) -> tuple[NDArray, NDArray]:
    """The flat pixels that get ink, and (N, 4) colours times their opacity, and that opacity."""
    from PIL import Image, ImageDraw

    # The sheet covers only what the texts can reach: no letter is wider, nor any line taller, than this.
    em, colors = 1.5 * size + 6, cast(strokes(places, places, color, 0)[:, 5:], np.uint8).tolist()
    reach = em * np.array([(len(line) + 1, line.count("\n") + 2) for line in lines]).reshape(-1, 2)
    low = np.fmin.reduce(places - (reach if centered else em), initial=max(shape))
    high = np.fmax.reduce(places + reach, initial=0)
    (left, top), (right, bottom) = np.clip([low, high], 0, shape[::-1]).astype(int).tolist()
    sheet = Image.new("RGBX", (max(right - left, 1), max(bottom - top, 1)), (0, 0, 0, 0))
    pen = ImageDraw.Draw(sheet)
    for line, (x, y), ink in zip(lines, places.tolist(), colors, strict=True):
        if abs(x) + abs(y) < 2**30 and left < right and top < bottom:
            rim = 255 if max(ink) < 128 else 0
            pen.text(
                (round(x) - left, round(y) - top),
                line,
                (*ink, 255),
                _font(size),
                "mm" if centered else "la",
                stroke_width=max(1, round(size / 16)),
                stroke_fill=(rim, rim, rim, 255),
            )
    pixels = np.asarray(sheet).reshape(-1, 4)
    inked = np.flatnonzero(pixels[:, 3] > 0)
    row, column = np.divmod(inked, sheet.width)
    return (top + row) * shape[1] + left + column, pixels.take(inked, axis=0)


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
    where, inks = _lettering(lines, places, color, size, centered, (height, width))
    ink, touched = like(inks, canvases, xp.float32), like(where, canvases)
    drawn = xp.concat([canvases] * (3 // canvases.shape[3]), axis=3)
    drawn = xp.reshape(drawn, (count, -1, 3))
    for index in range(count):
        under = xp.astype(gather(drawn[index, ...], touched), xp.float32)
        scatter(
            drawn[index, ...], touched, cast(ink[:, :3] + under * (1 - ink[:, 3:] / 255), xp.uint8), "set"
        )
    return layout.unbatch(xp.reshape(drawn, (count, height, width, 3)))
