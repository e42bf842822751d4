import numpy as np

from xpcv import features, hough


def test_rows_give_their_columns(xp):
    circles = xp.put(hough.Circles(np.array([[1.0, 2], [3, 4]]), *np.array([[5.0, 6], [7, 8], [0.5, 1]])))
    table = {name: column.tolist() for name, column in circles.columns().items()}
    assert table == {"x": [1, 3], "y": [2, 4], "radii": [5, 6], "votes": [7, 8], "coverage": [0.5, 1]}


def test_a_repr_shows_few_numbers_and_counts_many():
    assert repr(features.Matches(np.zeros((20, 2), "int32"), np.ones(20, "float32"))) == (
        "Matches(pairs=<int32 20 × 2>, distances=<float32 20>)"
    )
    assert repr(features.Matches(np.array([[0, 3]]), np.array([1 / 3]))) == (
        "Matches(pairs=[[0, 3]], distances=[0.3333])"
    )
