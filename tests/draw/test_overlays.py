import numpy as np
import pytest

from xpcv import draw, hough

BLACK = np.zeros((40, 60), np.uint8)


@pytest.mark.parametrize("theta", [0, 0.6, np.pi / 2, 2.2])
def test_a_line_covers_the_pixels_near_it(xp, theta):
    rho = 30 * np.cos(theta) + 20 * np.sin(theta)
    line = hough.Lines(np.array([rho]), np.array([theta]), np.array([1]))
    picture = xp.run(draw.lines, BLACK, line, color=(0, 255, 0), width=3)
    y, x = np.mgrid[:40, :60]
    cover = np.clip(2 - np.abs(x * np.cos(theta) + y * np.sin(theta) - rho), 0, 1)
    np.testing.assert_allclose(picture[..., 1], 255 * cover, atol=1)
    assert picture.dtype == np.uint8 and not picture[..., ::2].any()


def test_nothing_to_draw_gives_the_picture(xp):
    far_or_broken = np.array([[(-90, -9), (-5, -70)], [(np.nan, 0), (5, 5)], [(1e12, 0), (1e12, 9)]])
    for found in (np.zeros((0, 2, 2)), far_or_broken):
        assert (xp.run(draw.segments, np.full((9, 9), 0.4), found) == 102).all()


def test_a_batch_takes_a_list(xp):
    pictures = xp.run(draw.points, np.stack([BLACK, BLACK]), [np.array([[10.0, 20.0]]), np.zeros((0, 2))])
    assert pictures[0, 20, 10, 0] == 255 and not pictures[1].any()
