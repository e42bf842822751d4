"""Thinning a mask to lines."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary
from xpcv.backend.primitives import on_host


@public
def skeleton(mask: ArrayLike) -> Array:
    """Thin a mask to lines one pixel wide that keep its parts and holes (Guo and Hall 1989).

    Parameters
    ----------
    mask : array, shape (..., H, W)
        True where it is neither zero nor NaN.

    Returns
    -------
    lines : bool array, shape (..., H, W)
        8-connected.
    """
    planes, layout = as_binary(mask, "mask")
    return layout.unbatch(on_host("regions.skeleton.thin", planes))
