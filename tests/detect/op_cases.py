import numpy as np

from tests.shared.ops import case
from xpcv.detect._pyramid import place_features
from xpcv.detect._sliding_window import best_placements, score_windows


@case(place_features, examples=5)
def cells(make):
    histograms = make.values((make.each(1, 2, 7), make.choice(1, 3, 9), 18)) ** 4
    faint = np.array([make.choice(0, 1e9)], np.float32)
    return faint, 4, [histograms, histograms[:1]], [(2, 1), (0, 3)], (10, 13), 0.2


@case(score_windows, examples=5)
def windows(make):
    filters = make.values((make.each(1, 2, 5), make.choice(1, 3), make.choice(1, 4), 32)) - 128
    return make.values((make.choice(3, 6), make.choice(9, 12, 21), 32)), filters


@case(best_placements, examples=5)
def placements(make):
    rows, columns = make.choice(1, 4), make.each(1, 5, 35)
    anchors = make.rng.integers(0, 4, (3, 2))
    return (
        make.values((3, 2 * rows + 10, 2 * columns + 10)),
        anchors,
        -make.values((3, 2, 9)),
        (rows, columns),
    )
