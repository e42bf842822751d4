from pathlib import Path

import numpy as np

from tests.contract.registry import color_photo, entry, exempt


def strength_and_truths():
    rng = np.random.default_rng(0)
    return rng.random((30, 40)) ** 8, rng.random((2, 30, 40)) < 0.1


exempt("a result", "metrics.BoundaryScores")
exempt("reads or writes a file", "io.read_annotations")
exempt("plots a result", "draw.curve")
entry(
    "metrics.boundaries",
    lambda f, a, b: f([a], [b], thresholds=5, tolerance=0.04),
    strength_and_truths,
    images=False,
)
entry("draw.boundary_errors", lambda f, a, b: f(a, b, threshold=0.3), strength_and_truths, images=False)


def saved(name):
    return lambda kind, image: kind.load(
        Path(__file__).parents[2] / "edges" / "format1" / f"{name}.npz"
    ).predict(image)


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
