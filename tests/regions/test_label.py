import numpy as np
import pytest
from scipy import ndimage

from xpcv import regions


@pytest.mark.parametrize("connectivity", [4, 8])
@pytest.mark.parametrize("density", [0, 0.4, 0.6, 1])
def test_agrees_with_scipy(xp, connectivity, density):
    mask = np.random.default_rng(0).random((70, 131)) < density
    expected = ndimage.label(mask, ndimage.generate_binary_structure(2, connectivity // 4))[0]
    np.testing.assert_array_equal(
        xp.run(regions.label, mask, connectivity=connectivity), expected, strict=True
    )


def test_a_serpentine_is_one_region(xp):
    mask = np.zeros((61, 99), bool)
    mask[:, ::2] = mask[0, 1::4] = mask[-1, 3::4] = True
    np.testing.assert_array_equal(xp.run(regions.label, mask, connectivity=4), mask)
