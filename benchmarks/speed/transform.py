"""Warping and resizing."""

import cv2
import numpy as np
from PIL import Image

import xpcv
from benchmarks import gpu_peers
from benchmarks.registry import Benchmark, benchmark, gray_photo, photo

TILT = np.array([[0.95, 0.08, 20], [-0.05, 1.02, 30], [2e-5, 1e-5, 1]])


def warp_benchmark(image):
    def agree(ours, theirs):
        """But for the rim, where OpenCV blends in the fill."""
        assert (np.abs(ours.astype(float) - theirs) > 1).mean() < 0.005

    peers = {"OpenCV": lambda: cv2.warpPerspective(image, TILT, image.shape[1::-1])}
    return Benchmark(
        (image,),
        lambda image: xpcv.transform.warp(image, TILT),
        peers,
        agree,
        gpu_peers.warp(TILT),
        batch=32 if image.ndim == 2 else 1,
    )


@benchmark("Perspective warp, float32 grey", target=1.1)
def warp_gray():
    return warp_benchmark(gray_photo().astype(np.float32))


@benchmark("Perspective warp, RGB uint8", target=0.9)
def warp_color():
    return warp_benchmark(photo())


@benchmark("Antialiased resize to a third, RGB uint8", target=1.5)
def resize():
    pillow_image = Image.fromarray(photo())
    return Benchmark(
        (photo(),),
        lambda image: xpcv.transform.resize(image, (360, 640)),
        {"Pillow": lambda: pillow_image.resize((640, 360), Image.BILINEAR)},
        lambda ours, theirs: np.testing.assert_allclose(ours, np.asarray(theirs, float), atol=1),
    )
