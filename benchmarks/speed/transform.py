"""Warping and resizing."""

import cv2
import numpy as np
from PIL import Image

import xpcv
from benchmarks.registry import Contest, contest, gray_photo, photo

TILT = np.array([[0.95, 0.08, 20], [-0.05, 1.02, 30], [2e-5, 1e-5, 1]])


def warp_contest(image):
    def agree(ours, theirs):
        """But for the rim, where OpenCV blends in the fill."""
        assert (np.abs(ours.astype(float) - theirs) > 1).mean() < 0.005

    peers = {"OpenCV": lambda: cv2.warpPerspective(image, TILT, image.shape[1::-1])}
    return Contest((image,), lambda image: xpcv.transform.warp(image, TILT), peers, agree)


@contest("Perspective warp, float32 grey", target=1.1)
def warp_gray():
    return warp_contest(gray_photo().astype(np.float32))


@contest("Perspective warp, RGB uint8", target=0.9)
def warp_color():
    return warp_contest(photo())


@contest("Antialiased resize to a third, RGB uint8", target=1.5)
def resize():
    picture = Image.fromarray(photo())
    return Contest(
        (photo(),),
        lambda image: xpcv.transform.resize(image, (360, 640)),
        {"Pillow": lambda: picture.resize((640, 360), Image.BILINEAR)},
        lambda ours, theirs: np.testing.assert_allclose(ours, np.asarray(theirs, float), atol=1),
    )
