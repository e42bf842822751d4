"""From a photo to its lines."""

import cv2
import numpy as np
from scipy import ndimage

import xpcv
from benchmarks.registry import Contest, contest, gray_photo, photo


def opencv_canny(gray, low, high):
    """OpenCV's thresholds are on the raw Sobel response, which is 8 times the gradient."""
    return cv2.Canny(cv2.GaussianBlur(gray, (9, 9), 1), 8 * low, 8 * high, L2gradient=True)


def cupyx_gaussian(image):
    from cupyx.scipy import ndimage

    return ndimage.gaussian_filter(image, 2, mode="mirror")


def cucim_canny(image):
    from cucim.skimage import feature

    return feature.canny(image, 1, 32, 80)


def kornia_canny(image):
    import kornia
    import torch

    return kornia.filters.canny(torch.from_dlpack(image)[None, None] / 255, 32 / 255, 80 / 255, (9, 9))


def same_lines(ours, theirs):
    """Most of our strongest lines are among OpenCV's, which repeats each line many times."""
    rho, theta = theirs.reshape(len(theirs), -1)[:, :2].T
    turn = ours.theta[:10, None] - theta
    near = (np.abs(np.sin(turn)) < 0.02) & (np.abs(ours.rho[:10, None] - np.sign(np.cos(turn)) * rho) < 20)
    assert len(ours) >= 10 and near.any(axis=1).mean() >= 0.8


@contest("Gaussian, σ 2, float32", target=1.3)
def gaussian():
    image = gray_photo().astype(np.float32)
    return Contest(
        (image,),
        lambda image: xpcv.filters.gaussian(image, 2),
        {"OpenCV": lambda: cv2.GaussianBlur(image, (17, 17), 2)},
        lambda ours, theirs: np.testing.assert_allclose(ours, theirs, atol=1e-3),
        {"cupyx": cupyx_gaussian},
    )


@contest("Canny, σ 1, uint8", target=1.1)
def canny():
    def agree(ours, theirs):
        assert abs(ours.sum() / (theirs > 0).sum() - 1) < 0.05
        assert ndimage.binary_dilation(theirs, np.ones((3, 3)))[ours].mean() > 0.97

    return Contest(
        (gray_photo(),),
        lambda image: xpcv.edges.canny(image, low=4, high=10),
        {"OpenCV": lambda: opencv_canny(gray_photo(), 4, 10)},
        agree,
        {"cuCIM": cucim_canny, "Kornia": kornia_canny},
    )


@contest("Hough lines, 180 angles", target=3)
def hough_lines():
    edges = xpcv.edges.canny(gray_photo())
    peers = {"OpenCV": lambda: cv2.HoughLines(edges.view(np.uint8), 1, np.pi / 180, 200)}
    return Contest((edges,), lambda edges: xpcv.hough.lines(edges, count=20), peers, same_lines)


@contest("Photo to lines", target=2)
def photo_to_lines():
    low, high = map(float, xpcv.edges.auto_thresholds(photo()))

    def opencv():
        return cv2.HoughLines(
            opencv_canny(cv2.cvtColor(photo(), cv2.COLOR_RGB2GRAY), low, high), 1, np.pi / 180, 200
        )

    return Contest(
        (photo(),),
        lambda image: xpcv.hough.lines(xpcv.edges.canny(image), count=20),
        {"OpenCV": opencv},
        same_lines,
    )
