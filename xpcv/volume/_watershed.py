"""The watershed. Flooding is sequential, and runs on the host."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.dtypes import is_float
from xpcv.backend.entry import public
from xpcv.regions._watershed import flood_planes
from xpcv.volume._axes import as_masks, as_volumes
from xpcv.volume._label import label_volumes


@public
def watershed(height: ArrayLike, markers: ArrayLike, *, mask: ArrayLike | None = None) -> Array:
    """Flood a relief from markers, through the voxels' faces.

    Parameters
    ----------
    height : array, shape (..., D, H, W)
        The water rises from the lowest. NaN stays dry.
    markers : array of that shape
        Integer labels, with 0 for none, or a bool mask whose regions are the markers.
    mask : array of that shape, optional
        True where the water may go.

    Returns
    -------
    labels : int32 array
        The marker that reached each voxel, or 0.
    """
    (heights, layout), seeds = as_volumes(height, "height"), as_volumes(markers, "markers")[0]
    xp = namespace(heights, seeds)
    inside = xp.ones_like(heights, dtype=xp.bool) if mask is None else as_masks(mask)[0]
    if not heights.shape == seeds.shape == inside.shape:
        raise ValueError(
            f"markers and mask must have the shape of height, {(*layout.batch, *heights.shape[1:])}"
        )
    labels = label_volumes(seeds, 26) if seeds.dtype == xp.bool else xp.astype(seeds, xp.int32, copy=False)
    if seeds.dtype not in (xp.bool, xp.int32) and xp.any(xp.astype(labels, seeds.dtype) != seeds):
        raise ValueError("markers must be whole numbers that fit in int32")
    inside = inside & ~xp.isnan(heights) if is_float(heights.dtype) else inside
    return layout.unbatch(flood_planes(heights, labels, inside, 6))
