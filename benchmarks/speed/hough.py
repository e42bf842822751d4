"""From a photo to its lines."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, gray_photo, photo
from benchmarks.speed.edges import opencv_canny


def same_lines(ours, theirs):
    """Most of our strongest lines are among OpenCV's, which repeats each line many times."""
    rho, theta = theirs.reshape(len(theirs), -1)[:, :2].T
    turn = ours.theta[:10, None] - theta
    near = (np.abs(np.sin(turn)) < 0.02) & (np.abs(ours.rho[:10, None] - np.sign(np.cos(turn)) * rho) < 20)
    assert len(ours) >= 10 and near.any(axis=1).mean() >= 0.8


@benchmark("Hough lines, 180 angles", target=3)
def hough_lines():
    edges = xpcv.edges.canny(gray_photo())
    peers = {"OpenCV": lambda: cv2.HoughLines(edges.view(np.uint8), 1, np.pi / 180, 200)}
    return Benchmark((edges,), lambda edges: xpcv.hough.lines(edges, count=20), peers, same_lines)


@benchmark("Photo to lines", target=4)
def photo_to_lines():
    low, high = map(float, xpcv.edges.auto_thresholds(photo()))

    def opencv():
        return cv2.HoughLines(
            opencv_canny(cv2.cvtColor(photo(), cv2.COLOR_RGB2GRAY), low, high), 1, np.pi / 180, 200
        )

    return Benchmark(
        (photo(),),
        lambda image: xpcv.hough.lines(xpcv.edges.canny(image), count=20),
        {"OpenCV": opencv},
        same_lines,
    )
