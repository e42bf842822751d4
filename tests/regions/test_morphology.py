import numpy as np
import pytest
from scipy import ndimage

from tests.shared.support import photo
from xpcv import regions


def discs(shape, *circles):
    y, x = np.indices(shape)
    return np.any([np.hypot(x - cx, y - cy) <= radius for cx, cy, radius in circles], axis=0)


def blotches(shape=(60, 83)):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)


@pytest.mark.parametrize("radius", [0, 1, 1.5, 4, 11])
def test_morphology_agrees_with_scipy(xp, radius):
    disc = discs((2 * int(radius) + 1,) * 2, (int(radius), int(radius), radius))
    for image in (photo("camera")[20:60, 30:77], blotches((30, 40)) > 0):
        for name, peer in {
            "erode": "erosion",
            "dilate": "dilation",
            "opening": "opening",
            "closing": "closing",
        }.items():
            expected = getattr(ndimage, f"grey_{peer}")(image, footprint=disc, mode="mirror")
            np.testing.assert_array_equal(
                xp.run(getattr(regions, name), image, radius), expected, strict=True
            )


def test_nan_spoils_only_its_disc_and_a_huge_disc_is_the_whole_image(xp):
    image = np.ones((20, 20), np.float32)
    image[9, 9] = np.nan
    np.testing.assert_array_equal(np.isnan(xp.run(regions.erode, image, 3)), discs((20, 20), (9, 9, 3)))
    assert xp.run(regions.dilate, discs((9, 12), (0, 0, 0)), 1e9).all()
