"""Launchers for the Gaussian scale space."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each


def double_planes(planes: Array, taps: tuple[float, ...]) -> Array:
    count, height, width = planes.shape
    out, tiles = (
        empty((count, 2 * height, 2 * width), "float32", planes),
        count * blocks(height, 8) * blocks(width, 32),
    )
    launch(
        "features.scale_space.double_pixels", tiles, (32, 8), planes, out, height, width, taps, SIZE=len(taps)
    )
    return out


def decimate_planes(planes: Array) -> Array:
    count, height, width = planes.shape
    out = empty((count, (height + 1) // 2, (width + 1) // 2), "float32", planes)
    total = math.prod(out.shape)
    launch_each("features.scale_space.decimate_pixels", total, planes, out, total, height, width)
    return out


def scaled_laplacians(layer: Array, coarser: list[Array], variances: tuple[float, ...]) -> Array:
    out, total = empty((5, *layer.shape), "float32", layer), math.prod(layer.shape)
    launch_each(
        "features.scale_space.laplacian_pixels",
        total,
        layer,
        *coarser,
        variances,
        out,
        total,
        *layer.shape[1:],
    )
    return out
