"""Launchers for Brown's lens model."""

from xpcv._typing import Array, DType
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each


def distorted_grid(
    backward: Array, coefficients: Array, inner: Array, shape: tuple[int, int], dtype: DType
) -> Array:
    if coefficients.shape[0] != 5:
        return NotImplemented
    out, tiles = empty((*shape, 2), dtype, backward), blocks(shape[0], 8) * blocks(shape[1], 32)
    launch("camera.lens.distort_pixels", tiles, (32, 8), backward, coefficients, inner, out, *shape)
    return out


def project_points(points: Array, rotation: Array, shift: Array, inner: Array, coefficients: Array) -> Array:
    if coefficients.shape[0] != 5:
        return NotImplemented
    count, out = points.size // 3, empty((*points.shape[:-1], 2), "float64", points)
    launch_each("camera.lens.project_rows", count, points, count, rotation, shift, inner, coefficients, out)
    return out


def invert_lens(
    pixels: Array,
    inner: Array,
    coefficients: Array,
    as_pixels: bool,
    steps: int,
    max_step: float,
    tolerance: float,
) -> Array:
    if coefficients.shape[0] != 5:
        return NotImplemented
    count, out = pixels.size // 2, empty((*pixels.shape[:-1], 3 - as_pixels), "float64", pixels)
    options = as_pixels, steps, max_step, tolerance
    launch_each("camera.lens.invert_pixels", count, pixels, count, inner, coefficients, *options, out)
    return out
