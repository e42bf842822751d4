"""Detectors trained on the pedestrians' training part, and scored on the test part."""

import functools
import time

import xpcv
from benchmarks.registry import Score, data, scorer

CREDIT = "Penn-Fudan, Wang et al. 2007, with negatives from BSDS500; default threshold, IoU 0.5"


@functools.cache
def part(name):
    """Its images, their boxes, and the boxes to ignore."""
    labels = xpcv.io.read_boxes(data("pedestrians", f"{name}_boxes.csv"))
    return [xpcv.io.read(data("pedestrians", name, file)) for file in labels], *zip(
        *labels.values(), strict=True
    )


@functools.cache
def trained(kind):
    """The detector, and the minutes that it took."""
    images, boxes, ignore = part("train")
    listed = xpcv.io.read_boxes(data("pedestrians", "negatives.csv"))
    negatives, start = [xpcv.io.read(data("pedestrians", file)) for file in listed], time.perf_counter()
    detector = getattr(xpcv.detect, kind)().fit(images, boxes, ignore=ignore, negatives=negatives)
    return detector, (time.perf_counter() - start) / 60


def _scores(kind, name, target):
    (detector, minutes), (images, boxes, ignore) = trained(kind), part("test")
    ap = xpcv.metrics.detections([detector.predict(image) for image in images], boxes, ignore=ignore).ap
    yield Score(f"Pedestrians, {name}, AP", round(ap, 3), target, True, CREDIT)
    yield Score(f"Pedestrians, {name}, minutes of training", round(minutes, 1), 10, False)


@scorer
def hog_detector():
    yield from _scores("HogDetector", "HOG", 0.75)


@scorer
def parts_detector():
    yield from _scores("PartsDetector", "parts", 0.85)
