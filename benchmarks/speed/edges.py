"""Canny and the structured forest."""

import cv2
import numpy as np
from scipy import ndimage

import xpcv
from benchmarks import gpu_peers
from benchmarks.registry import Benchmark, benchmark, data, gray_photo


def annotated_photo():
    truths = xpcv.io.read_annotations(data("bsds500", "groundTruth", "val", "101087.npz"))
    return xpcv.io.read(data("bsds500", "images", "val", "101087.jpg")), truths


@benchmark("Structured forest, 481×321, one scale", target=0.5, baseline=True)
def forest():
    image, truths = annotated_photo()

    def agree(ours, theirs):
        assert xpcv.metrics.boundaries([ours], [truths], thresholds=9).ods > 0.7 and len(theirs[0]) > 100

    peers = {"OpenCV's SIFT, as a baseline": lambda: cv2.SIFT_create().detectAndCompute(image, None)}
    return Benchmark((image,), lambda image: xpcv.edges.boundaries(image, multiscale=False), peers, agree)


def opencv_canny(gray, low, high):
    """OpenCV's thresholds are on the raw Sobel response, which is 8 times the gradient."""
    return cv2.Canny(cv2.GaussianBlur(gray, (9, 9), 1), 8 * low, 8 * high, L2gradient=True)


@benchmark("Canny, σ 1, uint8", target=2)
def canny():
    def agree(ours, theirs):
        assert abs(ours.sum() / (theirs > 0).sum() - 1) < 0.05
        assert ndimage.binary_dilation(theirs, np.ones((3, 3)))[ours].mean() > 0.97

    return Benchmark(
        (gray_photo(),),
        lambda image: xpcv.edges.canny(image, low=4, high=10),
        {"OpenCV": lambda: opencv_canny(gray_photo(), 4, 10)},
        agree,
        gpu_peers.CANNY,
        batch=32,
    )
