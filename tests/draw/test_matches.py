import numpy as np
import pytest

from xpcv import draw


def test_matches_join_points_across_the_pair(xp):
    a, b = np.zeros((9, 10), np.uint8), np.full((7, 12, 3), 50, np.uint8)
    picture = xp.run(draw.matches, a, b, [(2, 3)], [(6, 3)], color=(255, 0, 0), width=1)
    assert np.all(picture[3, 2:17] == (255, 0, 0)) and np.all(picture[0, 10:] == 50) and not picture[8].any()
    with pytest.raises(ValueError, match="pair up"):
        xp.run(draw.matches, a, b, [(2, 3)], [])
