"""Hiding the joins of a panorama: exposure, the course of each seam, and blending across it.

Pictures here are (H, W, C) floats that are NaN where there is nothing.
"""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.primitives import on_host
from xpcv.filters._fill import fill_smoothly
from xpcv.filters._separable import blur_planes
from xpcv.transform._resize import resize_stack

_SEAM_PIXELS = 20_000  # in the reduced picture that a seam is cut in
_BLEND_SHARE = 1 / 8  # of a photo's shorter side: the widest band's pixel


def present(picture: Array) -> Array:
    return namespace(picture).all(namespace(picture).isfinite(picture), axis=-1)


def exposure_gains(previews: Array) -> Array:
    """(N, C) gains that equalise the means where (N, H, W, C) pictures overlap. Their median is 1."""
    xp, count = namespace(previews), previews.shape[0]
    known = xp.reshape(present(previews), (count, -1))
    values = xp.where(known[..., None], xp.reshape(previews, (*known.shape, -1)), 0.0)
    # A clipped highlight says nothing of exposure.
    usable = xp.astype(known & (xp.max(values, axis=2) < 0.98 * xp.max(values)), values.dtype)
    shared = xp.astype(usable @ usable.T, xp.float64)
    sums = xp.astype(xp.moveaxis(values * usable[..., None], 2, 0) @ usable.T, xp.float64)
    steps = xp.log(sums.mT / sums)
    weights = xp.where((sums > 0) & (sums.mT > 0), shared, 0.0)
    identity = xp.eye(count, dtype=xp.float64, device=device(previews))
    laplacian = identity * (xp.sum(weights, axis=2, keepdims=True) + 1e-3) - weights
    pull = xp.sum(xp.where(weights > 0, weights * steps, 0.0), axis=2, keepdims=True)
    logs = xp.linalg.solve(laplacian, pull)[..., 0].T
    ordered = xp.sort(logs, axis=0)
    return xp.astype(
        xp.exp(logs - (ordered[count // 2, :] + ordered[(count - 1) // 2, :]) / 2), previews.dtype
    )


def _choose_side(difference: Array, old: Array, new: Array) -> Array:
    """Where the new picture shows: up to the seam along which it differs least (Kwatra et al., 2003)."""
    xp, shape = namespace(difference), (old.shape[0], old.shape[1])
    zoom = min(1.0, math.sqrt(_SEAM_PIXELS / math.prod(shape)))
    parts = [xp.sum(xp.abs(difference), axis=2), old, new]
    small = xp.stack([xp.astype(part, xp.float32) for part in parts], axis=2)[None, ...]
    small = resize_stack(small, (math.ceil(zoom * shape[0]), math.ceil(zoom * shape[1])))
    misfit = blur_planes(small[..., 0], 1.0)[0, ...]
    in_old, in_new = small[0, ..., 1] > 0.5, small[0, ..., 2] > 0.5
    # A seam that hugs a picture's rim leaves no room to blend in, and lenses are worst there.
    near_rim = blur_planes(xp.astype(in_old ^ in_new, xp.float32)[None, ...], 4.0)[0, ...]
    typical = xp.maximum(xp.mean(misfit), 1e-20)
    cost = xp.minimum(misfit / typical, 20.0) + 0.2 + 8 * near_rim
    side = xp.astype(on_host("register.blending.cheapest_seam", cost, in_old, in_new), xp.float32)
    # Pixels in neither picture have no say in the course of the seam.
    side = fill_smoothly(side[None, ..., None], (in_old | in_new)[None, ...])
    return new & (~old | (resize_stack(side, shape)[0, ..., 0] > 0.5))


def _blend_bands(stack: Array, weight: Array, levels: int) -> Array:
    """`stack` × `weight`, each band by a weight as smooth as itself (Burt and Adelson, 1983)."""
    if levels == 0:
        return stack * weight
    shape = stack.shape[1], stack.shape[2]
    half = (shape[0] + 1) // 2, (shape[1] + 1) // 2
    coarse = resize_stack(stack, half)
    blended = _blend_bands(coarse, resize_stack(weight, half), levels - 1)
    return (stack - resize_stack(coarse, shape)) * weight + resize_stack(blended, shape)


def blend_levels(shape: tuple[int, ...]) -> int:
    return max(1, round(math.log2(max(1.0, _BLEND_SHARE * min(shape[:2])))))


def join(old: Array, new: Array, levels: int) -> Array:
    """Two pictures as one. Only their difference is blended, so where they agree nothing changes."""
    xp = namespace(old, new)
    in_old, in_new = present(old), present(new)
    difference = fill_smoothly((new - old)[None, ...], (in_old & in_new)[None, ...])
    shows_new = _choose_side(difference[0, ...], in_old, in_new)
    weight = fill_smoothly(xp.astype(shows_new, old.dtype)[None, ..., None], (in_old | in_new)[None, ...])
    continued = xp.where(in_old[..., None], old, new - difference[0, ...])
    return continued + _blend_bands(difference, weight, levels)[0, ...]
