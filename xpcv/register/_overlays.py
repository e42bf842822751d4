"""Telling a date stamp, logo or watermark from the scene that it lies on."""

import math

from xpcv._typing import Array, HasAlpha
from xpcv.backend.arrays import host_namespace, namespace, to_numpy
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.filters._separable import blur_planes
from xpcv.transform import warp
from xpcv.transform._resize import resize_stack

# An overlay is only shifted from one image to the other, so this fraction of its matches moves alike.
_MIN_SHIFTED = 0.8
# On a grid of so many cells each way, it covers at most this fraction of those that have detail.
_CELLS, _MAX_COVER = 16, 0.6
# Images are compared with about so many pixels, and this blur. Gradients above this fraction of the contrast
# all count the same, so that the overlay's strong edges weigh no more than the scene's faint ones.
_PIXELS, _BLUR, _FULL_GRADIENT = 2**17, 1.0, 0.003
# So that noise counts for little, a full gradient is at least this many of its deviations. The median of its
# second differences along both axes is this many (Immerkær 1996).
_NOISE_GRADIENT, _MEDIAN_OF_FINEST = 0.8, 4.05
# The directions correlate by the fraction of the detail that the images share.
_MIN_SHARED = 0.3


def common_shift(source: Array, destination: Array, tolerance: float) -> Array | None:
    """The shift of nearly all of some matches on the host, if they have one."""
    shifts = destination - source
    shift = host_namespace.median(shifts, axis=0)
    return shift if (abs(shifts - shift).max(axis=1) < tolerance).mean() > _MIN_SHIFTED else None


def is_everywhere(matched: Array, keypoints: Array | None, shift: Array, shape: tuple[int, ...]) -> bool:
    """Whether matches lie in most parts of the overlap that have keypoints, or in most of all its parts.

    `shape` is the moving image's.
    """
    xp, size = host_namespace, (shape[1], shape[0])

    def count_cells(points: Array) -> int:
        cells = xp.floor((points - shift) / size * _CELLS)
        return int(xp.unique(cells[((cells >= 0) & (cells < _CELLS)).all(axis=1)] @ (1, _CELLS)).size)

    overlap = xp.prod(_CELLS * xp.maximum(1 - xp.abs(shift) / size, 0))
    occupied = overlap if keypoints is None else count_cells(keypoints)
    return bool(count_cells(matched) > _MAX_COVER * occupied)


def _reduced(image: Array, has_alpha: HasAlpha, zoom: float) -> tuple[Array, Array]:
    """A smooth host plane in units of a full gradient, and the matrix to it from the image."""
    shape = math.ceil(zoom * image.shape[0]), math.ceil(zoom * image.shape[1])
    planes = resize_stack(gray_planes(image, -1, has_alpha, centered=True)[0][..., None], shape)[..., 0]
    planes, (down, across) = to_numpy(planes), (shape[i] / image.shape[i] for i in range(2))
    xp = host_namespace
    finest = abs(xp.diff(xp.diff(planes, n=2, axis=1), n=2, axis=2))
    noise = xp.median(xp.append(finest[xp.isfinite(finest)], 0)) / _MEDIAN_OF_FINEST
    planes = blur_planes(planes, _BLUR) / xp.maximum(
        _FULL_GRADIENT * measure_contrast(planes).span, _NOISE_GRADIENT * noise
    )
    return planes[0], host_namespace.asarray(
        [[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]]
    )


def _directions(plane: Array) -> Array:
    gradients = (plane[1:-1, 2:] - plane[1:-1, :-2] + 1j * (plane[2:, 1:-1] - plane[:-2, 1:-1])) / 2
    lengths = namespace(plane).abs(gradients)
    return gradients * lengths / namespace(plane).maximum(lengths, 1.0) ** 2


def share_scene(moving: Array, fixed: Array, has_alpha: HasAlpha, matrices: list[Array]) -> bool:
    """Whether, under any of some host matrices, two images share more detail than an overlay would."""
    xp, zoom = (
        host_namespace,
        min(1.0, math.sqrt(_PIXELS / min(math.prod(x.shape[:2]) for x in (moving, fixed)))),
    )
    (source, before), (target, after) = (_reduced(image, has_alpha, zoom) for image in (moving, fixed))
    second = _directions(target)
    for matrix in matrices:
        moved = warp(source, after @ matrix @ xp.linalg.inv(before), shape=target.shape, fill=math.nan)
        first = _directions(moved)
        known = xp.isfinite(first * second)
        a, b = first[known], second[known]
        if xp.vdot(a, b).real >= _MIN_SHARED * math.sqrt(xp.vdot(a, a).real * xp.vdot(b, b).real):
            return True
    return False
