"""The exact Euclidean distance transform."""

from xpcv._typing import Array, ArrayLike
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
def distance(mask: ArrayLike) -> Array:
    """Compute the exact Euclidean distance transform.

    Parameters
    ----------
    mask : array, shape (..., H, W)
        True where it is neither zero nor NaN.

    Returns
    -------
    distance : float32 array, shape (..., H, W)
        To the nearest false pixel, or infinity if there is none.

    Examples
    --------
    >>> import numpy
    >>> distance(numpy.array([[0, 1, 1, 1, 0, 1]])).tolist()
    [[0.0, 1.0, 2.0, 1.0, 0.0, 1.0]]
    """
    planes, layout = as_binary(mask, "mask")
    return layout.unbatch(distance_to_false(planes))
