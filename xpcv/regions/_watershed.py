"""The watershed. Flooding is sequential, and runs on the host."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import choice
from xpcv.backend.dtypes import integer_limits, is_float
from xpcv.backend.entry import public
from xpcv.backend.images import as_mask, as_planes
from xpcv.backend.primitives import on_host
from xpcv.regions._label import as_labels, connected_components


def flood_planes(heights: Array, markers: Array, mask: Array, connectivity: int) -> Array:
    return on_host("regions.watershed.flood", heights, markers, mask, connectivity)


@public
def watershed(
    height: ArrayLike, markers: ArrayLike, *, mask: ArrayLike | None = None, connectivity: int = 4
) -> Array:
    """Flood a height map from its markers, lowest pixels first (Meyer 1994).

    Parameters
    ----------
    height : array, shape (..., H, W)
        The height map, such as a gradient's magnitude.
    markers : integer or bool array, shape (..., H, W)
        Labels, with 0 for none, or a mask whose regions become the labels: one of bools, or of 0 and
        the white of uint8 or uint16.
    connectivity : {4, 8}
        With 4, pixels that touch only at a corner are not neighbours.

    Returns
    -------
    labels : int32 array, shape (..., H, W)
        Pixels that are outside `mask`, NaN, or cut off from every marker get 0.

    Examples
    --------
    >>> import numpy
    >>> watershed(numpy.array([[0, 1, 2, 9, 3, 0]]), numpy.array([[1, 0, 0, 0, 0, 2]])).tolist()
    [[1, 1, 1, 1, 2, 2]]
    """
    heights, layout = as_planes(height, "height")
    seeds, seed_layout = as_labels(markers, "markers")
    xp = namespace(heights, seeds)
    choice(connectivity, "connectivity", (4, 8))
    shape, given = (*layout.batch, *heights.shape[1:]), (*seed_layout.batch, *seeds.shape[1:])
    if given != shape:
        raise ValueError(f"markers must have the shape of height, {shape}; got {given}")
    labels = xp.astype(seeds, xp.int32, copy=False)
    wide = seeds.dtype in (xp.uint32, xp.int64, xp.uint64)
    if wide and xp.any(xp.astype(labels, xp.float64) != xp.astype(seeds, xp.float64)):
        raise ValueError("markers must fit in int32")
    if seeds.dtype in (xp.uint8, xp.uint16):
        is_mask = xp.all((seeds == 0) | (seeds == integer_limits(seeds.dtype)[1]), axis=(1, 2), keepdims=True)
        labels = xp.where(is_mask, connected_components(labels, 8), labels)
    inside = ~xp.isnan(heights) if is_float(heights.dtype) else xp.ones_like(heights, dtype=xp.bool)
    if mask is not None:
        inside &= as_mask(mask, heights, layout)
    return layout.unbatch(flood_planes(heights, labels, inside, connectivity))
