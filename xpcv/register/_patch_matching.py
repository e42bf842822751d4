"""Matches of small patches, given a transform that is right to a few pixels.

Keypoints shift when the viewpoint changes, and cluster where it changes least. Patches that are warped by the
transform first do neither.
"""

import math

from xpcv import features
from xpcv._typing import Array
from xpcv.backend.arrays import device, like, namespace
from xpcv.color._gray import gray_planes
from xpcv.filters._separable import blur_planes
from xpcv.geometry import Transform
from xpcv.transform import remap

_PATCHES, _RADIUS, _STEPS = 1000, 7, 5
_LEAST_CORRELATION = 0.8
_BLUR = 0.7


def _sample(plane: Array, xy: Array) -> Array:
    """(N, S²) patches of mean 0 and length 1."""
    xp, patches = namespace(plane), remap(plane, xy, border="nearest")
    patches = patches - xp.mean(patches, axis=1, keepdims=True)
    return patches / xp.sqrt(xp.sum(patches * patches, axis=1, keepdims=True))


def _has_room(xy: Array, image: Array, margin: float) -> Array:
    xp = namespace(xy)
    return xp.all((xy >= margin) & (xy <= like(image.shape[1::-1], xy, xp.float64) - 1 - margin), axis=1)


def match_patches(moving: Array, fixed: Array, transform: Transform, zoom: float) -> tuple[Array, Array]:
    """(N, 2) points of two (H, W, C) images that show the same, by Lucas and Kanade's method at corners.

    `zoom` is about how much `transform` enlarges. Patches are taken at the coarser image's resolution.
    """
    xp, step = namespace(moving), max(zoom, 1.0)
    source_plane, target_plane = (gray_planes(image, -1, centered=True)[0] for image in (moving, fixed))
    spacing = min(max(math.sqrt(fixed.shape[0] * fixed.shape[1]) / 120, 2.0), 16.0)  # for patches all over it
    corners = features.corners(
        target_plane[0, ...],
        method="shi_tomasi",
        sigma=1.5 * step,
        min_distance=round(spacing * step),
        count=8 * _PATCHES,
    )
    source = transform.inverse(corners.xy)
    inside = _has_room(source, moving, _RADIUS * step / zoom) & _has_room(corners.xy, fixed, _RADIUS * step)
    source, target = source[inside], corners.xy[inside]
    if (count := min(_PATCHES, source.shape[0])) == 0:
        return source, target
    source, target = source[:count, :], target[:count, :]

    side = 2 * _RADIUS + 1
    index = xp.arange(side * side, device=device(source))
    grid = step * xp.astype(xp.stack([index % side, index // side], axis=1) - _RADIUS, xp.float64)
    source_plane = blur_planes(source_plane, _BLUR * step / zoom)[0, ...]
    target_plane = blur_planes(target_plane, _BLUR * step)[0, ...]
    wanted = _sample(source_plane, transform.inverse(target[:, None, :] + grid))
    square = xp.reshape(wanted, (count, side, side))
    slopes = square[:, 1:-1, 2:] - square[:, 1:-1, :-2], square[:, 2:, 1:-1] - square[:, :-2, 1:-1]
    gx, gy = (slope / (2 * step) for slope in slopes)
    xx, xy, yy = (xp.sum(product, axis=(1, 2)) for product in (gx * gx, gx * gy, gy * gy))
    for _ in range(_STEPS):
        error = _sample(target_plane, target[:, None, :] + grid) - wanted
        inner = xp.reshape(error, (count, side, side))[:, 1:-1, 1:-1]
        pull_x, pull_y = xp.sum(gx * inner, axis=(1, 2)), xp.sum(gy * inner, axis=(1, 2))
        move = xp.stack([yy * pull_x - xy * pull_y, xx * pull_y - xy * pull_x], axis=1)
        target = target - xp.astype(move / (xx * yy - xy * xy)[:, None], xp.float64)
    alike = (1 - xp.sum(error * error, axis=1) / 2 > _LEAST_CORRELATION) & xp.all(xp.isfinite(target), axis=1)
    return source[alike], target[alike]
