"""The accuracy of alignment, and the memory that SIFT and matching take."""

import tracemalloc

import numpy as np

import xpcv
from benchmarks.registry import Score, photo, scorer
from benchmarks.scores.overhead import peak_bytes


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
