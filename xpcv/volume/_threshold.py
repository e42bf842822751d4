"""One threshold for a whole volume."""

from xpcv import regions
from xpcv._typing import Array, ArrayLike, Tree
from xpcv.backend.arrays import namespace
from xpcv.backend.entry import public
from xpcv.volume._axes import as_volumes, tall


@public
def threshold(v: ArrayLike, *, method: str = "otsu") -> Array:
    """Separate the bright parts of a volume from the dark.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    method : str
        Any method of `regions.threshold` that finds one level, so not "sauvola".

    Returns
    -------
    bright : bool array
        False where `v` is NaN.
    """
    v, layout = as_volumes(v)
    if method == "sauvola":
        raise ValueError("method must find one level for the volume; regions.threshold does each slice")
    chosen: Tree = method
    bright = regions.threshold(tall(v), method=chosen, channel_axis=None)
    return layout.unbatch(namespace(v).reshape(bright, v.shape))
