"""Optical flow in the Middlebury benchmark's .flo format."""

import os
import struct

import numpy as np

from xpcv._typing import Array, ArrayLike, BackendName, PathLike
from xpcv.backend.arrays import as_array, asarray, to_numpy
from xpcv.backend.checks import within_limit
from xpcv.backend.storage import atomic_path

_HEADER = struct.Struct("<4sii")
_TAG = b"PIEH"
_UNKNOWN = 1e10  # the format takes anything beyond a tenth of this as unknown


def read_flow(path: PathLike, *, backend: BackendName = "numpy") -> Array:
    """Read optical flow from a .flo file.

    Parameters
    ----------
    path : str or path
        The file.
    backend : {"numpy", "cupy"}
        The array library of the result.

    Returns
    -------
    flow : float32 array, shape (H, W, 2)
        Unknown flow is NaN.
    """
    with open(path, "rb") as file:
        tag, width, height = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
        if tag != _TAG:
            raise ValueError(f"cannot read {path}: it is not a .flo file")
        if min(width, height) < 1 or os.fstat(file.fileno()).st_size != _HEADER.size + 8 * width * height:
            raise ValueError(f"cannot read {path}: its length does not fit its size, {width}×{height}")
        within_limit("XPCV_MAX_PIXELS", width * height, f"the pixel count of {path}")
        flow = np.fromfile(file, "<f4").astype(np.float32, copy=False).reshape(height, width, 2)
    with np.errstate(invalid="ignore"):
        known = np.abs(flow) <= _UNKNOWN / 10
    flow[~(known[..., 0] & known[..., 1])] = np.nan
    return asarray(flow, backend)


def write_flow(path: PathLike, flow: ArrayLike) -> None:
    """Write optical flow as a .flo file.

    Parameters
    ----------
    path : str or path
        The file.
    flow : array, shape (H, W, 2)
        NaN becomes the format's mark for unknown flow.
    """
    flow = to_numpy(as_array(flow, "flow"))
    if flow.ndim != 3 or flow.shape[2] != 2 or flow.size == 0:
        raise ValueError(f"cannot write {path}: flow must have shape (H, W, 2), got {flow.shape}")
    if not os.fspath(path).lower().endswith(".flo"):
        raise ValueError(f"cannot write {path}: the suffix must be .flo; draw.flow makes an image of flow")
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(flow, "<f4")
    if not (known := np.isfinite(values)).all():
        values = np.where(known, values, _UNKNOWN).astype("<f4", copy=False)
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.write(_HEADER.pack(_TAG, flow.shape[1], flow.shape[0]))
        file.write(values.data)
