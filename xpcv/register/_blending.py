"""Hiding the joins of a panorama: exposure, the course of each seam, and blending across it.

Images here are (H, W, C) floats that are NaN where there is nothing.
"""

import functools
import math

from xpcv._typing import Array
from xpcv.backend.arrays import is_host, namespace
from xpcv.backend.primitives import host_step, on_host
from xpcv.filters._fill import fill_smoothly
from xpcv.filters._separable import blur_planes
from xpcv.transform._resize import resize_stack

_SEAM_PIXELS = 20_000  # in the reduced image that a seam is cut in
_BLEND_FRACTION = 1 / 8  # of a photo's shorter side: the widest band's pixel


def present(image: Array) -> Array:
    xp, known = namespace(image), namespace(image).isfinite(image)
    if not is_host(image):
        return xp.all(known, axis=-1)
    # NumPy reduces a short last axis slowly.
    return functools.reduce(xp.logical_and, (known[..., channel] for channel in range(image.shape[-1])))


@host_step
def _solve_gains(shared: Array, sums: Array, peaks: list[Array], white: float | None) -> Array:
    """From the (N, N) pixels that images share, and the (C, N, N) sums of the first's values over them."""
    xp, count, dtype = namespace(sums), shared.shape[0], sums.dtype
    shared, sums = xp.astype(shared, xp.float64), xp.astype(sums, xp.float64)
    weights = xp.where((sums > 0) & (sums.mT > 0), shared, 0.0)
    laplacian = xp.eye(count) * (xp.sum(weights, axis=2, keepdims=True) + 1e-3) - weights
    targets = xp.sum(xp.where(weights > 0, weights * xp.log(sums.mT / sums), 0.0), axis=2, keepdims=True)
    logs = xp.linalg.solve(laplacian, targets)[..., 0].T
    gains, brightest = xp.exp(logs - xp.median(logs, axis=0)), xp.astype(xp.stack(peaks), xp.float64)
    # Unless the dtype tells, white is 1 or the greatest number of the fewest bits that hold the values.
    white = white or max(1.0, 2.0 ** math.ceil(math.log2(max(float(brightest.max()), 0) + 1)) - 1)
    return xp.astype(gains / max(float((gains * brightest[:, None]).max()) / white, 1.0), dtype)


def _peak(photo: Array) -> Array:
    xp = namespace(photo)
    if xp.isdtype(photo.dtype, "real floating"):
        return xp.max(xp.where(xp.isfinite(photo), photo, 0.0))
    return xp.any(photo) if photo.dtype == xp.bool else xp.max(photo)


def exposure_gains(previews: Array, photos: list[Array]) -> Array:
    """(N, C) gains that equalise the means where the (N, H, W, C) previews of photos overlap.

    Their median is 1, or as much less as keeps every photo from burning out.
    """
    xp, count = namespace(previews), previews.shape[0]
    known = xp.reshape(present(previews), (count, -1))
    values = xp.where(known[..., None], xp.reshape(previews, (*known.shape, -1)), 0.0)
    # A clipped highlight says nothing of exposure.
    usable = xp.astype(known & (xp.max(values, axis=2) < 0.98 * xp.max(values)), values.dtype)
    sums = xp.moveaxis(values * usable[..., None], 2, 0) @ usable.T
    white = 255.0 if photos[0].dtype == xp.uint8 else None
    return _solve_gains(usable @ usable.T, sums, [_peak(photo) for photo in photos], white)


@host_step
def _cut(small: Array) -> Array:
    """For a reduced stack of the images' mismatch and of where each is: 1 on the new side of the seam."""
    xp, mismatch = namespace(small), blur_planes(small[..., 0], 1.0)[0, ...]
    in_old, in_new = small[0, ..., 1] > 0.5, small[0, ..., 2] > 0.5
    # A seam that hugs an image's border leaves no room to blend in, and lenses are worst there.
    near_border = blur_planes(xp.astype(in_old ^ in_new, xp.float32)[None, ...], 4.0)[0, ...]
    typical = xp.maximum(xp.mean(mismatch), 1e-20)
    cost = xp.minimum(mismatch / typical, 20.0) + 0.2 + 8 * near_border
    side = xp.astype(on_host("register.blending.cheapest_seam", cost, in_old, in_new), xp.float32)
    # Pixels in neither image have no say in the course of the seam.
    return fill_smoothly(side[None, ..., None], (in_old | in_new)[None, ...])


def _weigh_new(difference: Array, old: Array, new: Array) -> Array:
    """1 where the new image shows: up to the seam along which it differs least (Kwatra et al., 2003)."""
    xp, shape = namespace(difference), (old.shape[0], old.shape[1])
    zoom = min(1.0, math.sqrt(_SEAM_PIXELS / math.prod(shape)))
    parts = [xp.sum(xp.abs(difference), axis=2), old, new]
    small = xp.stack([xp.astype(part, xp.float32, copy=False) for part in parts], axis=2)[None, ...]
    side = _cut(resize_stack(small, (math.ceil(zoom * shape[0]), math.ceil(zoom * shape[1]))))
    side = resize_stack(side, shape)[0, ..., 0]
    return xp.where(old | new, xp.astype(new & (~old | (side > 0.5)), xp.float32), side)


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
    return max(1, round(math.log2(max(1.0, _BLEND_FRACTION * min(shape[:2])))))


def join(old: Array, new: Array, levels: int) -> Array:
    """Two images as one. Only their difference is blended, so where they agree nothing changes."""
    xp = namespace(old, new)
    in_old, in_new = present(old), present(new)
    difference = fill_smoothly((new - old)[None, ...], (in_old & in_new)[None, ...])
    weight = xp.astype(_weigh_new(difference[0, ...], in_old, in_new), old.dtype, copy=False)[None, ..., None]
    continued = xp.where(in_old[..., None], old, new - difference[0, ...])
    return continued + _blend_bands(difference, weight, levels)[0, ...]
