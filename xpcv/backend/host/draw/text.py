"""Inking glyphs on a transparent sheet."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import helper, kernel

# A pixel is four 16-bit channels in one word, which are blended at once.
_ONES, _EIGHT, _FULL = np.uint64(0x0001_0001_0001_0001), np.uint64(8), np.uint64(255)
_HALVES, _BYTES = _ONES * np.uint64(128), _ONES * _FULL


@helper
def _mix(ink: np.uint64, under: np.uint64, cover: np.uint64) -> np.uint64:
    total = ink * cover + under * (_FULL - cover) + _HALVES
    return (total + (total >> _EIGHT & _BYTES)) >> _EIGHT & _BYTES  # over 255, rounded


@kernel
def _ink(opacity: NDArray, glyphs: NDArray, colors: NDArray, x0: int, y0: int, sheet: NDArray) -> None:
    channels, first = np.full(8, 255, np.uint16), 0
    inks = channels.view(np.uint64)
    while first < len(glyphs):
        owner, stop = glyphs[first, 4], first + 1
        while stop < len(glyphs) and glyphs[stop, 4] == owner:
            stop += 1
        for channel in range(3):
            value = colors[owner % len(colors), channel]
            channels[4 + channel] = min(value, 255.0) + 0.5 if value > 0 else 0
        channels[0] = channels[1] = channels[2] = (
            255 if max(channels[4], channels[5], channels[6]) < 128 else 0
        )
        for plane in range(2):  # all the rims of a text lie under its letters
            ink = inks[plane]
            for glyph in range(first, stop):
                left, top = glyphs[glyph, 0] - x0, glyphs[glyph, 1] - y0
                width, height = glyphs[glyph, 2] - x0 - left, glyphs[glyph, 3] - y0 - top
                for y in range(max(top, 0), min(top + height, sheet.shape[0])):
                    row, pixels = glyphs[glyph, 5] + (plane * height + y - top) * width - left, sheet[y]
                    for x in range(max(left, 0), min(left + width, len(pixels))):
                        at = np.uint64(x)
                        pixels[at] = _mix(ink, pixels[at], np.uint64(opacity[np.uint64(row + x)]))
        first = stop


def ink_glyphs(
    opacity: NDArray, glyphs: NDArray, colors: NDArray, left: int, top: int, right: int, bottom: int
) -> NDArray[np.uint16]:
    """Over a box, (H, W, 4) colours times their opacity, and that opacity, in 0–255.

    Each of the (N, 6) `glyphs` has its box, its text, and where in `opacity` its rim and then its letter lie.
    `colors` has a row for each text, or one for all.
    """
    sheet = np.zeros((bottom - top, right - left), np.uint64)
    _ink(opacity, glyphs, colors, left, top, sheet)
    return sheet[..., None].view(np.uint16)
