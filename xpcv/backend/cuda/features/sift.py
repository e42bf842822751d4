"""Launchers for the orientations and descriptors of SIFT keypoints."""

from typing import TYPE_CHECKING

from xpcv._typing import Array
from xpcv.backend.arrays import to_numpy
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import empty, launch, launch_each

if TYPE_CHECKING:
    from xpcv.features._detections import Extrema


def patch_frames(
    xy: Array,
    image: Array,
    scale: Array,
    angle: Array | None,
    octaves: Array,
    images: int,
    base_sigma: float,
    step: float,
) -> tuple[Array, Array]:
    total = xy.shape[0]
    out = empty((total, 3), "int64", xy), empty((total, 4), "float32", xy)
    layout = octaves, octaves.shape[0], images, base_sigma, step
    launch_each("features.sift.frame_patches", total, xy, image, scale, angle, total, *layout, *out)
    return out


def orientation_histograms(pixels: Array, planes: Array, frames: Array, weights: tuple[float, ...]) -> Array:
    count, window = frames.shape[0], table(weights, "float32", pixels)
    out = empty((count, 36), "float32", pixels)
    launch("features.sift.histogram_patches", count, 64, pixels, planes, frames, window, out)
    return out


def leading_directions(
    histograms: Array, found: "Extrema", images: int, smoothing: tuple[float, ...], min_fraction: float
) -> tuple[tuple[Array, ...], Array, list[int]]:
    total = histograms.shape[0]
    numbers, starts, totals = (empty(size, "int32", histograms) for size in (total, total, images))
    angles = empty((total, 18), "float32", histograms)
    launch_each(
        "features.sift.find_directions", total, histograms, total, smoothing, min_fraction, numbers, angles
    )
    launch("features.sift.place_directions", 1, 512, numbers, found.image, total, images, starts, totals)
    counts = to_numpy(totals).tolist()
    fields = tuple(empty((sum(counts), *column.shape[1:]), column.dtype, column) for column in found)
    angle = empty(sum(counts), "float32", histograms)
    launch_each(
        "features.sift.copy_directions", total, numbers, starts, total, *found, angles, *fields, angle
    )
    return fields, angle, counts


def describe_patches(
    pixels: Array, planes: Array, frames: Array, weights: tuple[float, ...], clip: float
) -> tuple[Array, Array]:
    count, window = frames.shape[0], table(weights, "float32", pixels)
    out = empty((count, 128), "float32", pixels), empty(count, "float32", pixels)
    launch("features.sift.describe_each_patch", count, 128, pixels, planes, frames, window, clip, *out)
    return out
