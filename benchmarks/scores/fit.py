"""The accuracy of RANSAC and ICP."""

import numpy as np

from benchmarks import scans
from benchmarks.correspondences import SETS, error, magsac, ours, scenes
from benchmarks.registry import Score, scorer
from xpcv.geometry import Homography

TARGETS = {"homogr": 0.95, "evd": 3.12, "kusvod2": 0.58, "adelaide": 0.34}
CREDITS = {
    "homogr": "Lebeda, Matas and Chum 2012",
    "evd": "Mishkin, Matas and Perdoch 2015",
    "kusvod2": "Lebeda, Matas and Chum 2012",
    "adelaide": "Wong, Chin, Yu and Suter 2011",
}


def magsac_errors(model, matches, truth):
    """OpenCV takes no seed, so the matches are shuffled instead."""
    orders = [np.random.default_rng(seed).permutation(len(matches[0])) for seed in range(10)]
    return [error(model, magsac(model, *(x[order] for x in matches)), truth) for order in orders]


@scorer
def ransac():
    far_off = peers_far_off = 0
    for model, names in SETS.items():
        for name in names:
            runs = scenes(name).values()
            errors = np.array(
                [[error(model, ours(model, *m, seed), truth) for seed in range(10)] for m, truth in runs]
            )
            note = f"The median of 10 seeds, then of scenes. Data: {CREDITS[name]}."
            value = float(np.median(np.median(errors, axis=1)))
            yield Score(f"RANSAC {model.__name__} on {name}, px", value, TARGETS[name], False, note)
            if model is Homography:
                far_off += int((errors > 5).sum())
                peers_far_off += int((np.array([magsac_errors(model, *run) for run in runs]) > 5).sum())
    note = "Of 150 runs on homogr and evd. OpenCV's MAGSAC has 16."
    yield Score("RANSAC Homography, runs over 5 px off", far_off, peers_far_off, False, note)


@scorer
def icp():
    def errors(index, start):
        return scans.errors(index, scans.ours(*scans.pair(index)[:2], start))

    near = np.array([errors(index, start) for index in range(4) for start in scans.near_starts(index)])
    far = np.array([errors(index, None) for index in range(4)])
    note = "Success is under 1° and 1 mm. Data: Stanford Computer Graphics Laboratory."
    yield Score(
        "ICP from 10° and 10 mm off, successes of 12", int((near < 1).all(axis=1).sum()), 12, True, note
    )
    yield Score(
        "ICP from 10° and 10 mm off, median error in degrees", float(np.median(near[:, 0])), 0.12, False, note
    )
    yield Score("ICP from the identity, successes of 4", int((far < 1).all(axis=1).sum()), 3, True, note)
