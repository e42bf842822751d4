"""How the filters are tiled: each needs a halo of its window's radius."""

import dask.array as da
import numpy as np

from xpcv._typing import Pair, Tree
from xpcv.backend.arrays import as_array
from xpcv.backend.checks import pair
from xpcv.backend.dtypes import cast
from xpcv.backend.tiling.calls import Call
from xpcv.backend.tiling.local import channel_means, local, padded
from xpcv.filters._similar import REACH, bilateral_radius
from xpcv.filters._taps import gaussian_radius


def gaussian_halo(sigma: Pair[float], extra: int = 0) -> tuple[int, int]:
    down, across = (gaussian_radius(each) + extra for each in pair(sigma, "sigma"))
    return down, across


def window_halo(size: Pair[int]) -> tuple[int, int]:
    down, across = (int(side) // 2 for side in pair(size, "size"))
    return down, across


def pad(call: Call) -> Tree:
    call.probe(size=(1, 1))
    image, options = call.image, call.options
    widths = [pair(side, "width") for side in pair(options["width"], "width")]
    if options["border"] not in ("constant", "mean"):
        return padded(image, widths, options["border"])
    fill = (
        channel_means(call) if options["border"] == "mean" else da.asarray(np.asarray(options["fill"], float))
    )
    fill = fill.map_blocks(
        lambda value: cast(np.asanyarray(value, like=image._meta), image.dtype), dtype=image.dtype
    )
    for axis, sides in enumerate(widths):
        first, last = (
            [da.broadcast_to(fill, (*image.shape[:axis], side, *image.shape[axis + 1 :]))] if side else []
            for side in sides
        )
        image = da.concatenate([*first, image, *last], axis=axis)
    return image


gaussian = sharpen = local(lambda options: gaussian_halo(options["sigma"]))
gradient = laplacian_of_gaussian = local(lambda options: gaussian_halo(options["sigma"], 1))
difference_of_gaussians = local(lambda options: gaussian_halo(options["wide"]))
box = median = local(lambda options: window_halo(options["size"]))
convolve = correlate = local(lambda options: window_halo(as_array(options["kernel"], "kernel").shape))
derivative = sobel = laplacian = local(lambda options: 1)


def _if_given(options: dict[str, Tree], name: str, halo: int) -> int:
    if options[name] is None:
        raise ValueError(f"{name} must be given for a Dask array, or each tile would estimate its own")
    return halo


bilateral = local(lambda options: _if_given(options, "tolerance", bilateral_radius(options["sigma"])))
denoise = local(lambda options: _if_given(options, "noise", REACH))
