import numpy as np
import pytest
import skimage.data
from scipy import ndimage, spatial
from skimage.draw import circle_perimeter

from xpcv import draw, hough, transform


def disc(center, radius, shape=(100, 100)):
    y, x = np.indices(shape)
    return 1 / (1 + np.exp(2 * (np.hypot(x - center[0], y - center[1]) - radius)))


@pytest.mark.parametrize("center", [(50, 50), (50.5, 50.5), (47.3, 52.8)])
def test_a_soft_disc_is_found_to_a_tenth_of_a_pixel(xp, center):
    (found,) = xp.run(hough.circles, disc(center, 20), (17, 24))
    np.testing.assert_allclose([*found.centers, found.radii], [*center, 20], atol=0.1)
    assert found.coverage == 1


def test_concentric_overlapping_and_cut_off_circles_in_noise():
    truth = np.array([(60, 60, 45), (60, 60, 20), (115, 90, 30), (190, 40, 25), (170, 120, 7)])
    image = sum(
        level * disc(row[:2], row[2], (140, 200)) for level, row in zip((1, -1, 1, -1, 1), truth, strict=True)
    )
    image[100:135, 5:40] += 1
    found = hough.circles(image + np.random.default_rng(0).normal(0, 0.1, image.shape), (5, 60))
    assert len(found) == 5 and (np.diff(found.votes) <= 0).all()
    assert np.abs(np.c_[found.centers, found.radii] - truth[:, None]).max(axis=2).min(axis=1).max() < 0.5


def test_a_drawn_ring_is_one_circle():
    ring = np.zeros((80, 80), bool)
    ring[circle_perimeter(40, 35, 22)] = True
    (found,) = hough.circles(ring, (10, 35))
    np.testing.assert_allclose([*found.centers, found.radii], [35, 40, 22], atol=0.3)
    drawn = draw.circles(np.zeros((80, 80), np.uint8), found, width=1)[..., 0] > 0
    assert drawn[ring].all() and not (drawn & ~ndimage.binary_dilation(ring, iterations=2)).any()


def test_all_the_coins_and_nothing_in_texture():
    assert len(hough.circles(skimage.data.coins(), (15, 60))) == 24
    texture = ndimage.gaussian_filter(np.random.default_rng(0).random((200, 200)), 1.5)
    assert hough.circles(texture, (10, 60)).centers.shape == (0, 2)
    assert len(hough.circles(texture, (3, 8))) < 10  # where half an outline is easily made by chance
    assert len(hough.circles(np.ones((20, 20)), (3, 1e9))) == 0


@pytest.mark.parametrize("blur", [0, 0.8])
@pytest.mark.parametrize("radius", [4, 6])
def test_a_small_disc_has_its_true_radius(xp, radius, blur):
    y, x = (np.indices((240, 240)) - 3.5) / 8
    image = (np.hypot(x - 14.3, y - 15.6) < radius).reshape(30, 8, 30, 8).mean((1, 3))
    (found,) = xp.run(hough.circles, ndimage.gaussian_filter(image, blur), (3, 8))
    np.testing.assert_allclose([*found.centers, found.radii], [14.3, 15.6, radius], atol=0.15)


def test_enlarged_coins_are_found_as_the_small_ones_are(xp):
    coins, zoom = (skimage.data.coins()[160:, 150:], 3) if xp.is_slow else (skimage.data.coins(), 8)
    small = hough.circles(coins, (15, 40))
    large = xp.run(
        hough.circles,
        transform.resize(coins, np.multiply(coins.shape, zoom), order=3),
        (15 * zoom, 40 * zoom),
    )
    assert len(large) == len(small) >= 6 and np.all(np.diff(large.votes) <= 0)
    shrunk = np.c_[large.centers + 0.5, large.radii] / zoom - (0.5, 0.5, 0)
    errors = spatial.KDTree(shrunk).query(np.c_[small.centers, small.radii])[0]
    assert np.median(errors) < 0.3 and errors.max() < 4  # two coins are oval


def test_a_large_thin_ring_is_exact_though_a_reduced_image_shows_it_too():
    y, x = np.indices((400, 400))
    (found,) = hough.circles(np.exp(-((np.hypot(x - 201.3, y - 190.6) - 150) ** 2)), (120, 180))
    np.testing.assert_allclose([*found.centers, found.radii], [201.3, 190.6, 150], atol=0.05)


@pytest.mark.parametrize("radius", [60, 71.4, 83, 95.7])
def test_a_large_sharp_disc_keeps_the_precision_of_the_full_size(radius):
    y, x = np.indices((220, 220))
    (found,) = hough.circles(np.clip(radius + 0.5 - np.hypot(x - 111.3, y - 108.6), 0, 1), (55, 100))
    np.testing.assert_allclose([*found.centers, found.radii], [111.3, 108.6, radius], atol=0.02)
