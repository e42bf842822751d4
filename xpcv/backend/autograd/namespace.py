"""PyTorch's array-API namespace, with finite gradients where a length is zero."""

import functools
import types

import array_api_compat.torch as standard
import torch

from xpcv._typing import Array, Namespace


def _sqrt(x: Array) -> Array:
    return torch.where(x == 0, 0.0, torch.sqrt(torch.where(x == 0, 1.0, x)))


def _atan2(y: Array, x: Array) -> Array:
    return torch.atan2(y, torch.where((x == 0) & (y == 0), 1.0, x))


def _extreme(function: Namespace, a: Array | float, b: Array | float) -> Array:
    """The standard allows a number on either side."""
    kind, place = torch.result_type(a, b), (a if torch.is_tensor(a) else b).device  # type: ignore[union-attr]
    return function(*(x if torch.is_tensor(x) else torch.tensor(x, dtype=kind, device=place) for x in (a, b)))


def _asarray(x: Array, *, dtype: object = None, device: object = None, copy: bool | None = None) -> Array:
    """`torch.asarray` cuts a tensor from its graph in some versions, and warns about read-only arrays."""
    if torch.is_tensor(x):
        return x.to(dtype=dtype, device=device, copy=bool(copy))
    return torch.tensor(x.copy() if hasattr(x, "flags") else x, dtype=dtype, device=device)


@functools.cache
def differentiable_namespace(is_double: bool) -> Namespace:
    """With `is_double`, steps that would work in float32 keep float64, as checks of gradients need."""
    return types.SimpleNamespace(
        **vars(standard)
        | {
            "asarray": _asarray,
            "atan2": _atan2,
            "float32": torch.float64 if is_double else torch.float32,
            "hypot": lambda x, y: _sqrt(x * x + y * y),
            "maximum": functools.partial(_extreme, torch.maximum),
            "minimum": functools.partial(_extreme, torch.minimum),
            "sqrt": _sqrt,
        }
    )
