"""The median, and colour conversion."""

import functools

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Contest, contest, photo


def median_contest(size):
    """With the nearest pixel as the border, which is all that OpenCV offers."""
    ours = functools.partial(xpcv.filters.median, size=size, border="nearest")
    return Contest(
        (photo(),), ours, {"OpenCV": lambda: cv2.medianBlur(photo(), size)}, np.testing.assert_array_equal
    )


for size in (3, 5):
    contest(f"Median, {size}×{size}, RGB uint8", target=1)(functools.partial(median_contest, size))


@contest("RGB to Lab, float32", target=1)
def lab():
    image = photo() / np.float32(255)
    return Contest(
        (image,),
        lambda image: xpcv.color.convert(image, "rgb", "lab"),
        {"OpenCV": lambda: cv2.cvtColor(image, cv2.COLOR_RGB2Lab)},
        lambda ours, theirs: np.testing.assert_allclose(
            ours, theirs, atol=0.6
        ),  # OpenCV interpolates a table
    )
