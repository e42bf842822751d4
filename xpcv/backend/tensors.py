"""PyTorch tensors, which go in and come out through DLPack without a copy."""

import contextlib
import importlib
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from xpcv.backend.arrays import Array, is_torch, map_arrays


def from_tensor(tensor: Any) -> Array:
    """The tensor's memory as a NumPy or CuPy array."""
    if tensor.requires_grad:
        raise ValueError(
            "xpcv is not differentiable, and this tensor requires gradients; pass tensor.detach()"
        )
    if tensor.device.type not in ("cpu", "cuda") or str(tensor.layout) != "torch.strided":
        raise ValueError(
            f"tensors must be dense and on the CPU or CUDA, got {tensor.layout} on {tensor.device}"
        )
    if str(tensor.dtype).startswith(("torch.bfloat", "torch.float8", "torch.q")):
        raise TypeError(f"tensors must have a dtype that NumPy has, got {tensor.dtype}; pass tensor.float()")
    library = np if tensor.device.type == "cpu" else importlib.import_module("cupy")
    return library.from_dlpack(tensor.resolve_neg())


def to_tensor(array: Array) -> Any:
    if is_torch(array) or array.dtype.kind not in "biuf":  # text labels
        return array
    # PyTorch has neither negative strides nor read-only memory.
    if min(array.strides, default=0) < 0 or (isinstance(array, np.ndarray) and not array.flags.writeable):
        array = array.copy()
    return importlib.import_module("torch").from_dlpack(array)


class _TensorFrames:
    """Lazy frames as tensors, with the attributes of the frames that they stand for."""

    def __init__(self, frames: Iterator[Array]) -> None:
        self._frames = frames

    def __iter__(self) -> "_TensorFrames":
        return self

    def __next__(self) -> Any:
        return to_tensor(next(self._frames))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._frames, name)


def call_on_views(
    function: Callable[..., Any], args: Any, options: dict[str, Any], tensors: list[Any]
) -> Any:
    """Call with arrays in place of tensors, on PyTorch's current stream, and return tensors."""
    with contextlib.ExitStack() as stack:
        for tensor in [tensor for tensor in tensors if tensor.is_cuda][:1]:
            cupy, torch = importlib.import_module("cupy"), importlib.import_module("torch")
            stack.enter_context(cupy.cuda.Device(tensor.device.index))
            handle = torch.cuda.current_stream(tensor.device).cuda_stream
            stream = types.SimpleNamespace(__cuda_stream__=lambda handle=handle: (0, handle))
            stack.enter_context(cupy.cuda.Stream.from_external(stream))
        args, options = map_arrays(
            lambda array: from_tensor(array) if is_torch(array) else array, (args, options)
        )
        result = function(*args, **options)
        return _TensorFrames(result) if isinstance(result, Iterator) else map_arrays(to_tensor, result)
