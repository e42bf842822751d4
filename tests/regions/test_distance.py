import numpy as np
from scipy import ndimage

from tests.regions.test_morphology import blotches
from xpcv import regions


def test_holes_distances_and_small_regions_agree_with_scipy(xp):
    mask = blotches() > -0.05
    np.testing.assert_array_equal(xp.run(regions.fill_holes, mask), ndimage.binary_fill_holes(mask))
    np.testing.assert_allclose(
        xp.run(regions.distance, mask), ndimage.distance_transform_edt(mask), rtol=1e-6
    )
    labels = ndimage.label(~mask, np.ones((3, 3)))[0]
    large = ~mask & (np.bincount(labels.ravel()) >= 30)[labels]
    np.testing.assert_array_equal(xp.run(regions.remove_small, ~mask, 30), large)
    assert np.isinf(xp.run(regions.distance, np.ones((3, 5), bool))).all()
