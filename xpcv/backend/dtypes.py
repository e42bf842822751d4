"""The rules for result types: images keep their dtype, measurements are floats."""

import functools
import math

from xpcv._typing import Array, DType
from xpcv.backend.arrays import dtype_name, is_cupy, namespace
from xpcv.backend.dispatch import op

# What the kernels for filters and warps take and give.
PIXEL_TYPES = ("uint8", "float32", "uint16", "float64")
_WIDE = frozenset({"float64", "int32", "int64", "uint32", "uint64"})
_WORTH_A_KERNEL = 2**17


@functools.lru_cache(maxsize=None, typed=True)
def is_float(dtype: DType) -> bool:
    return dtype_name(dtype).startswith("float")


def resolve_dtype(dtype: DType, reference: Array) -> DType:
    """A name, or a dtype of any library, as a dtype of `reference`'s library."""
    name = dtype_name(dtype)
    if not name.startswith(("bool", "int", "uint", "float")) or name == "float128":
        raise TypeError(f"dtype must be a real number type such as 'float32', got {name}")
    return getattr(namespace(reference), name)


def measurement_dtype(x: Array) -> DType:
    """float64 for float64, and float32 for everything else."""
    xp = namespace(x)
    return xp.float64 if x.dtype == xp.float64 else xp.float32


def working_dtype(x: Array) -> DType:
    """The narrowest float type that holds the values of `x`."""
    xp = namespace(x)
    return xp.float64 if dtype_name(x.dtype) in _WIDE else xp.float32


@functools.lru_cache(maxsize=None, typed=True)
def integer_limits(dtype: DType) -> tuple[int, int]:
    name = dtype_name(dtype)
    if name == "bool":
        return 0, 1
    bits = int(name.rpartition("int")[2])
    return (0, 2**bits - 1) if name.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def finite(values: Array) -> Array:
    """With zero for NaN and infinity."""
    xp = namespace(values)
    return xp.where(xp.isfinite(values), values, 0.0)


def clamp(x: Array, low: float | Array, high: float | Array) -> Array:
    """`xp.clip` without its four host syncs on CuPy. NaN stays NaN."""
    xp = namespace(x)
    return xp.minimum(xp.maximum(x, low), high)


def cast(x: Array, dtype: DType) -> Array:
    """Convert, rounding and clamping on the way to an integer type. NaN becomes 0 there."""
    if x.dtype == dtype:
        return x
    if is_float(dtype):
        return namespace(x).astype(x, dtype)
    return (round_into if is_cupy(x) or math.prod(x.shape) >= _WORTH_A_KERNEL else round_into.body)(x, dtype)


@op("dtypes")
def round_into(x: Array, dtype: DType) -> Array:
    """The nearest values of an integer type, with halves to even and NaN as 0."""
    xp = namespace(x)
    low, high = integer_limits(dtype)
    x = xp.astype(x, xp.float64 if high > 2**24 else working_dtype(x), copy=False)
    top = float(high) if high < 2**53 else math.nextafter(float(high), 0)
    return xp.astype(xp.round(clamp(xp.where(xp.isnan(x), 0.0, x), float(low), top)), dtype)
