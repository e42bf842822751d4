"""Matches of small patches, given a transform that is right to a few pixels.

Keypoints shift when the viewpoint changes, and cluster where it changes least. Patches that are warped by the
transform first do neither.
"""

import math

from xpcv import features
from xpcv._typing import Array, HasAlpha
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather, scatter, true_positions
from xpcv.color._gray import gray_planes
from xpcv.filters._separable import blur_planes
from xpcv.geometry._matrices import apply_matrix, invert
from xpcv.transform._sampling import sample_planes

_PATCHES, _RADIUS, _STEPS = 1000, 7, 5
_CANDIDATES = 8 * _PATCHES  # corners, of which few may lie in the overlap
_MIN_CORRELATION = 0.8
_BLUR = 0.7


def _patches(plane: Array, xy: Array) -> Array:
    """(N, S²) patches of mean 0 and length 1."""
    xp, patches = namespace(plane), sample_planes(plane[None, ...], xy[None, ...])[0, ...]
    patches = patches - xp.mean(patches, axis=1, keepdims=True)
    return patches / xp.sqrt(xp.sum(patches * patches, axis=1, keepdims=True))


@op("patch_matching")
def track_patches(
    source: Array,
    target: Array,
    corners: Array,
    wanted: Array,
    backward: Array,
    spacing: float,
    radius: int,
    steps: int,
    min_correlation: float,
) -> Array:
    """Move the `wanted` of (N, 2) corners of a target plane to where it looks like the warped source plane.

    `backward` maps the target to the source, and a patch's samples are `spacing` apart. The other corners,
    and those whose patches do not come to correlate, give NaN.
    """
    xp, rows, side = namespace(source), true_positions(wanted), 2 * radius + 1
    moved, xy = xp.full_like(corners, xp.nan), gather(corners, rows)
    if rows.shape[0] == 0:
        return moved
    index = xp.arange(side * side, device=device(source))
    grid = spacing * xp.astype(xp.stack([index % side, index // side], axis=1) - radius, xp.float64)
    template = _patches(source, apply_matrix(backward, xy[:, None, :] + grid))
    square = xp.reshape(template, (-1, side, side))
    gx = (square[:, 1:-1, 2:] - square[:, 1:-1, :-2]) / (2 * spacing)
    gy = (square[:, 2:, 1:-1] - square[:, :-2, 1:-1]) / (2 * spacing)
    xx, mixed, yy = (xp.sum(product, axis=(1, 2)) for product in (gx * gx, gx * gy, gy * gy))
    for _ in range(steps):
        error = _patches(target, xy[:, None, :] + grid) - template
        inner = xp.reshape(error, square.shape)[:, 1:-1, 1:-1]
        ex, ey = xp.sum(gx * inner, axis=(1, 2)), xp.sum(gy * inner, axis=(1, 2))
        step = xp.stack([yy * ex - mixed * ey, xx * ey - mixed * ex], axis=1)
        xy = xy - xp.astype(step / (xx * yy - mixed * mixed)[:, None], xp.float64)
    alike = (1 - xp.sum(error * error, axis=1) / 2 > min_correlation) & xp.all(xp.isfinite(xy), axis=1)
    return scatter(moved, rows, xp.where(alike[:, None], xy, xp.nan), "set")


def _is_inside(xy: Array, image: Array, margin: float) -> Array:
    xp, (height, width) = namespace(xy), image.shape[:2]
    inside = (xy >= margin) & (xy <= like([width - 1 - margin, height - 1 - margin], xy))
    return xp.all(inside, axis=1)


def match_patches(
    moving: Array, fixed: Array, matrix: Array, zoom: float, has_alpha: HasAlpha
) -> tuple[Array, Array]:
    """(N, 2) points of two (H, W, C) images that show the same, by Lucas and Kanade's method at corners.

    `zoom` is about how much the host `matrix` enlarges. Patches are taken at the coarser image's resolution.
    """
    xp, spacing = namespace(moving), max(zoom, 1.0)
    source_plane, target_plane = (
        gray_planes(image, -1, has_alpha, centered=True)[0] for image in (moving, fixed)
    )
    distance = min(max(math.sqrt(fixed.shape[0] * fixed.shape[1]) / 120, 2.0), 16.0)  # for patches all over
    corners = features.corners(
        target_plane[0, ...],
        method="shi_tomasi",
        sigma=1.5 * spacing,
        min_distance=round(distance * spacing),
        count=_CANDIDATES,
    ).xy
    backward = like(invert(matrix), corners)
    source = apply_matrix(backward, corners)
    inside = _is_inside(source, moving, _RADIUS * spacing / zoom) & _is_inside(
        corners, fixed, _RADIUS * spacing
    )
    wanted = inside & (xp.cumulative_sum(xp.astype(inside, xp.int64)) <= _PATCHES)

    planes = (
        blur_planes(source_plane, _BLUR * spacing / zoom)[0, ...],
        blur_planes(target_plane, _BLUR * spacing)[0, ...],
    )
    target = track_patches(*planes, corners, wanted, backward, spacing, _RADIUS, _STEPS, _MIN_CORRELATION)
    found = true_positions(xp.isfinite(target[:, 0]))
    return gather(source, found), gather(target, found)
