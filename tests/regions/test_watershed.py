import numpy as np
import pytest
import skimage
from scipy import ndimage

from tests.regions.test_morphology import blotches
from xpcv import regions


@pytest.mark.parametrize("connectivity", [4, 8])
def test_watershed_agrees_with_scikit_image(xp, connectivity):
    height = blotches()
    markers = ndimage.label(height == ndimage.minimum_filter(height, 3))[0]
    expected = skimage.segmentation.watershed(height, markers, connectivity // 4, mask=height < 0.2)
    got = xp.run(regions.watershed, height, markers, mask=height < 0.2, connectivity=connectivity)
    np.testing.assert_array_equal(got, expected)


def test_watershed_halves_a_plateau(xp):
    markers = np.zeros((3, 20), int)
    markers[:, 0], markers[:, -1] = 5, 9
    assert xp.run(regions.watershed, np.zeros((3, 20)), markers)[1].tolist() == [5] * 10 + [9] * 10


def test_markers_saved_as_a_mask_are_told_apart(xp):
    heights, markers = (
        np.zeros((2, 1, 6)),
        np.array([[[255, 0, 0, 0, 0, 255]], [[255, 0, 0, 0, 0, 9]]], "uint8"),
    )
    found = xp.run(regions.watershed, heights, markers)
    assert found[:, 0].tolist() == [[1, 1, 1, 2, 2, 2], [255, 255, 255, 9, 9, 9]]
