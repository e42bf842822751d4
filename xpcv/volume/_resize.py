"""Resizing."""

from collections.abc import Sequence

from xpcv import transform
from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.dtypes import working_dtype
from xpcv.backend.entry import public
from xpcv.volume._axes import as_shape, as_volumes, sheets, slices


@public
def resize(v: ArrayLike, shape: Sequence[int], *, order: int = 1) -> Array:
    """Resample to a new shape, with averaging along any axis that shrinks.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    shape : (depth, height, width)
        Of the result.
    order : {0, 1, 3}
        Nearest voxel, as labels need, linear, or cubic interpolation.

    Returns
    -------
    resized : array
        In the dtype of `v`.
    """
    v, layout = as_volumes(v)
    xp, (depth, height, width) = namespace(v), as_shape(shape)
    between = working_dtype(v) if order else None
    flat = transform.resize(slices(v), (height, width), order=order, dtype=between, channel_axis=-1)
    columns = sheets(xp.reshape(flat, (*v.shape[:2], height, width)))
    deep = transform.resize(
        columns, (depth, height * width), order=order, dtype=layout.dtype, channel_axis=-1
    )
    return layout.unbatch(xp.reshape(deep, (-1, depth, height, width)))
