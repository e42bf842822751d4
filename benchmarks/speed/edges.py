"""The structured forest and the boundary benchmark."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Contest, contest, data


def annotated_photo():
    truths = xpcv.io.read_annotations(data("bsds500", "groundTruth", "val", "101087.npz"))
    return xpcv.io.read(data("bsds500", "images", "val", "101087.jpg")), truths


@contest("Structured forest, 481×321, one scale", target=0.5, yardstick=True)
def forest():
    image, truths = annotated_photo()

    def agree(ours, theirs):
        assert xpcv.metrics.boundaries([ours], [truths], thresholds=9).ods > 0.7 and len(theirs[0]) > 100

    peers = {"OpenCV's SIFT, as a yardstick": lambda: cv2.SIFT_create().detectAndCompute(image, None)}
    return Contest((image,), lambda image: xpcv.edges.boundaries(image, multiscale=False), peers, agree)


@contest("Boundary evaluation, 9 thresholds", target=30, yardstick=True)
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

    return Contest((strength, truths), ours, {"pyEdgeEval": py_edge_eval}, agree)
