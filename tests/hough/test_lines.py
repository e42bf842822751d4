import numpy as np
import pytest
import skimage.data
import skimage.draw

import xpcv
from tests.shared.support import photo
from xpcv import edges, filters, hough


def drawn(shape, *segments):
    image = np.zeros(shape, bool)
    for (x0, y0), (x1, y1) in segments:
        image[skimage.draw.line(y0, x0, y1, x1)] = True
    return image


def test_a_short_upright_line_is_one_line(xp):
    image = drawn((60, 50), [(20, 25), (20, 36)])
    for picture, theta in ((image, 0), (image.T, np.pi / 2)):
        found = xp.run(hough.lines, picture)
        assert (found.rho.tolist(), found.theta.tolist(), found.votes.tolist()) == ([20], [theta], [12])


@pytest.mark.parametrize("steps", [{"rho_step": 0.5}, {"rho_step": 6}, {"theta_step": 0.2}])
def test_steps_do_not_move_a_line(xp, steps):
    found = xp.run(hough.lines, drawn((64, 64), [(20, 0), (20, 63)]), **steps)
    assert (found.rho.tolist(), found.theta.tolist()) == ([20], [0])


@pytest.mark.parametrize("degrees", [0.4, 17.3, 45, 89.5, 133.7, 179.6])
@pytest.mark.parametrize("guided", [False, True])
def test_lines_are_finer_than_the_bins(xp, degrees, guided):
    side = 128 if xp.is_slow else 600
    theta, (y, x) = np.radians(degrees), np.mgrid[:side, :side] - side / 2 + 0.3
    image = np.clip(x * np.cos(theta) + y * np.sin(theta), -1, 1).astype(np.float32)
    direction = filters.gradient(image).direction if guided else None
    found = xp.run(hough.lines, edges.canny(image), direction=direction)
    assert len(found) == 1 and abs(np.sin(found.theta[0] - theta)) < 1 / side
    assert abs((side / 2 - 0.3) * (np.cos(found.theta[0]) + np.sin(found.theta[0])) - found.rho[0]) < 0.36


def test_order_count_and_threshold(xp):
    image = drawn((100, 100), [(10, 5), (10, 94)], [(16, 5), (16, 74)], [(0, 50), (49, 50)])
    assert xp.run(hough.lines, image).votes.tolist() == [90, 70, 50]
    assert xp.run(hough.lines, image, count=2).rho.tolist() == pytest.approx([10, 16], abs=0.1)
    assert xp.run(hough.lines, image, threshold=70).votes.tolist() == [90, 70]


def test_a_dotted_line_is_found_in_noise_and_noise_alone_gives_nothing(xp):
    noise = np.random.default_rng(0).random((128, 128)) < 0.03
    assert len(xp.run(hough.lines, noise)) == 0
    noise[40, ::3] = True
    found = xp.run(hough.lines, noise)
    assert len(found) == 1 and (found.rho[0], found.theta[0]) == pytest.approx((40, np.pi / 2), abs=0.3)


def test_nothing_found_is_empty(xp):
    blank = np.zeros((20, 30), bool)
    assert xp.run(hough.lines, blank).rho.shape == (0,) and xp.run(hough.segments, blank).shape == (0, 2, 2)
    some, none = xp.run(hough.lines, np.stack([np.eye(20, 30, dtype=bool), blank]))
    assert (len(some), len(none)) == (1, 0)


@pytest.mark.parametrize("space", ["polar", "slope_intercept"])
def test_accumulator_equals_brute_force(xp, space):
    image = np.random.default_rng(0).random((30, 45)) < 0.05
    found = xp.run(hough.accumulate, image, space=space, rho_step=0.7071, theta_step=0.1, slope_step=0.2137)
    y, x = np.nonzero(image)
    for column, value in zip(found.votes.T, found.columns, strict=True):
        rows = x * np.cos(value) + y * np.sin(value) if space == "polar" else y - value * x
        nearest = np.abs(rows[:, None] - found.rows).argmin(axis=1)
        np.testing.assert_array_equal(column, np.bincount(nearest, minlength=len(found.rows)))


def test_huge_accumulators_are_refused():
    with pytest.raises(ValueError, match="XPCV_MAX_BINS"):
        hough.lines(np.eye(500), rho_step=0.001, theta_step=0.0001)


@pytest.mark.parametrize("function", [hough.lines, hough.segments])
def test_a_photo_is_not_taken_for_its_edges(xp, function):
    with pytest.raises(ValueError, match="canny"):
        xp.run(function, np.full((50, 50), 99, np.uint8))


def test_a_launch_pad_has_its_towers_and_no_line_across_the_sky(xp):
    found = xp.run(hough.lines, edges.canny(skimage.data.rocket()))
    # Everything straight and long stands within 10° of upright, but for the pad at the bottom.
    upright, is_pad = np.abs(np.cos(found.theta)) > 0.98, (found.rho > 400) & (np.sin(found.theta) > 0.99)
    assert np.all(upright | is_pad)
    x = ((found.rho - 200 * np.sin(found.theta)) / np.cos(found.theta))[upright]
    for tower in (30, 81, 189, 203, 311, 332, 448, 587):
        assert np.abs(x - tower).min() < 4


def test_count_only_cuts_the_list(xp):
    image = edges.canny(photo("camera"))
    every = xp.run(hough.lines, image)
    assert 2 < len(every) < 99
    for count in (0, 2, 99):
        np.testing.assert_array_equal(xp.run(hough.lines, image, count=count).rho, every.rho[:count])


def test_dashed_and_dotted_lines_stay_beside_a_solid_one(xp):
    image, x = np.zeros((90, 200), bool), np.arange(200)
    image[10], image[45], image[80] = True, x % 20 < 8, x % 4 == 0
    assert xp.run(hough.lines, image).rho.tolist() == [10, 45, 80]


def test_texture_and_stray_pixels_have_no_lines():
    rng = np.random.default_rng(0)
    smooth = filters.gaussian(rng.random((500, 500)), 3)
    for image in (edges.canny(skimage.data.gravel()), edges.canny(smooth), rng.random((500, 500)) < 0.0003):
        assert len(hough.lines(image)) == 0


@pytest.mark.parametrize("degrees", [20.5, 71.5, 112.45])
def test_a_long_line_between_two_angles_gets_all_its_votes(degrees):
    theta, (y, x) = np.radians(degrees), np.mgrid[-700:700, -700:700]
    (found,) = hough.lines(edges.canny(np.float32(np.clip(x * np.cos(theta) + y * np.sin(theta), -1, 1))))
    assert found.votes > 1390 and abs(found.theta - theta) * 700 < 0.2


@pytest.mark.parametrize("side", [30, 41, 60])
def test_a_staircase_gives_the_line_that_settled_and_not_a_tilted_one(xp, side):
    found = xp.run(lambda image: xpcv.hough.lines(xpcv.edges.canny(image)), np.tri(side))
    assert found.theta.tolist() == pytest.approx([3 * np.pi / 4], abs=0.003)
