"""Semi-global matching."""

import functools

import cv2
import numpy as np
import skimage.data

import xpcv
from benchmarks.registry import Benchmark, benchmark


def stereo_benchmark(levels, mode):
    """The motorcycle pair, tiled to 1920×1080 at the size at which its disparities fill the levels."""
    pair = []
    for image in skimage.data.stereo_motorcycle()[:2]:
        gray = cv2.resize(
            xpcv.color.to_gray(image), None, fx=levels / 64, fy=levels / 64, interpolation=cv2.INTER_CUBIC
        )
        pair.append(np.ascontiguousarray(np.tile(gray, (3, 3))[:1080, :1920]))
    matcher = cv2.StereoSGBM.create(0, levels, 3, 72, 288, 1, 63, 10, 100, 2, mode)

    def agree(ours, theirs):
        both = ours.valid & (theirs >= 0)
        assert both.mean() > 0.6 and (np.abs(ours.values - theirs / 16)[both] < 2).mean() > 0.93

    ours = functools.partial(xpcv.camera.disparity, max_disparity=levels - 1)
    return Benchmark(tuple(pair), ours, {"OpenCV SGBM": lambda: matcher.compute(*pair)}, agree)


for levels in (64, 128):
    benchmark(f"Disparity, {levels} levels", target=2)(
        functools.partial(stereo_benchmark, levels, cv2.STEREO_SGBM_MODE_HH)
    )
benchmark("Disparity, 128 levels, against three paths", target=2, baseline=True)(
    functools.partial(stereo_benchmark, 128, cv2.STEREO_SGBM_MODE_SGBM_3WAY)
)
