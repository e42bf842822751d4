import numpy as np
import skimage.data

from tests.hough.test_lines import drawn
from xpcv import edges, hough


def test_segments_have_the_right_ends(xp):
    truth = [[(5, 8), (110, 30)], [(20, 100), (90, 40)], [(100, 50), (104, 110)], [(10, 120), (40, 120)]]
    image = drawn((128, 128), *truth, [(60, 5), (64, 5)])
    image[120, 20:22] = False
    found = xp.run(hough.segments, image)
    np.testing.assert_allclose(found, truth, atol=1)
    assert len(xp.run(hough.segments, image, max_gap=1, min_length=5)) == 5


def test_texture_has_no_segments_but_hides_none(xp):
    grass = skimage.data.grass()[: 160 if xp.is_slow else None, : 160 if xp.is_slow else None].copy()
    assert len(xp.run(hough.segments, edges.canny(grass), min_length=29)) <= 10
    grass[80:84, 10:-10] = 255
    (x0, y0), (x1, y1) = xp.run(hough.segments, edges.canny(grass), min_length=29)[0]
    assert x1 - x0 > len(grass) - 30 and abs(y0 - 81.5) < 3.5 and abs(y1 - y0) < 1
