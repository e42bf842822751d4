import numpy as np
from scipy import ndimage
from skimage.draw import polygon2mask

from xpcv import hough, transform
from xpcv.geometry import Similarity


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
    first = xp.run(hough.generalized, image, template, angles=[0, 0.5, 2.0], scales=[1, 1.3], count=1)
    np.testing.assert_array_equal(first.centers, found.centers[:1])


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


def test_partial_placements_along_a_full_one_are_dropped():
    template = np.pad(np.tri(25), 6)
    poses = {"angles": np.radians(range(0, 360, 3)), "scales": [0.9, 1, 1.1]}
    assert (
        len(hough.generalized(np.pad(np.rot90(template, -1), 30), template, min_coverage=0.3, **poses)) == 1
    )
