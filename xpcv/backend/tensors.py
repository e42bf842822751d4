"""PyTorch tensors, which go in and come out through DLPack without a copy."""

import contextlib
import importlib
import types
from collections.abc import Callable, Iterator

import numpy as np

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import from_tensor, is_torch, map_arrays


def to_tensor(array: Array) -> Array:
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

    def __next__(self) -> Array:
        return to_tensor(next(self._frames))

    def __getattr__(self, name: str) -> object:
        return getattr(self._frames, name)


def call_on_views(
    function: Callable[..., object], args: Tree, options: dict[str, Tree], tensors: list[Array]
) -> Tree:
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
