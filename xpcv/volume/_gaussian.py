"""The Gaussian blur."""

from xpcv._typing import Array, ArrayLike, DType
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import number
from xpcv.backend.dtypes import resolve_dtype, working_dtype
from xpcv.backend.entry import public
from xpcv.filters._separable import filter_stack
from xpcv.filters._taps import IDENTITY, gaussian_taps
from xpcv.volume._axes import Spacing, Triple, as_spacing, as_volumes, sheets, slices


def blur(v: Array, sigma: float, spacing: Triple, dtype: DType) -> Array:
    xp, (along_z, along_y, along_x) = namespace(v), (gaussian_taps(sigma / step) for step in spacing)
    flat = filter_stack(slices(v), along_y, along_x, xp.float64 if dtype == xp.float64 else working_dtype(v))
    return xp.reshape(filter_stack(sheets(xp.reshape(flat, v.shape)), along_z, IDENTITY, dtype), v.shape)


@public
def gaussian(v: ArrayLike, sigma: float, *, spacing: Spacing = None, dtype: DType | None = None) -> Array:
    """Blur by a Gaussian that is round in space, whatever the voxels' shape. Borders mirror.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    sigma : float
        The standard deviation.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    blurred : array
        In the dtype of `v`, unless `dtype` is given.
    """
    v, layout = as_volumes(v)
    dtype = layout.dtype if dtype is None else resolve_dtype(dtype, v)
    return layout.unbatch(blur(v, number(sigma, "sigma", least=0), as_spacing(spacing), dtype))
