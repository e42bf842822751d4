import numpy as np
import pytest
import skimage.measure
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


@pytest.mark.parametrize(
    ("dtype", "step"), [("uint8", 1), ("int16", -7), ("uint32", 2**30), ("int64", 2**40)]
)
def test_unequal_integers_never_join(xp, dtype, step):
    assert xp.run(regions.label, np.array([[1, 1, 2, 2]], dtype)).tolist() == [[1, 1, 2, 2]]
    classes = np.random.default_rng(0).integers(4, size=(40, 70))
    np.testing.assert_array_equal(
        xp.run(regions.label, (classes * step).astype(dtype)), skimage.measure.label(classes)
    )


def test_unequal_integers_stay_apart_across_tiles():
    classes = np.random.default_rng(0).integers(4, size=(40, 70))
    tiled = regions.label(pytest.importorskip("dask.array").from_array(classes, chunks=(17, 23)))
    np.testing.assert_array_equal(tiled.compute(), skimage.measure.label(classes))
