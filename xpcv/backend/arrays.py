"""Which library and device an array belongs to, and how to move it."""

import contextlib
import contextvars
import dataclasses
import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeGuard, cast, overload

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, ArrayLike, BackendName, Device, DType, Namespace, T, Tree
from xpcv.backend.numpy_namespace import host_namespace as host_namespace

_DTYPE_NAMES = (
    "uint8", "float32", "float64", "bool", "uint16", "int32", "int64", "int8", "int16", "uint32", "uint64",
)  # fmt: skip


_MAX_STAGED = 2**22  # bytes; pinned memory is scarce, and a long copy outweighs its wait
_ORDINARY_DTYPES = frozenset(map(np.dtype, _DTYPE_NAMES))
SCALARS = frozenset({int, float, str, bool, type, type(None)})
ORDINARY = SCALARS | {np.ndarray}


def _find_library(kind: type) -> str:
    """The name of the array library that a type belongs to, or "" if it is no array."""
    for library, name in (
        ("numpy", "ndarray"),
        ("cupy", "ndarray"),
        ("torch", "Tensor"),
        ("dask.array", "Array"),
    ):
        if issubclass(kind, getattr(sys.modules.get(library), name, ())):
            return library
    return "standard" if hasattr(kind, "__array_namespace__") and not issubclass(kind, np.generic) else ""


_LIBRARIES: dict[type, str] = {}  # not functools.cache, about which torch.compile warns


def _library(kind: type) -> str:
    return _LIBRARIES[kind] if kind in _LIBRARIES else _LIBRARIES.setdefault(kind, _find_library(kind))


def is_array(x: object) -> TypeGuard[Array]:
    return bool(_library(type(x)))


def is_host(x: object) -> bool:
    """Whether `x` can be read without waiting for a device."""
    return type(x) is np.ndarray or _library(type(x)) in ("numpy", "")


def is_cupy(x: object) -> bool:
    return _library(type(x)) == "cupy"


def is_dask(x: object) -> bool:
    return _library(type(x)) == "dask.array"


def is_torch(x: object) -> bool:
    return _library(type(x)) == "torch"


def device(x: Array) -> Device:
    if type(x) is np.ndarray:
        return "cpu"
    return x.device if is_cupy(x) else array_api_compat.device(x)


_NAMESPACES: dict[type, Namespace] = dict.fromkeys((np.ndarray, *np.sctypeDict.values()), host_namespace)

# While autograd records a call, tensors are not viewed as arrays, and this is their namespace.
DIFFERENTIABLE: contextvars.ContextVar[Namespace | None] = contextvars.ContextVar("autograd", default=None)


@contextlib.contextmanager
def differentiating(xp: Namespace | None) -> Iterator[None]:
    token = DIFFERENTIABLE.set(xp)
    try:
        yield
    finally:
        DIFFERENTIABLE.reset(token)


def namespace(first: Array, *others: Array | None) -> Namespace:
    """The array-API namespace of arrays that must share a library and a device. None is ignored."""
    if (xp := _NAMESPACES.get(type(first))) is None:
        if is_torch(first):
            xp = DIFFERENTIABLE.get() or array_api_compat.array_namespace(first)
        else:
            xp = _NAMESPACES[type(first)] = array_api_compat.array_namespace(first)
    for other in others:
        if other is None or type(other) is type(first) is np.ndarray:
            continue
        if namespace(other) is not xp or device(other) != device(first):
            raise ValueError(
                f"the arrays are on different devices ({_place(first)} and {_place(other)}); "
                "move one with xpcv.backend.asarray(x, backend)"
            )
    return xp


def on_device(x: Array) -> contextlib.AbstractContextManager[object]:
    """CuPy allocates and launches on the current device, whichever one its operands are on."""
    return x.device if is_cupy(x) else contextlib.nullcontext()


def _place(x: Array) -> str:
    return f"{type(x).__module__.partition('.')[0]} on {device(x)}"


def as_array(given: object, name: str) -> Array:
    """A caller's data as a real-valued array in native byte order, left on its device."""
    x: Any = given  # its kind is known only at run time
    if type(x) is np.ndarray and x.dtype in _ORDINARY_DTYPES:
        return x
    if type(x) is float or (type(x) is int and abs(x) < 2**63):
        return np.asarray(x)
    if is_dask(x):
        raise TypeError(
            f"{name} is a Dask array, which this function cannot take in pieces; call .compute() first"
        )
    if is_torch(x) and DIFFERENTIABLE.get() is None:
        x = from_tensor(x)
    if type(x) is not np.ndarray and is_host(x):
        if isinstance(x, np.ma.MaskedArray):
            raise TypeError(f"{name} is a masked array; mark missing data with NaN or pass mask=")
        try:
            converted = np.asarray(x)
        except ValueError as error:
            raise ValueError(f"{name} must be one rectangular array, but its parts differ in size") from error
        if converted.dtype.kind not in "biuf":
            raise TypeError(f"{name} must be an array of real numbers, got {type(x).__name__}")
        x = converted
    dtype = x.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind not in "biuf" or dtype.itemsize > 8:
            raise TypeError(f"{name} must hold real numbers of at most 64 bits, got {dtype}")
        if not dtype.isnative:
            return x.astype(dtype.newbyteorder("="))
    elif namespace(x).isdtype(dtype, "complex floating"):
        raise TypeError(f"{name} must hold real numbers, got {dtype}")
    return x


def field_or_self(value: object, name: str) -> Tree:
    """For arguments that are an array, or a result that holds one, such as keypoints for their "xy"."""
    return getattr(value, name, value)


def like(values: ArrayLike | Sequence[object], reference: Array, dtype: DType | None = None) -> Array:
    """Small parameters (numbers, lists, host or device arrays) on the device of `reference`."""
    xp = namespace(reference)
    if is_host(values):
        host = np.asarray(values, order="C")
        if dtype is not None or not host.dtype.isnative:
            host = host.astype(
                host.dtype.newbyteorder("=") if dtype is None else dtype_name(dtype), copy=False
            )
        return host if xp is host_namespace else xp.asarray(host, device=device(reference))
    array = cast(Array, values)
    if namespace(array) is not xp or device(array) != device(reference):
        if is_torch(array) and DIFFERENTIABLE.get() is not None:
            return array.to(device(reference), dtype and getattr(namespace(array), dtype_name(dtype)))
        return like(to_numpy(array), reference, dtype)
    return array if dtype is None else xp.astype(array, dtype, copy=False)


@functools.lru_cache(maxsize=None, typed=True)  # dtypes of different libraries must not be compared
def dtype_name(dtype: DType) -> str:
    """The name, such as "uint8", of a dtype of any library, or of anything NumPy takes for one."""
    try:
        return np.dtype(dtype).name
    except TypeError:
        name = str(dtype).rpartition(".")[2]
        if name not in _DTYPE_NAMES:
            raise TypeError(f"dtype must be a real number type such as 'float32', got {dtype!r}") from None
        return name


def is_record(value: object) -> bool:
    """Results are frozen dataclasses. Estimators are not frozen, and hold more than their fields."""
    return hasattr(type(value), "__dataclass_params__") and bool(value.__dataclass_params__.frozen)  # type: ignore[attr-defined]


def map_arrays(function: Callable[[Array], object], value: Tree) -> Tree:
    """Apply `function` to every array in nested lists, tuples, dicts and records."""
    if type(value) in SCALARS:
        return value
    if is_array(value):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)([map_arrays(function, item) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):  # a named tuple
        return value._make(map_arrays(function, item) for item in value)
    if isinstance(value, dict):
        return {key: map_arrays(function, item) for key, item in value.items()}
    if is_record(value):
        # Bypasses __init__, whose checks have passed once and might wait for the device.
        mapped = object.__new__(type(value))
        for field in dataclasses.fields(value):
            object.__setattr__(mapped, field.name, map_arrays(function, getattr(value, field.name)))
        return mapped
    return value


def arrays_in(value: object) -> list[Array]:
    """The arrays that `map_arrays` visits."""
    found: list[Array] = []
    map_arrays(found.append, value)
    return found


def all_on_host(values: Collection[object]) -> bool:
    """Whether no array in them is on a device."""
    return ORDINARY.issuperset(map(type, values)) or all(
        all_on_host(value) if type(value) is tuple else all(map(is_host, arrays_in(value)))
        for value in values
        if type(value) not in ORDINARY
    )


def copy_to_host(x: Array) -> np.ndarray:
    if isinstance(x, np.ndarray):
        return x
    if is_dask(x):
        return copy_to_host(x.compute())
    if is_torch(x) and DIFFERENTIABLE.get() is not None:
        return cast(np.ndarray, x)  # a copy would lose the gradient, and host steps are array-API code too
    if is_torch(x):
        values = x.detach().cpu()
        return np.asarray(values.float() if str(x.dtype) == "torch.bfloat16" else values)
    return x.get() if is_cupy(x) else np.array(np.from_dlpack(x))


def _download_together(arrays: list[Array]) -> dict[int, np.ndarray]:
    """Host copies of CuPy arrays, by id, for one wait: copies into pinned memory do not block."""
    if len(arrays) < 2 or len({array.data.device_id for array in arrays}) > 1:
        return {}
    import cupy
    import cupyx

    with arrays[0].device:
        staged = {id(x): x.get(out=cupyx.empty_pinned(x.shape, x.dtype), blocking=False) for x in arrays}
        cupy.cuda.get_current_stream().synchronize()
    return {key: np.array(pinned) for key, pinned in staged.items()}


@overload
def to_numpy(x: Array) -> NDArray: ...
@overload
def to_numpy(x: T) -> T: ...
def to_numpy(x: Tree) -> Tree:
    """Copy an array, or every array in a record, list or dict, to the host.

    Parameters
    ----------
    x : array, or a container of arrays
        On any device. NumPy arrays pass through.

    Returns
    -------
    copied : like `x`
        With NumPy arrays.

    Examples
    --------
    >>> to_numpy(asarray([1, 2], "numpy"))
    array([1, 2])
    """
    if type(x) is np.ndarray or (type(x) is tuple and ORDINARY.issuperset(map(type, x))):
        return x
    staged = _download_together(
        [each for each in arrays_in(x) if is_cupy(each) and each.nbytes <= _MAX_STAGED]
    )
    return map_arrays(lambda array: staged[id(array)] if id(array) in staged else copy_to_host(array), x)


@functools.cache
def available() -> tuple[BackendName, ...]:
    """The back ends that work here: "numpy", and "cupy" when a GPU answers."""
    if importlib.util.find_spec("cupy") is None:
        return ("numpy",)
    try:
        answers = importlib.import_module("cupy").cuda.runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        answers = False
    return ("numpy", "cupy") if answers else ("numpy",)


@overload
def asarray(x: ArrayLike, backend: BackendName) -> Array: ...
@overload
def asarray(x: T, backend: BackendName) -> T: ...
def asarray(x: Tree, backend: BackendName) -> Tree:
    """Move an array, or every array in a record, to a back end.

    Parameters
    ----------
    x : array or record
        On any device.
    backend : {"numpy", "cupy"}
        Where to. "cupy" is the current GPU.

    Returns
    -------
    moved : like `x`
        An array that is there already is not copied.
    """
    if backend not in ("numpy", "cupy"):
        raise ValueError(f"backend must be 'numpy' or 'cupy', got {backend!r}")
    if backend == "cupy" and backend not in available():
        raise ValueError("backend 'cupy' needs a CUDA GPU and the cuda12 or cuda13 extra; none answers here")

    def move(array: Array) -> Array:
        if is_dask(array):
            if backend == "numpy" and isinstance(array._meta, np.ndarray):
                return array
            return array.map_blocks(asarray, backend, meta=asarray(array._meta, backend))
        if backend == "cupy" and is_cupy(array):
            return importlib.import_module("cupy").asarray(array)
        host = np.asarray(to_numpy(array))
        return host if backend == "numpy" else importlib.import_module("cupy").asarray(as_array(host, "x"))

    items = x if isinstance(x, list | tuple) and x else [x]
    holds_records = isinstance(x, dict) or is_record(items[0])
    return map_arrays(move, x) if holds_records else move(x)


def from_tensor(tensor: Array) -> Array:
    """The tensor's memory as a NumPy or CuPy array."""
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError("this step has no gradient, and a tensor requires one; pass tensor.detach()")
    if tensor.device.type not in ("cpu", "cuda") or str(tensor.layout) != "torch.strided":
        raise ValueError(
            f"tensors must be dense and on the CPU or CUDA, got {tensor.layout} on {tensor.device}"
        )
    if str(tensor.dtype) == "torch.bfloat16":
        tensor = tensor.float()
    if str(tensor.dtype).startswith(("torch.float8", "torch.q")):
        raise TypeError(f"tensors must have a dtype that NumPy has, got {tensor.dtype}; pass tensor.float()")
    library = np if tensor.device.type == "cpu" else importlib.import_module("cupy")
    return library.from_dlpack(tensor.detach().resolve_neg())
