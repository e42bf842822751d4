"""Launchers of the peak finder."""

from xpcv._typing import Array
from xpcv.backend.arrays import dtype_name
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each, zeros

_MAX_SORTED = 4096  # keys in shared memory


def local_maxima(planes: Array, floor: Array, radius: int) -> Array:
    count, height, width = planes.shape
    out, tiles = empty(planes.shape, "bool", planes), count * blocks(height, 8) * blocks(width, 32)
    launch("features.peaks.mark_peaks", tiles, (32, 8), planes, out, height, width, floor, radius)
    return out


def list_peaks(
    planes: Array, floor: Array, radius: int, margin: int, allowed: Array | None
) -> tuple[Array, Array]:
    images, height, width = planes.shape
    capacity = blocks(height, radius + 1) * blocks(width, radius + 1)  # no such square holds two peaks
    out = empty((images, capacity), "int32", planes), zeros(images, "int32", planes)
    tiles = images * blocks(height, 8) * blocks(width, 32)
    arguments = planes, height, width, floor, radius, margin, allowed, capacity
    launch("features.peaks.append_peaks", tiles, (32, 8), *arguments, *out)
    return out


def rank_peaks(planes: Array, pixels: Array, counts: Array, count: int) -> tuple[Array, Array]:
    (images, height, width), capacity = planes.shape, pixels.shape[1]
    count = min(count, capacity)
    if count > _MAX_SORTED or dtype_name(planes.dtype) != "float32":
        return NotImplemented
    out = empty((images, count), "int32", planes), empty((images, count), "float32", planes)
    room = 1 << (count - 1).bit_length()
    arguments = planes, height * width, pixels, capacity, counts, count, room
    launch("features.peaks.select_strongest", images if count else 0, 256, *arguments, *out, shared=8 * room)
    return out


def refine_peaks(planes: Array, pixels: Array) -> Array:
    images, count = pixels.shape
    xy, total = empty((images, count, 2), "float64", planes), images * count
    launch_each("features.peaks.refine_each_peak", total, planes, *planes.shape[1:], pixels, count, total, xy)
    return xy
