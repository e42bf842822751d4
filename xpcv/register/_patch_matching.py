"""Matches of small patches, given a transform that is right to a few pixels.

Keypoints shift when the viewpoint changes, and cluster where it changes least. Patches that are warped by the
transform first do neither.
"""

import math

from xpcv._typing import Array, HasAlpha
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather, kth_greatest, scatter, true_positions
from xpcv.color._gray import gray_planes
from xpcv.filters._separable import blur_planes
from xpcv.geometry._matrices import apply_matrix, invert
from xpcv.register._levels import greatest_in_cells
from xpcv.transform._sampling import sample_planes

_PATCHES, _RADIUS, _STEPS = 1000, 7, 5
_CELLS, _MAX_ANISOTROPY = 60, 100.0  # along an image's side; and of a corner's eigenvalues, or it is an edge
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


@op("patch_matching")
def corners_in_cells(plane: Array, step: int, cell: int, max_anisotropy: float) -> tuple[Array, Array]:
    """The best corner in each whole cell of a grid over every `step`th pixel, from the third on.

    Returns their (N, 2) positions, and the lesser eigenvalues of the 3×3 structure tensors there (Shi and
    Tomasi, 1994). That is 0 along an edge and where it is not finite.
    """
    xp, few = namespace(plane), plane[::step, ::step]
    rows, columns = ((side - 4) // cell for side in few.shape)
    few = xp.asarray(few[: rows * cell + 4, : columns * cell + 4], copy=True)
    gx, gy = few[1:-1, 2:] - few[1:-1, :-2], few[2:, 1:-1] - few[:-2, 1:-1]
    downward = (each[:-2, :] + each[1:-1, :] + each[2:, :] for each in (gx * gx, gx * gy, gy * gy))
    xx, xy, yy = (each[:, :-2] + each[:, 1:-1] + each[:, 2:] for each in downward)
    # In units of the trace, so that no fourth power leaves the range.
    trace = xx + yy
    lesser = 1 - xp.sqrt(((xx - yy) / trace) ** 2 + (2 * xy / trace) ** 2)
    strength = xp.where(lesser > 2 / (1 + max_anisotropy), lesser * trace / 2, 0.0)
    place, strength = greatest_in_cells(strength, cell)
    return xp.astype(step * (place + 2), xp.float64), strength


def _is_inside(xy: Array, image: Array, margin: float) -> Array:
    xp, (height, width) = namespace(xy), image.shape[:2]
    inside = (xy >= margin) & (xy <= like([width - 1 - margin, height - 1 - margin], xy))
    return xp.all(inside, axis=1)


def match_patches(
    moving: Array, fixed: Array, matrix: Array, zoom: float, coarseness: float, has_alpha: HasAlpha
) -> tuple[Array, Array]:
    """(N, 2) points of two (H, W, C) images that show the same, by Lucas and Kanade's method at corners.

    `zoom` is about how much the host `matrix` enlarges. Patches are taken at the coarser image's resolution,
    and no finer than `coarseness` pixels of the fixed one.
    """
    xp, side = namespace(moving), min(fixed.shape[:2])
    spacing = max(zoom, min(coarseness, side / (8 * _RADIUS)), 1.0)
    source_plane, target_plane = (
        blur_planes(gray_planes(image, -1, has_alpha, centered=True)[0], _BLUR * spacing / scale)[0, ...]
        for image, scale in ((moving, zoom), (fixed, 1.0))
    )
    step = max(1, min(round(2 * spacing), side // 8))
    cell = min(max(math.sqrt(fixed.shape[0] * fixed.shape[1]) / (2 * _CELLS), 2), 16, side // step - 4)
    corners, strength = corners_in_cells(target_plane, step, round(cell), _MAX_ANISOTROPY)
    backward = like(invert(matrix), corners)
    source = apply_matrix(backward, corners)
    inside = _is_inside(source, moving, _RADIUS * spacing / zoom) & _is_inside(
        corners, fixed, _RADIUS * spacing
    )
    strength = xp.where(inside, strength, 0.0)
    wanted = strength > (kth_greatest(strength[None, :], _PATCHES) if strength.shape[0] > _PATCHES else 0)
    options = spacing, _RADIUS, _STEPS, _MIN_CORRELATION
    target = track_patches(source_plane, target_plane, corners, wanted, backward, *options)
    found = true_positions(xp.isfinite(target[:, 0]))
    return gather(source, found), gather(target, found)
