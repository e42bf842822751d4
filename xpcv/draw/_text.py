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
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import on_host
from xpcv.draw._canvas import as_canvases
from xpcv.draw._strokes import as_colors, coordinates

if TYPE_CHECKING:
    from PIL import ImageFont

_LINE_PITCH = 1.25  # of the font's size
# The font has basic Latin only, so accents are dropped.
_PLAIN = str.maketrans({"μ": "u", "ß": "ss", **dict.fromkeys(map(chr, range(0x300, 0x370)))})


@functools.lru_cache(maxsize=8)
def _font(size: float) -> "ImageFont.FreeTypeFont | ImageFont.ImageFont":
    from PIL import ImageFont

    return ImageFont.load_default(size)


class _Glyph(NamedTuple):
    """A letter's box about the pen, its advance, and the opacity of its rim and then of itself."""

    left: int
    top: int
    right: int
    bottom: int
    advance: float
    opacity: bytes


@functools.lru_cache(maxsize=256)
def _glyph(letter: str, size: float) -> _Glyph:
    """Outlining a letter takes FreeType far longer than setting it takes here."""
    from PIL import Image, ImageDraw

    font, rim = _font(size), max(1, round(size / 16))
    left, top, right, bottom = map(int, font.getbbox(letter, stroke_width=rim))
    planes = [Image.new("L", (right - left, bottom - top)) for _ in range(2)]
    for plane, width in zip(planes, (rim, 0), strict=True):
        ImageDraw.Draw(plane).text((-left, -top), letter, 255, font, stroke_width=width)
    opacity = b"".join(plane.tobytes() for plane in planes)
    return _Glyph(left, top, right, bottom, font.getlength(letter), opacity)


def _typeset(
    lines: list[str], places: NDArray, size: float, centered: bool, width: int, height: int
) -> tuple[bytearray, list[int]]:
    """The opacity and the flattened rows that `ink_glyphs` takes, of the letters that touch the image."""
    atlas = bytearray()
    table: list[int] = []
    starts: dict[bytes, int] = {}
    for owner, (line, (x, y)) in enumerate(zip(lines, places.tolist(), strict=True)):
        if not abs(x) + abs(y) < 2**30:
            continue
        rows = unicodedata.normalize("NFKD", line).translate(_PLAIN).split("\n")
        for index, row in enumerate(rows):
            glyphs = [_glyph(letter, size) for letter in row]
            pen = round(x) - (sum(glyph.advance for glyph in glyphs) / 2 if centered else 0)
            level = round(round(y) + (index - centered * len(rows) / 2) * _LINE_PITCH * size)
            for left, top, right, bottom, advance, opacity in glyphs:
                column, pen = round(pen), pen + advance
                if -right < column < width - left and -bottom < level < height - top:
                    if (start := starts.setdefault(opacity, len(atlas))) == len(atlas):
                        atlas += opacity
                    table += left + column, top + level, right + column, bottom + level, owner, start
    return atlas, table


@op("text")
def blend_sheet(canvases: Array, sheet: Array, left: int, top: int) -> Array:
    """(B, H, W, 1 or 3) uint8 canvases as RGB, under the premultiplied (h, w, 4) uint16 `sheet`."""
    xp = namespace(canvases, sheet)
    drawn = xp.concat([canvases] * (3 // canvases.shape[3]), axis=3)
    rows, columns = slice(top, top + sheet.shape[0]), slice(left, left + sheet.shape[1])
    shown = (255 - sheet[..., 3:]) * xp.astype(drawn[:, rows, columns, :], xp.uint16) + 127
    drawn[:, rows, columns, :] = xp.astype(sheet[..., :3] + shown // 255, xp.uint8)
    return drawn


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
    _, height, width, _ = canvases.shape
    size = max(12, max(height, width) // 50) if size is None else number(size, "size", least=1, most=2000)
    items = np.array(to_numpy(text), object, ndmin=1).tolist()
    lines = [f"{item:.6g}" if isinstance(item, float) else str(item) for item in items]
    places = to_numpy(as_array(xy, "xy"))
    places = coordinates(places[None] if places.shape == (2,) else places, (2,), "xy")
    if len(places) != len(lines):
        raise ValueError(f"xy must have a point for each of the {len(lines)} texts, got {len(places)}")
    colors = np.array(as_colors(color, len(lines)), np.float64, order="C", ndmin=2)
    atlas, table = _typeset(lines, places, size, centered, width, height)
    left, top = max(min(table[0::6], default=0), 0), max(min(table[1::6], default=0), 0)
    window = left, top, min(max(table[2::6], default=1), width), min(max(table[3::6], default=1), height)
    glyphs = np.array(table, np.int64).reshape(-1, 6)
    sheet = on_host("draw.text.ink_glyphs", np.frombuffer(atlas, np.uint8), glyphs, colors, *window)
    return layout.unbatch(blend_sheet(canvases, like(sheet, canvases), left, top))
