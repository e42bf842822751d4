"""The boundary benchmark."""

import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark
from benchmarks.speed.edges import annotated_photo


@benchmark("Boundary evaluation, 9 thresholds", target=30, baseline=True)
def evaluation():
    """Both take time in proportion to the thresholds, and the peer would need minutes for 99."""
    image, truths = annotated_photo()
    strength = xpcv.edges.boundaries(image).astype(float)

    def py_edge_eval():
        from pyEdgeEval.common.binary_label import evaluate_boundaries_threshold_multiple_gts as evaluate

        return evaluate(np.arange(1, 10) / 10, strength, list(truths), max_dist=0.0075, apply_thinning=True)

    def agree(ours, theirs):
        np.testing.assert_allclose(ours.recall, theirs[0] / theirs[1], atol=0.01)
        np.testing.assert_allclose(ours.precision[:4], (theirs[2] / np.maximum(theirs[3], 1))[:4], atol=0.02)

    def ours(strength, truths):
        return xpcv.metrics.boundaries([strength], [truths], thresholds=9)

    return Benchmark((strength, truths), ours, {"pyEdgeEval": py_edge_eval}, agree)
