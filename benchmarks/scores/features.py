"""The accuracy of alignment, and the memory that SIFT and matching take."""

import tracemalloc

import numpy as np

import xpcv
from benchmarks.registry import Score, data, photo, scorer
from benchmarks.scores.overhead import peak_bytes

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


@scorer
def sift_memory():
    yield Score(
        "SIFT, peak bytes per pixel",
        round(peak_bytes(xpcv.features.sift, photo()) / (1920 * 1080)),
        120,
        False,
    )


@scorer
def large_match():
    """Real descriptors with noise, against the same in reverse order with other noise."""
    rng, few = np.random.default_rng(0), xpcv.features.sift(photo()).descriptors
    rows = few[rng.integers(len(few), size=100_000)] + 0.02 * rng.standard_normal((100_000, 128), np.float32)
    others = rows[::-1] + 0.005 * rng.standard_normal(rows.shape, np.float32)
    tracemalloc.start()
    found = xpcv.features.match(rows, others)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.all(found.pairs.sum(axis=1) == 99_999) and len(found) == 100_000
    yield Score(
        "Matching 100,000 × 100,000, peak memory over the input's",
        round(peak / (2 * rows.nbytes), 1),
        3,
        False,
    )
