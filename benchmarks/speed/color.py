"""Colour conversion."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, photo


@benchmark("RGB to Lab, float32", target=1)
def lab():
    image = photo() / np.float32(255)
    return Benchmark(
        (image,),
        lambda image: xpcv.color.convert(image, "rgb", "lab"),
        {"OpenCV": lambda: cv2.cvtColor(image, cv2.COLOR_RGB2Lab)},
        lambda ours, theirs: np.testing.assert_allclose(
            ours, theirs, atol=0.6
        ),  # OpenCV interpolates a table
    )
