import numpy as np
import pytest
from scipy import ndimage

from tests.shared.support import photo
from xpcv import filters


@pytest.mark.parametrize("size", [3, 5, 11])
@pytest.mark.parametrize("border", ["mirror", "wrap", "constant"])
def test_medians_of_a_photo_agree_with_scipy(size, border):
    image = photo()[:37, :45]
    expected = ndimage.median_filter(image, (size, size, 1), mode=border)
    np.testing.assert_array_equal(filters.median(image, size, border=border), expected)
