import numpy as np

from tests.detect.scenes import SAVED, scene
from tests.shared.contracts import entry, exempt


def flag():
    return (scene(7, ((8, 3, 44, 0, 0),), (50, 44))[0],)


def boxes():
    return np.array([(0, 0, 9, 9), (1, 0, 10, 9), (20, 0, 29, 9)]), np.array([0.5, 0.9, 0.1])


def predicting(name):
    return lambda kind, image: kind.load(SAVED / name).predict(image, min_size=44)


exempt("a result", "detect.Detections")
entry("detect.HogDetector", predicting("hog-1.npz"), flag, unitless=True, tolerance=1e-3, budget=(38, 2))
entry("detect.PartsDetector", predicting("parts-1.npz"), flag, unitless=True, tolerance=1e-3, budget=(71, 5))
entry("detect.suppress", inputs=boxes, images=False, budget=(2, 1))
