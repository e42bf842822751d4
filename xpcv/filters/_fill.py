"""Filling holes smoothly, by pushing known pixels down a pyramid and pulling them back (Gortler, 1996)."""

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.filters._separable import filter_stack
from xpcv.filters._taps import gaussian_taps


def _blur(stack: Array) -> Array:
    return filter_stack(stack, gaussian_taps(1.0), gaussian_taps(1.0), stack.dtype)


def _complete(weighted: Array, weight: Array) -> Array:
    xp = namespace(weighted)
    if max(weighted.shape[1:3]) == 1:
        return weighted / xp.maximum(weight, 1e-20)
    coarse = _complete(*(_blur(each)[:, ::2, ::2, :] for each in (weighted, weight)))
    for axis in (2, 1):
        coarse = xp.take(coarse, xp.arange(weighted.shape[axis], device=device(coarse)) // 2, axis=axis)
    return weighted + (1 - weight) * _blur(coarse)


def fill_smoothly(stack: Array, known: Array) -> Array:
    """A float stack whose pixels outside the (B, H, W) bools `known` continue those inside."""
    xp = namespace(stack, known)
    return _complete(xp.where(known[..., None], stack, 0.0), xp.astype(known[..., None], stack.dtype))
