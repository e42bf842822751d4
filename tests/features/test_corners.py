import numpy as np
import pytest
from scipy import ndimage, spatial

from tests.shared.support import photo
from xpcv import features

METHODS = pytest.mark.parametrize("method", ["harris", "shi_tomasi"])


@METHODS
def test_a_junction_between_pixels_is_one_corner(xp, method):
    board = np.kron(np.eye(2), np.full((16, 16), 255)).astype(np.uint8)
    np.testing.assert_allclose(xp.run(features.corners, board, method=method).xy, [[15.5, 15.5]], atol=0.01)


@METHODS
def test_the_corners_of_a_turned_square_are_at_its_tips(xp, method):
    y, x = (np.mgrid[:512, :512] - 3.5) / 8
    turn = np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
    inside = np.abs(np.stack([x - 31.3, y - 30.6], -1) @ turn.T).max(-1) < 15
    found = xp.run(features.corners, inside.reshape(64, 8, 64, 8).mean((1, 3)), method=method, count=4)
    tips = np.array([[15, 15], [15, -15], [-15, 15], [-15, -15]]) @ turn + [31.3, 30.6]
    assert spatial.KDTree(found.xy).query(tips)[0].max() < 0.3


@METHODS
def test_shading_noise_and_outlines_make_no_corners(xp, method):
    y, x = np.mgrid[:48, :48].astype(np.float32)
    noise = np.random.default_rng(0).normal(100, 5, x.shape)
    edge = ndimage.gaussian_filter(1.0 * (x + y > 40), 1, mode="nearest")
    for image in (0 * x + 7, x, 2 * x + y, noise, edge, x[:4, :4]):
        assert xp.run(features.corners, image, method=method).xy.shape == (0, 2)
    assert len(xp.run(features.corners, 2 * x + y, method=method, mask=(x > 20) & (y > 20))) == 0


def test_threshold_is_in_the_units_of_the_response(xp):
    every = xp.run(features.corners, photo())
    assert np.all(np.diff(every.response) <= 0)
    assert every.response[0] == pytest.approx(features.harris(photo())[3:-3, 3:-3].max(), rel=1e-4)
    assert len(xp.run(features.corners, photo(), threshold=every.response[9:11].mean())) == 10


def test_a_hot_pixel_and_tiny_units_change_little(xp):
    image = photo("camera").astype(np.float32)
    expected = features.corners(image).xy
    image[5, 5] = 1e4
    found = xp.run(features.corners, image * np.float32(1e-12)).xy
    assert (spatial.KDTree(found).query(expected)[0] < 0.01).mean() > 0.8


@pytest.mark.parametrize("degrees", [10, 20, 30])
def test_the_steps_of_a_slanted_edge_are_no_corners(degrees):
    y, x = (np.mgrid[:800, :800] - 400) / 8
    side = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees)) > 0
    edge = side.reshape(100, 8, 100, 8).mean((1, 3))
    assert len(features.corners(edge, method="shi_tomasi")) == 0
