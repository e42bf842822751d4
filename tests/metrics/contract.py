import numpy as np

from tests.detect.contract import boxes
from tests.shared.contracts import color_photo, entry, exempt
from tests.shared.support import photo


def vectors():
    return (photo()[8:40, 30:70, :2] / 20 - 6,)


def strength_and_truths():
    rng = np.random.default_rng(0)
    return rng.random((30, 40)) ** 8, rng.random((2, 30, 40)) < 0.1


exempt("a result", "metrics.BoundaryScores")
entry(
    "metrics.boundaries",
    lambda f, a, b: f([a], [b], thresholds=5, tolerance=0.04),
    strength_and_truths,
    images=False,
    budget=(3, 2),
)


exempt("a result", "metrics.DetectionScores")
entry(
    "metrics.iou", inputs=lambda: (boxes()[0], boxes()[0][1:]), images=False, whole_batch=True, budget=(32, 2)
)
entry(
    "metrics.detections", lambda f, *found: f([found], [[(0, 0, 9, 10)]]), boxes, images=False, budget=(86, 6)
)


entry(
    "metrics.endpoint_error",
    inputs=lambda: (*vectors(), vectors()[0][::-1].copy()),
    whole_batch=True,
    budget=(12, 0),
)
entry("metrics.psnr", inputs=lambda: (*color_photo(), color_photo()[0] // 2), budget=(19, 0))
entry("metrics.ssim", inputs=lambda: (*color_photo(), color_photo()[0] // 2), budget=(39, 0))
