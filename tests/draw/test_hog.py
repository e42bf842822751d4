import numpy as np

from xpcv import draw, features


def test_hog_rays_lie_along_the_edges(xp):
    picture = xp.run(draw.hog, features.hog(np.indices((24, 32))[0]), size=15)
    assert picture.shape == (45, 60, 3)
    assert picture[22, 17:28].min() == 255 and not picture[15:20].any()
