"""The blank rim that a shift, a rotation or a mosaic leaves around a field of view."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace, to_numpy
from xpcv.backend.primitives import gather, scatter, sum_by_index
from xpcv.color._ranges import finite_extremes
from xpcv.regions._label import connected_components
from xpcv.regions._morphology import dilate


def _border(plane: Array) -> Array:
    return namespace(plane).concat([plane[0, :], plane[-1, :], plane[:, 0], plane[:, -1]])


def _rim_of(level: Array) -> Array | None:
    """The parts of a mask that reach the border, if what they leave is a field of view and no set of objects.

    A field is one piece, of over half the image, that itself reaches the border or is a rectangle.
    """
    xp, parts = namespace(level), connected_components(level[None, ...], 4)[0, ...]
    reaches = scatter(xp.zeros_like(xp.reshape(level, (-1,))), _border(parts), True, "set")
    rim = gather(reaches, parts) & level
    pieces = xp.reshape(connected_components(~rim[None, ...], 4), (-1,))
    sizes = sum_by_index(pieces, int(xp.max(pieces)) + 2)[1:]
    field = xp.reshape(pieces == xp.argmax(sizes) + 1, level.shape)
    area, box = int(xp.max(sizes)), [int(xp.count_nonzero(xp.any(field, axis=axis))) for axis in (0, 1)]
    is_field = 2 * area > pieces.shape[0] and (area == box[0] * box[1] or xp.any(_border(field)))
    return dilate(rim, 1) if is_field else None  # a warp may have blended the next pixel


def without_padding(plane: Array) -> Array | None:
    """An (H, W) float plane with NaN in a rim of exactly its least or greatest value; None if it has none."""
    xp = namespace(plane)
    border, *extremes = to_numpy((_border(plane), *finite_extremes(plane)))
    for value in map(float, extremes):
        rim = _rim_of(plane == value) if 2 * (border == value).sum() >= min(plane.shape) > 2 else None
        if rim is not None:
            least, greatest = finite_extremes(field := xp.where(rim, xp.nan, plane))
            return field if least < greatest else None  # a flat field is one drawn shape
    return None
