"""Launchers for the orientation histograms and descriptors of patches."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import empty, launch


def orientation_histograms(pixels: Array, planes: Array, frames: Array, weights: Any) -> Array:
    count = frames.shape[0]
    out = empty((count, 36), "float32", pixels)
    launch(
        "features.sift_descriptors.histogram_patches",
        count,
        64,
        pixels,
        planes,
        frames,
        table(weights, "float32", pixels),
        out,
    )
    return out


def describe_patches(pixels: Array, planes: Array, frames: Array, weights: Any, clip: float) -> Any:
    count, window = frames.shape[0], table(weights, "float32", pixels)
    out, lengths = empty((count, 128), "float32", pixels), empty(count, "float32", pixels)
    launch(
        "features.sift_descriptors.describe_each_patch",
        count,
        128,
        pixels,
        planes,
        frames,
        window,
        clip,
        out,
        lengths,
    )
    return out, lengths
