"""The accuracy of `align` on the Oxford pairs."""

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer

OXFORD = "boat, graf and leuven of Mikolajczyk et al. 2005; mean error at the image's corners"


def corner_error(estimate, truth, shape):
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (shape[1] - 1, shape[0] - 1)
    return np.linalg.norm(estimate(corners) - xpcv.geometry.Homography(truth)(corners), axis=1).mean()


def oxford_errors():
    """One for each pair, and NaN where `align` says that it failed."""
    errors = []
    for scene in ("boat", "graf", "leuven"):
        first = xpcv.io.read(data("homography", scene, "img1.png"))
        for index in range(2, 7):
            found = xpcv.register.align(first, xpcv.io.read(data("homography", scene, f"img{index}.png")))
            truth = np.loadtxt(data("homography", scene, f"H1to{index}p.txt"))
            errors.append(corner_error(found.model, truth, first.shape) if found else np.nan)
    return np.array(errors)


@scorer
def oxford():
    errors = oxford_errors()
    for pixels, target in ((1, 9), (3, 11), (5, 12)):
        yield Score(
            f"Oxford pairs under {pixels} px, of 15", int((errors < pixels).sum()), target, True, OXFORD
        )
    yield Score(
        "Oxford pairs over 20 px off yet called a success", int((errors > 20).sum()), 0, False, OXFORD
    )
