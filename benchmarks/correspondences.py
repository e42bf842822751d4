"""Real matches with outliers, and the peers that fit them."""

import functools

import cv2
import numpy as np

import xpcv
from benchmarks.registry import data
from xpcv.geometry import Fundamental, Homography

SETS = {Homography: ("homogr", "evd"), Fundamental: ("kusvod2", "adelaide")}
THRESHOLDS = {Homography: 3.0, Fundamental: 1.0}


@functools.cache
def scenes(name):
    """For each scene: the matches, and the true ones. Adelaide's bonython, a single plane, is left out."""
    found = {}
    for path in sorted(data("correspondences", name).glob("*.npz")):
        scene = np.load(path)
        matches = scene["x1"].astype(float), scene["x2"].astype(float)
        truth = (
            [x[scene["label"] > 0] for x in matches]
            if "label" in scene
            else (scene["check1"], scene["check2"])
        )
        found[path.stem] = matches, truth
    found.pop("bonython", None)
    return found


def distances(model, matrix, matches):
    """Transfer or Sampson distances; infinite if there is no matrix."""
    if matrix is None:
        return np.full(len(matches[0]), np.inf)
    if model is Fundamental:
        return Fundamental(matrix).distance(*matches)
    return np.linalg.norm(Homography(matrix)(matches[0]) - matches[1], axis=1)


def error(model, matrix, truth):
    return distances(model, matrix, truth).mean()


def ours(model, first, second, seed=0):
    found = xpcv.fit.ransac(model, first, second, threshold=THRESHOLDS[model], rng=seed)
    return found.model.matrix if found else None


def magsac(model, first, second):
    if model is Homography:
        return cv2.findHomography(first, second, cv2.USAC_MAGSAC, 3.0, maxIters=10000, confidence=0.999)[0]
    return cv2.findFundamentalMat(first, second, cv2.USAC_MAGSAC, 1.0, 0.999, 10000)[0]


def poselib(model, first, second):
    import poselib

    options = {"max_iterations": 10000, "min_iterations": 64, "success_prob": 0.999}
    if model is Homography:
        return poselib.estimate_homography(first, second, {**options, "max_reproj_error": 3.0})[0]
    return poselib.estimate_fundamental(first, second, {**options, "max_epipolar_error": 1.0})[0]
