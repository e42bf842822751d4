"""What circles and general shapes share."""

import numpy as np
import pytest

from xpcv.hough._offset_voting import apart, find_centers, suppress_overlaps


@pytest.mark.parametrize("votes", [900, 30_000, 2**16 + 5])
def test_a_cell_may_hold_any_number_of_votes(votes):
    xy = np.repeat([[4.0, 6.0], [14.0, 3.0], [9.0, 9.0]], [votes, votes - 1, votes - 3], axis=0)
    zeros, unturned = np.zeros(len(xy), np.int32), np.broadcast_to([1.0, 0.0], xy.shape)
    found = find_centers(xy, zeros, unturned, zeros, np.ones((1, 1, 2)), (1, 14, 20), 1.0, 0.75, votes - 2, 5)
    np.testing.assert_allclose(found, [[[5, 7], [15, 4]]])


@pytest.mark.parametrize("count", [0, 40, 400])
def test_overlaps_are_suppressed_as_by_comparing_all_pairs(count):
    rng = np.random.default_rng(count)
    rows, votes = rng.uniform(0, 60, (count, 2)), rng.integers(0, 20, count)
    order = np.argsort(-votes, kind="stable")
    expected = [row for i, row in enumerate(order) if not (apart(rows[order[:i]], rows[row]) < 5).any()]
    assert suppress_overlaps(rows, votes, lambda a, b: apart(a, b) < 5, rows[:, 0], 5).tolist() == expected
