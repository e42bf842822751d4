import numpy as np

from tests.contract.registry import entry, exempt
from tests.detect.scenes import SAVED, scene


def flag():
    return (scene(7, ((8, 3, 44, 0, 0),), (50, 44))[0],)


def boxes():
    return np.array([(0, 0, 9, 9), (1, 0, 10, 9), (20, 0, 29, 9)]), np.array([0.5, 0.9, 0.1])


def predicting(name):
    return lambda kind, image: kind.load(SAVED / name).predict(image, min_size=44)


exempt("a result", "detect.Detections", "metrics.DetectionScores")
exempt("reads or writes a file", "io.read_boxes")
entry("detect.HogDetector", predicting("hog-1.npz"), flag, unitless=True, tolerance=1e-3)
entry("detect.PartsDetector", predicting("parts-1.npz"), flag, unitless=True, tolerance=1e-3)
entry("detect.suppress", inputs=boxes, images=False)
entry("metrics.iou", inputs=lambda: (boxes()[0], boxes()[0][1:]), images=False, syncs=2)
entry("metrics.detections", lambda f, *found: f([found], [[(0, 0, 9, 10)]]), boxes, images=False)
entry("draw.boxes", lambda f, image: f(image, [(3, 4, 40.2, 20.1)]), batches=False)
