"""The launcher that moves corners to where their edges meet."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import Argument, empty, launch_each


def locate_junctions(
    planes: Array,
    unit: Array,
    response: Array,
    pixels: Array,
    sigma: float,
    radius: int,
    limits: tuple[float, float],
) -> Array:
    images, count = pixels.shape
    xy = empty((images, count, 2), "float64", planes)
    arguments: tuple[Argument, ...] = (
        planes,
        unit,
        response,
        *planes.shape[1:],
        pixels,
        count,
        images * count,
        sigma,
        radius,
        *limits,
    )
    launch_each("features.corners.find_tips", 32 * images * count, *arguments, xy)
    return xy
