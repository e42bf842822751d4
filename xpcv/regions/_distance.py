"""The exact Euclidean distance transform."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary


@op("distance")
def distance_to_false(planes: Array) -> Array:
    """float32 distances from each pixel of bool planes to the nearest false one, or infinity."""
    xp, (_, height, width) = namespace(planes), planes.shape
    down = xp.where(planes, xp.inf, xp.zeros_like(planes, dtype=xp.float64))
    for step in (2**level for level in range((height - 1).bit_length())):
        down[:, step:, :] = xp.minimum(down[:, step:, :], down[:, :-step, :] + step)
        down[:, :-step, :] = xp.minimum(down[:, :-step, :], down[:, step:, :] + step)
    down, best = down * down, down * down
    for step in range(1, width):
        if step % 8 == 1 and xp.max(best) <= step * step:
            break
        best[:, :, step:] = xp.minimum(best[:, :, step:], down[:, :, :-step] + step * step)
        best[:, :, :-step] = xp.minimum(best[:, :, :-step], down[:, :, step:] + step * step)
    return xp.sqrt(xp.astype(best, xp.float32))


@public
def distance(mask: Any) -> Array:
    """Each pixel's exact distance to the nearest false pixel, as float32; infinity if there is none.

    >>> import numpy
    >>> distance(numpy.array([[0, 1, 1, 1, 0, 1]])).tolist()
    [[0.0, 1.0, 2.0, 1.0, 0.0, 1.0]]
    """
    planes, layout = as_binary(mask, "mask")
    return layout.unbatch(distance_to_false(planes))
