from pathlib import Path

import numpy as np

from tests.shared.contracts import color_photo, entry, gray_photo

entry("edges.canny", unitless=True, syncs=0, mismatch=0.0002)
entry("edges.sobel", unitless=True, syncs=0, mismatch=0.0002)
entry("edges.auto_thresholds", syncs=0)
entry(
    "edges.thin", inputs=lambda: (*gray_photo(), gray_photo()[0] * np.float32(0.02)), syncs=0, mismatch=0.0002
)
entry("edges.hysteresis", lambda f, strength: f(strength, 60, 100), gray_photo, syncs=0)


def saved(name):
    return lambda kind, image: kind.load(Path(__file__).parent / "data" / f"{name}.npz").predict(image)


# A feature within rounding of a threshold sends one patch to another leaf, which moves a few votes.
entry(
    "edges.boundaries", lambda f, image: f(image, multiscale=False), syncs=1, tolerance=0.03, mismatch=0.005
)
entry(
    "edges.StructuredForest",
    saved("StructuredForest"),
    lambda: (color_photo()[0][:24, :30],),
    tolerance=0.03,
    mismatch=0.005,
)
entry("edges.PatchClassifier", saved("PatchClassifier"), unitless=True, tolerance=1e-4, mismatch=0.002)
