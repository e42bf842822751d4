"""Cutting objects that touch apart, by the watershed of their distance transform."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary
from xpcv.backend.primitives import on_host
from xpcv.regions._distance import distance_to_false
from xpcv.regions._label import connected_components
from xpcv.regions._watershed import flood_planes

_MIN_DIP = 1.25  # the pixel grid alone makes the depth along a bar vary by 1


@public
def split_touching(mask: ArrayLike, *, neck: float = 0.9) -> Array:
    """Label a mask, with objects that touch cut apart where they join.

    An object that is merely long stays whole. Fill holes first: they narrow an object too.

    Parameters
    ----------
    mask : array, shape (..., H, W)
        True where it is neither zero nor NaN.
    neck : float
        A join is cut if it is at most this fraction of the smaller part's width, and over two pixels
        narrower.

    Returns
    -------
    labels : int32 array, shape (..., H, W)
        Numbered as by `label`.

    Examples
    --------
    >>> import numpy
    >>> y, x = numpy.mgrid[:20, :32]
    >>> int(split_touching((numpy.hypot(x - 9, y - 9) < 8) | (numpy.hypot(x - 22, y - 9) < 8)).max())
    2
    """
    planes, layout = as_binary(mask, "mask")
    xp, neck = namespace(planes), number(neck, "neck", least=0, most=1)
    depth = xp.minimum(distance_to_false(planes), 2.0**31)
    peaks = on_host("regions.watershed.prominent_peaks", depth, neck, _MIN_DIP)
    # Flooding through sides alone leaves straighter cuts; corners then reach what that could not.
    parts = flood_planes(-depth, connected_components(peaks, 4), planes, 4)
    if xp.any(planes & (parts == 0)):
        parts = flood_planes(xp.zeros_like(planes), parts, planes, 8)
    return layout.unbatch(connected_components(parts, 8))
