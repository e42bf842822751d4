import functools
from pathlib import Path

import numpy as np

from tests.shared.contracts import color_photo, entry, gray_photo

entry("edges.canny", unitless=True, whole_batch=True, budget=(7, 0), mismatch=0.0002)
entry("edges.sobel", unitless=True, whole_batch=True, budget=(13, 0), mismatch=0.0002)
entry("edges.auto_thresholds", whole_batch=True, budget=(4, 0))
entry(
    "edges.thin",
    inputs=lambda: (*gray_photo(), gray_photo()[0] * np.float32(0.02)),
    whole_batch=True,
    budget=(38, 0),
    mismatch=0.0002,
)
entry(
    "edges.hysteresis", lambda f, strength: f(strength, 60, 100), gray_photo, whole_batch=True, budget=(13, 0)
)


def saved(name):
    load = functools.cache(lambda kind: kind.load(Path(__file__).parent / "data" / f"{name}.npz"))
    return lambda kind, image: load(kind).predict(image)


# A feature within rounding of a threshold sends one patch to another leaf, which moves a few votes.
entry(
    "edges.boundaries",
    lambda f, image: f(image, multiscale=False),
    whole_batch=True,
    budget=(32, 0),
    tolerance=0.03,
    mismatch=0.005,
)
entry(
    "edges.StructuredForest",
    saved("StructuredForest"),
    lambda: (color_photo()[0][:24, :30],),
    tolerance=0.03,
    mismatch=0.005,
    budget=(84, 0),
)
entry(
    "edges.PatchClassifier",
    saved("PatchClassifier"),
    unitless=True,
    tolerance=1e-4,
    mismatch=0.002,
    budget=(51, 0),
)
