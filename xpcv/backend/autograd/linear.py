"""Ops that are linear in their first argument run their kernels both ways."""

from collections.abc import Callable
from typing import TypeAlias

import torch

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import differentiating, is_torch, map_arrays, to_numpy
from xpcv.backend.autograd.calls import needs_gradient
from xpcv.backend.tensors import call_on_views

Map: TypeAlias = Callable[[Array], Array]


class _Linear(torch.autograd.Function):
    """The backward pass is the same with the two maps swapped, so derivatives of any order work."""

    @staticmethod
    def forward(x: Array, there: Map, back: Map) -> Array:
        with differentiating(None):
            return call_on_views(there, (x,), {}, [x])

    @staticmethod
    def setup_context(context: Tree, inputs: Tree, output: Array) -> None:
        _, context.there, context.back = inputs

    @staticmethod
    def backward(context: Tree, gradient: Array) -> tuple[Array, None, None]:
        return _Linear.apply(gradient, context.back, context.there), None, None

    @staticmethod
    def vmap(info: Tree, axes: Tree, x: Array, there: Map, back: Map) -> tuple[Array, int]:
        return torch.stack([_Linear.apply(each, there, back) for each in x.unbind(axes[0])]), 0


def apply_linear(pair: Callable[..., tuple[Map, Map] | None], stack: Array, *rest: Tree) -> Tree:
    """`pair(shape, planes, *rest)` gives a map and its adjoint on NumPy or CuPy, or None to use the body.

    `shape` is the (H, W) of the stack, whose images come as so many `planes` each. The rest is on the host.
    """
    if not stack.is_floating_point() or needs_gradient(rest):
        return NotImplemented
    # Channels that come first in memory are planes of their own, and are not worth interleaving.
    count, height, width, channels = stack.shape
    planes = stack.permute(0, 3, 1, 2)
    is_planar = channels > 1 and planes.is_contiguous()
    with differentiating(None), torch._C._DisableFuncTorch():  # which would wrap even constants
        constants = map_arrays(lambda x: torch.func.debug_unwrap(x) if is_torch(x) else x, rest)
        maps = pair((height, width), channels if is_planar else 1, *to_numpy(constants))
    if maps is None:
        return NotImplemented
    if not is_planar:
        return _Linear.apply(stack, *maps)
    result = _Linear.apply(planes.reshape(-1, height, width, 1), *maps)
    return result.reshape(count, channels, *result.shape[1:3]).permute(0, 2, 3, 1)
