"""Corners, SIFT, matching, HOG and templates."""

import functools

import cv2
import numpy as np
from scipy import spatial

import xpcv
from benchmarks import gpu_peers
from benchmarks.registry import Benchmark, benchmark, gray_photo, photo


@benchmark("Harris response", target=3)
def harris():
    def agree(ours, theirs):
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.9

    image = gray_photo().astype(np.float32)
    # OpenCV's window is a box, and that of 3 pixels is its quickest and the nearest to σ = 1.
    return Benchmark(
        (image,),
        xpcv.features.harris,
        {"OpenCV": lambda: cv2.cornerHarris(image, 3, 3, 0.04)},
        agree,
        gpu_peers.HARRIS,
        batch=32,
    )


@benchmark("SIFT, detect and describe", target=1.5)
def sift():
    def agree(ours, theirs):
        xy = np.array([point.pt for point in theirs[0]]) - 0.25  # OpenCV's known bias
        assert len(ours) >= len(xy) and (spatial.KDTree(ours.xy).query(xy)[0] < 1).mean() > 0.85

    peers = {"OpenCV": lambda: cv2.SIFT_create().detectAndCompute(gray_photo(), None)}
    return Benchmark((gray_photo(),), xpcv.features.sift, peers, agree)


@functools.cache
def second_view():
    """The photo from another viewpoint, and the homography that leads there."""
    matrix = np.array([[0.92, 0.16, 20], [-0.14, 0.95, 130], [3e-5, -2e-5, 1]])
    return cv2.warpPerspective(gray_photo(), matrix, (1920, 1080), flags=cv2.INTER_CUBIC), matrix


def opencv_matches(a, b):
    pairs = cv2.BFMatcher().knnMatch(a, b, 2)
    return np.array([(m.queryIdx, m.trainIdx) for m, rival in pairs if m.distance < 0.8 * rival.distance])


@benchmark("Match 5,000 × 5,000 descriptors", target=3)
def match():
    def agree(ours, theirs):
        """Ours are OpenCV's that are also mutual."""
        common = set(map(tuple, ours.pairs.tolist())) & set(map(tuple, theirs.tolist()))
        assert len(common) >= len(ours) - 2 and len(common) > 0.9 * len(theirs)

    a, b = (xpcv.features.sift(image, count=5000).descriptors for image in (gray_photo(), second_view()[0]))
    return Benchmark((a, b), xpcv.features.match, {"OpenCV": lambda: opencv_matches(a, b)}, agree)


@benchmark("HOG, RGB uint8", target=1)
def hog():
    def agree(ours, theirs):
        theirs = theirs.reshape(239, 134, 2, 2, 9).transpose(1, 0, 3, 2, 4).reshape(ours.shape)
        assert np.median((ours * theirs).sum(2)) > 0.95

    descriptor = cv2.HOGDescriptor((1920, 1080), (16, 16), (8, 8), (8, 8), 9)
    return Benchmark((photo(),), xpcv.features.hog, {"OpenCV": lambda: descriptor.compute(photo())}, agree)


@benchmark("Template matching, 64×64", target=2)
def template():
    def agree(ours, theirs):
        assert np.quantile(np.abs(ours - theirs), 0.99) < 1e-3 and ours.argmax() == theirs.argmax()

    image = gray_photo()
    patch = image[100:164, 250:314].copy()
    peers = {"OpenCV": lambda: cv2.matchTemplate(image, patch, cv2.TM_CCOEFF_NORMED)}
    return Benchmark((image, patch), xpcv.features.match_template, peers, agree)
