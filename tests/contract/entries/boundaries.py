import numpy as np

from tests.contract.registry import entry, exempt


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
