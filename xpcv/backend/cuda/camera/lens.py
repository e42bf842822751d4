"""Launchers for the lens models."""

from xpcv._typing import Array, DType
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each
from xpcv.backend.models import FOLD_ANGLES


def _lens(coefficients: Array) -> tuple[Array, int, Array]:
    """The coefficients, their number, and the fold, which is not read for five."""
    if (terms := coefficients.shape[0]) == 5:
        return coefficients, terms, coefficients
    folds = empty((FOLD_ANGLES - 1,), "float64", coefficients)
    launch_each("camera.lens.find_folds", folds.size, coefficients, terms, folds.size, folds)
    return coefficients, terms, namespace(folds).min(folds, keepdims=True)


def distorted_grid(
    backward: Array, coefficients: Array, inner: Array, shape: tuple[int, int], dtype: DType
) -> Array:
    out, tiles = empty((*shape, 2), dtype, backward), blocks(shape[0], 8) * blocks(shape[1], 32)
    launch("camera.lens.distort_pixels", tiles, (32, 8), backward, *_lens(coefficients), inner, out, *shape)
    return out


def project_points(points: Array, rotation: Array, shift: Array, inner: Array, coefficients: Array) -> Array:
    count, out = points.size // 3, empty((*points.shape[:-1], 2), "float64", points)
    launch_each(
        "camera.lens.project_rows", count, points, count, rotation, shift, inner, *_lens(coefficients), out
    )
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
    count, out = pixels.size // 2, empty((*pixels.shape[:-1], 3 - as_pixels), "float64", pixels)
    options = as_pixels, steps, max_step, tolerance
    launch_each("camera.lens.invert_pixels", count, pixels, count, inner, *_lens(coefficients), *options, out)
    return out
