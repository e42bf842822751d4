"""Corners, SIFT, matching, HOG and templates."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Contest, contest, gray_photo


@contest("Harris response", target=3)
def harris():
    def agree(ours, theirs):
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.9

    image = gray_photo().astype(np.float32)
    # OpenCV's window is a box, and that of 3 pixels is its quickest and the nearest to σ = 1.
    return Contest(
        (image,), xpcv.features.harris, {"OpenCV": lambda: cv2.cornerHarris(image, 3, 3, 0.04)}, agree
    )
