"""Superpixels."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, photo


def color_spread(labels):
    """The variance of the photo's colours within its regions."""
    pixels, labels = photo().reshape(-1, 3).astype(float), labels.ravel()
    sizes = np.maximum(np.bincount(labels), 1)
    return sum(((each - (np.bincount(labels, each) / sizes)[labels]) ** 2).mean() for each in pixels.T)


@benchmark("Superpixels, 400", target=3)
def superpixels():
    def opencv():
        slic = cv2.ximgproc.createSuperpixelSLIC(
            cv2.cvtColor(photo(), cv2.COLOR_RGB2Lab), cv2.ximgproc.SLIC, 72
        )
        slic.iterate(10)
        slic.enforceLabelConnectivity()
        return slic.getLabels()

    def agree(ours, theirs):
        assert 360 <= ours.max() <= 400 and color_spread(ours) < 1.1 * color_spread(theirs)

    return Benchmark(
        (photo(),), lambda image: xpcv.segment.superpixels(image, 400), {"OpenCV": opencv}, agree
    )
