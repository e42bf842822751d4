"""The Gaussian and the median."""

import functools

import cv2
import numpy as np

import xpcv
from benchmarks import gpu_peers
from benchmarks.registry import Benchmark, benchmark, gray_photo, photo


def median_benchmark(size):
    """With the nearest pixel as the border, which is all that OpenCV offers."""
    ours = functools.partial(xpcv.filters.median, size=size, border="nearest")
    return Benchmark(
        (photo(),), ours, {"OpenCV": lambda: cv2.medianBlur(photo(), size)}, np.testing.assert_array_equal
    )


for size in (3, 5):
    benchmark(f"Median, {size}×{size}, RGB uint8", target=1)(functools.partial(median_benchmark, size))


@benchmark("Gaussian, σ 2, float32", target=1.5)
def gaussian():
    image = gray_photo().astype(np.float32)
    return Benchmark(
        (image,),
        lambda image: xpcv.filters.gaussian(image, 2),
        {"OpenCV": lambda: cv2.GaussianBlur(image, (17, 17), 2)},
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-3),
        gpu_peers.GAUSSIAN,
        batch=32,
    )
