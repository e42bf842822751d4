"""The exact Euclidean distance transform."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.regions._distance import distance_to_false
from xpcv.volume._axes import Spacing, Triple, as_masks, as_spacing, sheets, slices


@op("distance")
def extend_distances(distances: Array, scale: float, step: float) -> Array:
    """From (B, N, M) float32 distances across axis 1, in units of `scale`, those that also go along it."""
    xp = namespace(distances)
    squares = (scale * distances) ** 2
    best = xp.asarray(squares, copy=True)
    for apart in range(1, distances.shape[1]):
        cost = (apart * step) ** 2
        if apart % 8 == 1 and xp.max(best) <= cost:
            break
        best[:, apart:, :] = xp.minimum(best[:, apart:, :], squares[:, :-apart, :] + cost)
        best[:, :-apart, :] = xp.minimum(best[:, :-apart, :], squares[:, apart:, :] + cost)
    return xp.sqrt(best)


def distance_inside(masks: Array, spacing: Triple) -> Array:
    xp, (dz, dy, dx), planes = namespace(masks), spacing, slices(masks)[..., 0]
    if dy == dx:
        flat = distance_to_false(planes)
    else:
        along_x = distance_to_false(xp.reshape(planes, (-1, 1, planes.shape[2])))
        flat = extend_distances(xp.reshape(along_x, planes.shape), 1.0, dy / dx)
    return xp.reshape(extend_distances(sheets(xp.reshape(flat, masks.shape))[..., 0], dx, dz), masks.shape)


@public
def distance(mask: ArrayLike, *, spacing: Spacing = None) -> Array:
    """The exact distance from each voxel of a mask to the nearest voxel outside it.

    Parameters
    ----------
    mask : array, shape (..., D, H, W)
        True, or not zero, inside.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    distances : float32 array
        0 outside the mask, and infinite if the mask is everything.
    """
    masks, layout = as_masks(mask)
    return layout.unbatch(distance_inside(masks, as_spacing(spacing)))
