import numpy as np
import pytest

from xpcv import draw, features


def test_matches_join_points_across_the_pair(xp):
    a, b = np.zeros((9, 10), np.uint8), np.full((7, 12, 3), 50, np.uint8)
    picture = xp.run(draw.matches, a, b, [(2, 3)], [(6, 3)], color=(255, 0, 0), width=1)
    assert np.all(picture[3, 2:17] == (255, 0, 0)) and np.all(picture[0, 10:] == 50) and not picture[8].any()
    with pytest.raises(ValueError, match="pair up"):
        xp.run(draw.matches, a, b, [(2, 3)], [])


def test_hog_rays_lie_along_the_edges(xp):
    picture = xp.run(draw.hog, features.hog(np.indices((24, 32))[0]), size=15)
    assert picture.shape == (45, 60, 3)
    assert picture[22, 17:28].min() == 255 and not picture[15:20].any()
