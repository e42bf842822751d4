"""The launcher for the map that undistorts an image."""

from typing import Any

from xpcv._typing import Array, DType
from xpcv.backend.cuda.common.launcher import blocks, empty, launch


def distorted_grid(backward: Array, coefficients: Array, inner: Array, shape: Any, dtype: DType) -> Array:
    out, tiles = empty((*shape, 2), dtype, backward), blocks(shape[0], 8) * blocks(shape[1], 32)
    launch("camera.lens.distort_pixels", tiles, (32, 8), backward, coefficients, inner, out, *shape)
    return out
