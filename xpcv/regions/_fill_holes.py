"""Filling the holes in a mask."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary
from xpcv.backend.primitives import gather, scatter
from xpcv.regions._label import batch_labels, connected_components
from xpcv.regions._remove_small import large_regions


@op("fill_holes")
def without_holes(planes: Array) -> Array:
    """Bool planes, and the 4-connected parts of their background that do not touch the border."""
    xp = namespace(planes)
    slots, size = batch_labels(connected_components(~planes, 4))
    border_pixels = xp.concat([slots[:, 0, :], slots[:, -1, :], slots[:, :, 0], slots[:, :, -1]], axis=None)
    enclosed = scatter(xp.ones(size, dtype=xp.bool, device=device(planes)), border_pixels, False, "set")
    return planes | gather(enclosed, slots)


@public
def fill_holes(mask: ArrayLike, *, max_area: float | None = None) -> Array:
    """Fill every part of the background from which no 4-connected path reaches the border.

    Parameters
    ----------
    mask : array, shape (..., H, W)
        True where it is neither zero nor NaN.
    max_area : float, optional
        Holes of more pixels than this stay open.

    Returns
    -------
    filled : bool array, shape (..., H, W)
        The mask with its holes.

    Examples
    --------
    >>> import numpy
    >>> fill_holes(numpy.array([[1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 1, 0]]))[1].tolist()
    [True, True, True, False]
    """
    planes, layout = as_binary(mask, "mask")
    if max_area is None:
        return layout.unbatch(without_holes(planes))
    too_large = int(number(max_area, "max_area", least=0, most=2**31)) + 1
    return layout.unbatch(without_holes(planes) & ~large_regions(~planes, too_large, 4))
