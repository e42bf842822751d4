"""The main calls on a 1920×1080 photo, with their budgets of (launches, syncs).

`python -m tests.hostcupy.workloads [-v] [NAME ...]` prints the counts of these, or of contract entries.
"""

import functools
import sys

import hostcupy
import numpy as np
import skimage.data

import xpcv
from tests.shared.backends import Backend
from tests.shared.contracts import load
from xpcv.geometry import Homography

MATRIX = np.array([[0.95, 0.08, 6], [-0.07, 0.97, 14], [1e-5, 3e-5, 1]])


@functools.cache
def photo():
    return xpcv.transform.resize(skimage.data.rocket(), (1080, 1920))


def gray():
    return xpcv.color.to_gray(photo(), dtype="float32")


def moved():
    return xpcv.transform.warp(photo(), MATRIX)


def frames():
    return xpcv.color.to_gray(photo()), np.roll(xpcv.color.to_gray(photo()), -3, axis=1)


def matches():
    """2,000, half of them wrong."""
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 1080, (2000, 2))
    target = Homography(MATRIX)(source) + rng.normal(0, 0.5, source.shape)
    target[::2] = rng.uniform(0, 1080, (1000, 2))
    return source, target


MAIN_CALLS = {
    "gaussian": (lambda x: xpcv.filters.gaussian(x, 2), lambda: [gray()], (1, 0)),
    "harris": (xpcv.features.harris, lambda: [gray()], (1, 0)),
    "warp, host matrix": (lambda x: xpcv.transform.warp(x, MATRIX), lambda: [gray()], (1, 0)),
    "warp, device matrix": (xpcv.transform.warp, lambda: [gray(), MATRIX], (1, 0)),
    "label": (xpcv.regions.label, lambda: [gray() > 90], (6, 0)),
    "canny": (xpcv.edges.canny, lambda: [photo()], (7, 0)),
    "lines": (xpcv.hough.lines, lambda: [xpcv.edges.canny(photo())], (12, 1)),
    "corners": (xpcv.features.corners, lambda: [photo()], (12, 1)),
    "sift": (xpcv.features.sift, lambda: [photo()], (45, 2)),
    "match": (xpcv.features.match, lambda: [xpcv.features.sift(x) for x in (photo(), moved())], (5, 1)),
    "ransac": (lambda a, b: xpcv.fit.ransac(Homography, a, b, threshold=3), matches, (8, 2)),
    "align": (xpcv.register.align, lambda: [photo(), moved()], (160, 12)),
    "lucas_kanade": (xpcv.flow.lucas_kanade, frames, (50, 0)),
    # A strip, since its launches do not depend on the height, and a CPU takes minutes to play all its warps.
    "disparity": (xpcv.camera.disparity, lambda: [each[500:516] for each in frames()], (12, 0)),
}


def warm_counts(call, *inputs):
    call(*inputs)
    with hostcupy.counting(skip=("xpcv.backend.arrays", "xpcv.backend.primitives")) as counts:
        call(*inputs)
    return counts


def main(names, verbose):
    calls = MAIN_CALLS | {name: (entry, entry.inputs, entry.budget) for name, entry in load().items()}
    print("| Call | Launches | Syncs | Budget |\n|---|---|---|---|")
    for name in [name for name in calls if name.startswith(tuple(names))] if names else MAIN_CALLS:
        call, inputs, budget = calls[name]
        counts = warm_counts(call, *Backend("cupy").put(inputs()))
        print(f"| {name} | {counts.launches} | {counts.syncs} | {budget} |", flush=True)
        if verbose:
            print(
                *(f"{kind}: {dict(each.most_common())}" for kind, each in vars(counts).items() if each),
                sep="\n",
            )


if __name__ == "__main__":
    main([word for word in sys.argv[1:] if word != "-v"], "-v" in sys.argv)
