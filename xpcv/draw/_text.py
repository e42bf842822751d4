"""Text, set on the host in Pillow's own font and blended on the image's device."""

import functools
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, ValueRange
from xpcv.backend.arrays import as_array, like, namespace, to_numpy
from xpcv.backend.checks import number
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.draw._canvas import as_canvases
from xpcv.draw._strokes import coordinates, strokes

if TYPE_CHECKING:
    from PIL import ImageFont

_LINE_PITCH = 1.25  # of the font's size
# The font has basic Latin only, so accents are dropped.
_PLAIN = str.maketrans({"μ": "u", "ß": "ss", **dict.fromkeys(map(chr, range(0x300, 0x370)))})


@functools.lru_cache(maxsize=8)
def _font(size: float) -> "ImageFont.FreeTypeFont | ImageFont.ImageFont":
    from PIL import ImageFont

    return ImageFont.load_default(size)


class _Stamp(NamedTuple):
    """(2, H, W) `opacity` of the rim and of the letters, whose top left corner is at `left` and `top`."""

    opacity: NDArray[np.uint8]
    left: int
    top: int


@functools.lru_cache(maxsize=256)
def _glyph(letter: str, size: float) -> tuple[_Stamp, float]:
    """A letter and its advance. Outlining one takes FreeType far longer than setting it takes here."""
    from PIL import Image, ImageDraw

    font, rim = _font(size), max(1, round(size / 16))
    left, top, right, bottom = map(int, font.getbbox(letter, stroke_width=rim))
    planes = [Image.new("L", (right - left, bottom - top)) for _ in range(2)]
    for plane, width in zip(planes, (rim, 0), strict=True):
        ImageDraw.Draw(plane).text((-left, -top), letter, 255, font, stroke_width=width)
    return _Stamp(np.array(planes, np.uint8), left, top), font.getlength(letter)


def _set(text: str, x: int, y: int, size: float, centered: bool, shape: tuple[int, ...]) -> _Stamp | None:
    """As much of a text as lies in the image, if any does."""
    rows, letters = unicodedata.normalize("NFKD", text).translate(_PLAIN).split("\n"), []
    pitch = _LINE_PITCH * size
    for index, row in enumerate(rows):
        glyphs = [_glyph(letter, size) for letter in row]
        pen = x - centered * sum(advance for _, advance in glyphs) / 2
        level = round(y + (index - centered * len(rows) / 2) * pitch)
        for (opacity, left, top), advance in glyphs:
            left, top, pen = left + round(pen), top + level, pen + advance
            right, bottom = left + opacity.shape[2], top + opacity.shape[1]
            if right > 0 and bottom > 0 and left < shape[1] and top < shape[0]:
                letters.append((opacity, left, top, right, bottom))
    if not letters:
        return None
    _, lefts, tops, rights, bottoms = zip(*letters, strict=True)
    x, y = min(lefts), min(tops)
    merged = np.zeros((2, max(bottoms) - y, max(rights) - x), np.uint8)
    for opacity, left, top, right, bottom in letters:
        part = merged[:, top - y : bottom - y, left - x : right - x]
        np.maximum(part, opacity, out=part)
    return _Stamp(merged[:, max(-y, 0) : shape[0] - y, max(-x, 0) : shape[1] - x], max(x, 0), max(y, 0))


def _lettering(
    lines: list[str], places: NDArray, color: ArrayLike, size: float, centered: bool, shape: tuple[int, ...]
) -> tuple[tuple[slice, slice], NDArray]:
    """The window that gets ink, and in it (H, W, 4) colours times their opacity, and that opacity."""
    from PIL import Image

    colors = cast(strokes(places, places, color, 0)[:, 5:], np.uint8).tolist()
    stamps = [
        (stamp, ink)
        for line, (x, y), ink in zip(lines, places.tolist(), colors, strict=True)
        if abs(x) + abs(y) < 2**30 and (stamp := _set(line, round(x), round(y), size, centered, shape))
    ]
    boxes = [(x, y, x + each.shape[2], y + each.shape[1]) for (each, x, y), _ in stamps] or [(0, 0, 1, 1)]
    left, top, right, bottom = (
        pick(ends) for pick, ends in zip((min, min, max, max), zip(*boxes, strict=True), strict=True)
    )
    sheet = Image.new("RGBX", (right - left, bottom - top), (0, 0, 0, 0))
    for (opacity, x, y), ink in stamps:
        for plane, shade in zip(opacity, ([255 * (max(ink) < 128)] * 3, ink), strict=True):
            sheet.paste(
                (*shade, 255), (x - left, y - top), Image.frombytes("L", plane.shape[::-1], plane.tobytes())
            )
    return (slice(top, bottom), slice(left, right)), np.frombuffer(sheet.tobytes(), np.uint8).reshape(
        bottom - top, -1, 4
    )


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
    """Write on an image, with a contrasting rim that keeps it legible. Letters are Latin, without accents.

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
    xp, (_, height, width, _) = namespace(canvases), canvases.shape
    size = max(12, max(height, width) // 50) if size is None else number(size, "size", least=1, most=2000)
    items = np.atleast_1d(np.asarray(to_numpy(text), object)).tolist()
    lines = [f"{item:.6g}" if isinstance(item, float) else str(item) for item in items]
    places = to_numpy(as_array(xy, "xy"))
    places = coordinates(places[None] if places.shape == (2,) else places, (2,), "xy")
    if len(places) != len(lines):
        raise ValueError(f"xy must have a point for each of the {len(lines)} texts, got {len(places)}")
    (rows, columns), sheet = _lettering(lines, places, color, size, centered, (height, width))
    drawn = xp.concat([canvases] * (3 // canvases.shape[3]), axis=3)
    # Channels first, since array code crawls along a short last axis.
    window = xp.moveaxis(drawn[:, rows, columns, :], 3, 1)
    ink = like(np.ascontiguousarray(sheet.transpose(2, 0, 1), np.uint16), canvases)
    shown = (255 - ink[3, ...]) * xp.astype(window, xp.uint16) + 127
    drawn[:, rows, columns, :] = xp.moveaxis(xp.astype(ink[:3, ...] + shown // 255, xp.uint8), 1, 3)
    return layout.unbatch(drawn)
