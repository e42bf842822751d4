import numpy as np
import pytest
import skimage.data
from scipy import ndimage
from skimage.draw import circle_perimeter, polygon2mask

from xpcv import draw, hough, transform
from xpcv.geometry import Similarity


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
    assert len(hough.circles(np.ones((20, 20)), (3, 1e9))) == 0


def test_a_template_is_found_turned_scaled_and_partly_hidden(xp):
    outline = [(6, 6), (6, 34), (16, 34), (16, 18), (34, 24), (34, 6)]
    template = ndimage.gaussian_filter(polygon2mask((41, 41), outline).astype(float), 0.7)
    poses = [((32.3, 35.6), 0.5, 1.3), ((95, 60.5), 2.0, 1.0)]
    image = np.zeros((96, 128))
    for sign, (center, angle, scale) in zip((1, -1), poses, strict=True):
        shift = np.subtract(center, 20)
        pose = Similarity.from_parts(angle=angle, scale=scale, center=(20, 20), translation=shift)
        image += sign * transform.warp(template, pose, shape=image.shape)
    image[70:] = 0
    found = xp.run(hough.generalized, image, template, angles=[0, 0.5, 2.0], scales=[1, 1.3])
    np.testing.assert_allclose(found.centers, [pose[0] for pose in poses], atol=0.3)
    assert found.angles.tolist() == [0.5, 2.0] and found.scales.tolist() == [1.3, 1.0]


def test_one_triangle_is_found_once(xp):
    template = np.pad(np.tri(25), 6)
    image = np.pad(np.rot90(template, -1), 30)
    angles = np.radians(range(0, 360, 45 if xp.is_slow else 6))
    assert len(xp.run(hough.generalized, image, template, angles=angles, scales=[0.9, 1, 1.1])) == 1


def test_one_shape_is_one_placement_though_its_sides_suit_other_poses():
    template = np.pad(np.tri(25), 6)
    turns = np.radians(range(0, 360, 6))
    (found,) = hough.generalized(np.pad(np.rot90(template, -1), 30), template, angles=turns, scales=[0.9, 1])
    np.testing.assert_allclose(
        [*found.centers, found.angles, found.scales], [48, 48, np.pi / 2, 1], atol=0.01
    )
