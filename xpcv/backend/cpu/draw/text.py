"""The kernel that lays lettering over images."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.draw.strokes import copy_as_rgb


@kernel
def _blend(sheet: NDArray, left: int, top: int, out: NDArray) -> None:
    height, width, _ = sheet.shape
    for image in range(len(out)):
        for y in range(height):
            row = (image * out.shape[1] + top + y) * out.shape[2] + left
            for x in range(width):
                cover = sheet[y, x, 3]
                if cover:
                    under = simd.convert(simd.load(out, 3 * (row + x), 3), np.uint16)
                    shown = under * (255 - cover) + 128
                    ink = simd.load(sheet, 4 * (y * width + x), 3)
                    simd.store(out, 3 * (row + x), ink + ((shown + (shown >> 8)) >> 8))  # over 255, rounded


def blend_sheet(canvases: NDArray, sheet: NDArray, left: int, top: int) -> NDArray:
    _blend(frozen(sheet), left, top, out := copy_as_rgb(canvases))
    return out
