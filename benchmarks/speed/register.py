"""Aligning and stitching photos."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, gray_photo
from benchmarks.scores.register import corner_error, read_ring
from benchmarks.speed.features import opencv_matches, second_view


@benchmark("Two photos to a homography", target=1.5)
def two_photos():
    images, truth = (gray_photo(), second_view()[0]), second_view()[1]

    def opencv():
        (a, descriptors_a), (b, descriptors_b) = (cv2.SIFT_create().detectAndCompute(x, None) for x in images)
        pairs = opencv_matches(descriptors_a, descriptors_b)
        source, destination = cv2.KeyPoint_convert(a)[pairs[:, 0]], cv2.KeyPoint_convert(b)[pairs[:, 1]]
        return cv2.findHomography(source, destination, cv2.USAC_MAGSAC, 3)[0]

    def agree(ours, theirs):
        errors = [
            corner_error(xpcv.geometry.Homography(x), truth, (1080, 1920)) for x in (ours.model, theirs)
        ]
        assert errors[0] <= errors[1] < 1

    return Benchmark(images, xpcv.register.align, {"OpenCV": opencv}, agree)


@benchmark("A 360° panorama of 18 photos", target=2)
def ring():
    photos = read_ring("parrington")

    def agree(ours, theirs):
        assert abs(ours.image.shape[1] / (2 * np.pi * 707) - 1) < 0.01  # the whole ring
        assert theirs.shape[1] > 4 * photos[0].shape[1]  # it may leave photos out

    peers = {"OpenCV": lambda: cv2.Stitcher_create().stitch(photos)[1]}
    return Benchmark(tuple(photos), lambda *each: xpcv.register.stitch(each), peers, agree)


@benchmark("Phase correlation, 1080p", target=2)
def shift():
    fixed = gray_photo().astype(np.float32)
    moving = np.roll(fixed, (7, -12), (0, 1))

    def agree(ours, theirs):
        np.testing.assert_allclose(ours.model.translation, theirs[0], atol=0.1)

    peers = {"OpenCV": lambda: cv2.phaseCorrelate(moving, fixed)}
    return Benchmark((moving, fixed), xpcv.register.phase_correlation, peers, agree)
