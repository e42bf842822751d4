"""Hiding the joins of a panorama: exposure, the course of each seam, and blending across it.

Images here are (C, H, W) floats that are NaN where there is nothing.
"""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.primitives import host_step, on_host
from xpcv.filters._separable import blur_planes
from xpcv.transform._resize import resize_stack

_SEAM_PIXELS = 20_000  # in the reduced image that a seam is cut in
_BLEND_FRACTION = 1 / 8  # of a photo's shorter side: the widest band's pixel


def present(image: Array) -> Array:
    xp = namespace(image)
    return xp.isfinite(xp.sum(image, axis=-3))


def _resized(planes: Array, shape: tuple[int, ...]) -> Array:
    return resize_stack(planes[..., None], shape)[..., 0]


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
    """(N, C) gains that equalise the means where the (N, C, H, W) previews of photos overlap.

    Their median is 1, or as much less as keeps every photo from burning out.
    """
    xp, count = namespace(previews), previews.shape[0]
    known = xp.reshape(present(previews), (count, -1))
    values = xp.where(known[:, None, :], xp.reshape(previews, (*previews.shape[:2], -1)), 0.0)
    # A clipped highlight says nothing of exposure.
    usable = xp.astype(known & (xp.max(values, axis=1) < 0.98 * xp.max(values)), values.dtype)
    sums = xp.moveaxis(values * usable[:, None, :], 1, 0) @ usable.T
    white = 255.0 if photos[0].dtype == xp.uint8 else None
    return _solve_gains(usable @ usable.T, sums, [_peak(photo) for photo in photos], white)


@host_step
def _cut(mismatch: Array, in_old: Array, in_new: Array) -> Array:
    """For reduced (1, h, w) planes of the images' mismatch and of where each is: 1 on the seam's new side."""
    xp, old, new = namespace(mismatch), in_old[0, ...] > 0.5, in_new[0, ...] > 0.5
    shared = xp.minimum(in_old, in_new)
    typical = xp.maximum(xp.sum(mismatch) / xp.maximum(xp.sum(shared), 1.0), 1e-20)
    mismatch = blur_planes(mismatch / typical, 1.0) / xp.maximum(blur_planes(shared, 1.0), 1e-3)
    # A seam that hugs an image's border leaves no room to blend in, and lenses are worst there.
    near_border = blur_planes(xp.astype(old ^ new, xp.float32)[None, ...], 4.0)
    cost = (xp.minimum(mismatch, 20.0) + 0.2 + 8 * near_border)[0, ...]
    return xp.astype(on_host("register.blending.cheapest_seam", cost, old, new), xp.float32)[None, ...]


def _new_side(difference: Array, old: Array, new: Array) -> Array:
    """Where the new image shows: up to the seam along which it differs least (Kwatra et al., 2003)."""
    xp, shape = namespace(difference), (old.shape[0], old.shape[1])
    zoom = min(1.0, math.sqrt(_SEAM_PIXELS / math.prod(shape)))
    small = math.ceil(zoom * shape[0]), math.ceil(zoom * shape[1])
    parts = xp.sum(xp.abs(difference), axis=0), old, new
    side = _cut(*(_resized(xp.astype(part, xp.float32, copy=False)[None, ...], small) for part in parts))
    return (new & ~old) | ((_resized(side, shape)[0, ...] > 0.5) & (new | ~old))


def _coarse_bands(difference: Array, known: Array, weight: Array, levels: int) -> tuple[Array, Array]:
    """All but the finest band of a difference, which is 0 where its (1, H, W) part `known` is.

    The first result continues it smoothly over the rest (Gortler, 1996). The second is that times `weight`,
    each of `levels` bands by a weight as smooth as itself (Burt and Adelson, 1983).
    """
    xp, shape, step = namespace(difference), difference.shape[1:], 2 if levels > 0 else 4
    coarse = tuple(-(-side // step) for side in shape)
    difference, known = _resized(difference, coarse), _resized(known, coarse)
    weight = _resized(weight, coarse) if levels > 0 else weight
    if max(coarse) == 1:
        filled = difference / xp.maximum(known, 1e-20)
    else:
        filled, blended = _coarse_bands(difference, known, weight, levels - 1)
        band = difference - known * filled
        filled = filled + band
    if levels <= 0:
        return (_resized(filled, shape),) * 2
    blended = filled * weight if levels == 1 or max(coarse) == 1 else blended + band * weight
    return _resized(filled, shape), _resized(blended, shape)


def blend_levels(shape: tuple[int, ...]) -> int:
    return max(1, round(math.log2(max(1.0, _BLEND_FRACTION * min(shape[:2])))))


def join(old: Array, new: Array, levels: int) -> Array:
    """Two images as one. Only their difference is blended, so where they agree nothing changes."""
    xp = namespace(old, new)
    in_old, in_new = present(old), present(new)
    in_both = in_old & in_new
    difference = xp.where(in_both, new - old, 0.0)
    side = _new_side(difference, in_old, in_new)
    known, weight = (xp.astype(each, old.dtype)[None, ...] for each in (in_both, side))
    filled, blended = _coarse_bands(difference, known, weight, levels)
    blended += xp.where(side, new - filled, old)
    return blended
