"""How a public function is called with tensors: on views, through autograd, or once for each of a `vmap`."""

import functools
import inspect
import warnings
from collections.abc import Callable

import torch
from torch.autograd import forward_ad

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import arrays_in, differentiating, is_host, is_torch, map_arrays
from xpcv.backend.autograd.namespace import differentiable_namespace
from xpcv.backend.autograd.support import DIFFERENTIABLE, DISCRETE, KEEP_DTYPE
from xpcv.backend.tensors import call_on_views

_HALVES = torch.float16, torch.bfloat16


def needs_gradient(value: Tree) -> bool:
    return torch.is_grad_enabled() and any(is_torch(x) and x.requires_grad for x in arrays_in(value))


def namespace_for(value: Tree) -> Tree:
    tensors = [x for x in arrays_in(value) if is_torch(x)]
    return differentiable_namespace(tensors[0].dtype == torch.float64)


def _replaced(value: Tree, arrays: Tree) -> Tree:
    """`value` with these arrays in place of its own."""
    remaining = iter(arrays)
    return map_arrays(lambda _: next(remaining), value)


class _Mapped(torch.autograd.Function):
    """Only `torch.vmap` runs this, and hands over the whole batch."""

    @staticmethod
    def setup_context(context: Tree, inputs: Tree, output: Tree) -> None:
        """Autograd records the calls that `vmap` makes."""

    @staticmethod
    def vmap(info: Tree, axes: Tree, call: Callable[..., list[Array]], *arrays: Array) -> Tree:
        items = (
            call(
                *(
                    x if axis is None else x.select(axis, index)
                    for x, axis in zip(arrays, axes[1:], strict=True)
                )
            )
            for index in range(info.batch_size)
        )
        results = tuple(torch.stack(parts) for parts in zip(*items, strict=True))
        return results, (0,) * len(results)


def _call_mapped(function: Callable[..., Tree], args: Tree, options: Tree) -> Tree:
    last: list[Tree] = []

    def call(*arrays: Array) -> list[Array]:
        last[:] = [call_with_tensors(function, *_replaced((args, options), arrays))]
        return arrays_in(last)

    arrays = _Mapped.apply(call, *arrays_in((args, options)))
    return _replaced(last[0], arrays)


def _call_differentiably(function: Callable[..., Tree], name: str, args: Tree, options: Tree) -> Tree:
    call, allowed = inspect.signature(function).bind(*args, **options), DIFFERENTIABLE.get(name, ())
    for parameter, value in call.arguments.items():
        if parameter not in allowed and needs_gradient(value):
            raise ValueError(f"{name} has no gradient in {parameter}, which requires one; detach() it first")
    xp, place = namespace_for((args, options)), next(filter(is_torch, arrays_in((args, options)))).device
    first = allowed[0]  # an image may be NumPy's, if only a matrix or a kernel is being learned
    call.arguments[first] = map_arrays(
        lambda x: xp.asarray(x, device=place) if is_host(x) else x, call.arguments[first]
    )
    with (
        differentiating(namespace_for(call.args)),
        torch.autocast(place.type, enabled=False),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Converting a tensor")  # to a number, for checks and stopping rules
        return function(*call.args, **call.kwargs)


@torch.compiler.disable
def call_with_tensors(function: Callable[..., Tree], args: Tree, options: dict[str, Tree]) -> Tree:
    tensors = list(filter(is_torch, arrays_in((args, options))))
    if any(map(torch._C._functorch.is_batchedtensor, tensors)):
        return _call_mapped(function, args, options)
    name = f"{function.__module__.split('.')[1]}.{function.__qualname__}"
    if any(forward_ad.unpack_dual(x).tangent is not None for x in tensors):
        raise ValueError(f"{name} has no forward-mode derivative; use backward mode, or detach() its input")
    is_differentiated, given = name not in DISCRETE and needs_gradient(tensors), tensors[0].dtype
    args, options = map_arrays(
        lambda x: x.float() if is_torch(x) and x.dtype in _HALVES else x, (args, options)
    )
    wanted = options.get("dtype") or (given if name in KEEP_DTYPE else None)
    if narrows := any(wanted is half for half in _HALVES):
        options = {**options, "dtype": torch.float32} if "dtype" in options else options
    if is_differentiated:
        result = _call_differentiably(function, name, args, options)
    else:
        with torch.no_grad():
            result = call_on_views(function, args, options, tensors)
    return map_arrays(functools.partial(torch.Tensor.to, dtype=wanted), result) if narrows else result
