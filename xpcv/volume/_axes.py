"""The axes of a volume. Algorithms see (B, D, H, W), and hand it to the 2-D ops in one of two ways."""

from collections.abc import Sequence
from typing import TypeAlias

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, dtype_name, namespace
from xpcv.backend.checks import integer, number, within_limit
from xpcv.backend.images import Layout

Spacing: TypeAlias = Sequence[float] | None
Triple: TypeAlias = tuple[float, float, float]


def as_volumes(given: ArrayLike, name: str = "v") -> tuple[Array, Layout]:
    """A caller's volume as (B, D, H, W), and the layout whose `unbatch` undoes that."""
    v = as_array(given, name)
    if v.ndim < 3 or 0 in v.shape:
        raise ValueError(f"{name} must have shape (..., D, H, W) and not be empty, got {v.shape}")
    if v.shape[-3] * v.shape[-2] * v.shape[-1] >= 2**31:
        raise ValueError(f"{name} must have fewer than 2**31 voxels, got {v.shape}; chunk it with Dask")
    xp, layout = namespace(v), Layout(v.shape[:-3], None, v.dtype)
    v = xp.astype(v, xp.float32) if dtype_name(v.dtype) == "float16" else v
    return xp.reshape(v, (-1, *v.shape[-3:])), layout


def as_masks(given: ArrayLike, name: str = "mask") -> tuple[Array, Layout]:
    """True where it is neither zero nor NaN."""
    v, layout = as_volumes(given, name)
    return v if v.dtype == namespace(v).bool else (v > 0) | (v < 0), layout


def as_spacing(spacing: Spacing) -> Triple:
    if spacing is None:
        return 1.0, 1.0, 1.0
    if not hasattr(spacing, "__len__") or len(spacing) != 3:
        raise ValueError(f"spacing must be (dz, dy, dx), got {spacing!r}")
    dz, dy, dx = (number(step, "spacing", least=1e-15, most=1e15) for step in spacing)
    return dz, dy, dx


def as_shape(shape: Sequence[int]) -> tuple[int, int, int]:
    if not hasattr(shape, "__len__") or len(shape) != 3:
        raise ValueError(f"shape must be (depth, height, width), got {shape!r}")
    depth, height, width = (integer(side, "shape", least=1) for side in shape)
    within_limit("XPCV_MAX_PIXELS", depth * height * width, "the voxel count of shape")
    return depth, height, width


def slices(v: Array) -> Array:
    """A (B × D, H, W, 1) stack, for steps along y and x."""
    return namespace(v).reshape(v, (-1, *v.shape[2:], 1))


def sheets(v: Array) -> Array:
    """A (B, D, H × W, 1) stack, whose columns run along z."""
    return namespace(v).reshape(v, (*v.shape[:2], -1, 1))


def tall(v: Array) -> Array:
    """(B, D × H, W) planes, for steps that look at no neighbour."""
    return namespace(v).reshape(v, (v.shape[0], -1, v.shape[3]))
