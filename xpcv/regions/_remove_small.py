"""Removing the small regions of a mask."""

import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import choice, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary
from xpcv.backend.primitives import gather, sum_by_index
from xpcv.regions._label import batch_labels, connected_components


@op("remove_small")
def large_regions(planes: Array, min_area: int, connectivity: int) -> Array:
    """The regions of bool planes that have at least `min_area` pixels."""
    slots, size = batch_labels(connected_components(planes, connectivity))
    return planes & gather(sum_by_index(namespace(planes).reshape(slots, (-1,)), size) >= min_area, slots)


@public
def remove_small(mask: ArrayLike, area: float, *, connectivity: int = 8) -> Array:
    """Remove the small regions of a mask.

    Parameters
    ----------
    mask : array, shape (..., H, W)
        True where it is neither zero nor NaN.
    area : float
        The fewest pixels of a region that stays.
    connectivity : {4, 8}
        With 4, pixels that touch only at a corner are not neighbours.

    Returns
    -------
    cleaned : bool array, shape (..., H, W)
        The regions that are large enough.

    Examples
    --------
    >>> import numpy
    >>> remove_small(numpy.array([[1, 0, 1, 1]]), 2).tolist()
    [[False, False, True, True]]
    """
    planes, layout = as_binary(mask, "mask")
    min_area = math.ceil(number(area, "area", least=0, most=2**31))
    return layout.unbatch(large_regions(planes, min_area, choice(connectivity, "connectivity", (4, 8))))
