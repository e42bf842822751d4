"""The launcher that updates each pixel's mixture of Gaussians."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def update_mixtures(
    pixels: Array, modes: Array, floor: Array, options: tuple[float, float, float, float, float]
) -> tuple[Array, Array]:
    evidence = empty(pixels.shape[:1], "uint8", pixels)
    count, channels = pixels.shape
    arguments = pixels, count, channels, modes, modes.shape[1], floor, *options, evidence
    launch("segment.background.update_pixels", blocks(pixels.shape[0], 256), 256, *arguments)
    return evidence, modes
