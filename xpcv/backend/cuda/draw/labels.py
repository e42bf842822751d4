"""The launcher that tints regions."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def tint_labels(canvas: Array, labels: Array, colors: Array, opacity: float) -> Array:
    height, width, channels = canvas.shape
    out, tiles = empty((height, width, 3), "uint8", canvas), blocks(height, 8) * blocks(width, 32)
    arguments = canvas, labels, colors, colors.shape[0], out, height, width, channels == 1, opacity
    launch("draw.labels.tint_pixels", tiles, (32, 8), *arguments)
    return out
