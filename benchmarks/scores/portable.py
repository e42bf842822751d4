"""The array-API code alone, with the kernels off, beside scikit-image."""

import time

import numpy as np
import skimage

import xpcv
from benchmarks import timing
from benchmarks.registry import Score, gray_photo, scorer


@scorer
def without_kernels():
    image = gray_photo().astype(np.float32)
    matrix = np.array([[0.9, 0.1, 20], [-0.05, 1, 10], [2e-5, 1e-5, 1]])
    jobs = {
        "Gaussian": (
            lambda: xpcv.filters.gaussian(image, 2),
            lambda: skimage.filters.gaussian(image, 2, mode="mirror"),
        ),
        "Sobel": (lambda: xpcv.filters.sobel(image).magnitude, lambda: skimage.filters.sobel(image)),
        "Median 5×5": (
            lambda: xpcv.filters.median(image, 5),
            lambda: skimage.filters.median(image, np.ones((5, 5))),
        ),
        "Warp": (
            lambda: xpcv.transform.warp(image, matrix),
            lambda: skimage.transform.warp(image, np.linalg.inv(matrix)),
        ),
        "Canny": (
            lambda: xpcv.edges.canny(image, low=4, high=10),
            lambda: skimage.feature.canny(image, 1, 32, 80),
        ),
    }
    for name, (ours, theirs) in jobs.items():
        runs = {"ours": timing.without_kernels(ours), "theirs": theirs}
        times = timing.interleaved(runs, timing.host_clock(time.process_time), 1)
        yield Score(
            f"{name} with kernels off, times scikit-image's time",
            round(times["ours"] / times["theirs"], 2),
            3,
            higher=False,
        )
