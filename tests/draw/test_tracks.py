import numpy as np

from xpcv import draw


def test_each_track_has_a_trail_and_a_colour_of_its_own(xp):
    points, ids = [[(2, 5), (2, 15)], [], [(28, 15), (28, 5)]], [[0, 1], [], [1, 0]]
    drawn = xp.run(lambda image: draw.tracks(image, points, ids, width=1), np.zeros((20, 32), np.uint8))
    assert np.flatnonzero(drawn[:, 15].any(axis=1)).tolist() == [5, 15]
    assert (drawn[5, 3:28] == drawn[5, 15]).all() and (drawn[5, 15] != drawn[15, 15]).any()
    assert drawn[6, 28].any() and not drawn[6, 2].any()
