"""The error of optical flow."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, namespace
from xpcv.backend.entry import public


@public
def endpoint_error(flow: ArrayLike, truth: ArrayLike) -> Array:
    """Measure the mean distance between estimated and true flow vectors (Baker et al. 2011).

    Parameters
    ----------
    flow, truth : array, shape (..., H, W, 2)
        Pixels whose truth is unknown, as NaN or beyond 10⁹, are left out. NaN in `flow` elsewhere gives NaN.

    Returns
    -------
    error : float64 array, shape (...)
        In pixels, for each image.

    Examples
    --------
    >>> float(endpoint_error([[(3, 4), (9, 9)]], [[(0, 0), (float("nan"), 0)]]))
    5.0
    """
    flow, truth = as_array(flow, "flow"), as_array(truth, "truth")
    xp = namespace(flow, truth)
    if flow.ndim < 3 or flow.shape[-1] != 2 or flow.shape != truth.shape:
        raise ValueError(
            f"flow and truth must have one shape, (..., H, W, 2); got {flow.shape} and {truth.shape}"
        )
    flow, truth = xp.astype(flow, xp.float64), xp.astype(truth, xp.float64)
    known, distance = xp.all(xp.abs(truth) < 1e9, axis=-1), xp.hypot(*xp.unstack(flow - truth, axis=-1))
    total, count = (
        xp.sum(each, axis=(-2, -1)) for each in (xp.where(known, distance, 0.0), xp.astype(known, xp.float64))
    )
    return xp.asarray(total / count)
