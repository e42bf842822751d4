"""Launchers for Brown's lens model."""

from xpcv._typing import Array, DType
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each


def distorted_grid(
    backward: Array, coefficients: Array, inner: Array, shape: tuple[int, int], dtype: DType
) -> Array:
    out, tiles = empty((*shape, 2), dtype, backward), blocks(shape[0], 8) * blocks(shape[1], 32)
    launch("camera.lens.distort_pixels", tiles, (32, 8), backward, coefficients, inner, out, *shape)
    return out


def invert_lens(
    pixels: Array, inner: Array, coefficients: Array, steps: int, max_step: float, tolerance: float
) -> Array:
    count, out = pixels.shape[0], empty((pixels.shape[0], 3), "float64", pixels)
    launch_each(
        "camera.lens.invert_pixels",
        count,
        pixels,
        count,
        inner,
        coefficients,
        steps,
        max_step,
        tolerance,
        out,
    )
    return out
