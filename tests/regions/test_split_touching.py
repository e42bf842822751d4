import numpy as np
import pytest
import skimage
from scipy import ndimage

from tests.regions.test_morphology import discs
from xpcv import regions


def test_touching_discs_are_split_and_long_things_are_not(xp):
    mask = discs((90, 120), (20, 20, 14), (42, 24, 14), (60, 28, 7), (100, 10, 0), (101, 11, 0))
    mask[skimage.draw.ellipse(65, 35, 8, 30, rotation=0.4)] = True
    mask |= ndimage.binary_dilation(np.eye(90, 120, 35, bool) & (np.arange(120) > 75), iterations=4)
    labels = xp.run(regions.split_touching, mask)
    np.testing.assert_array_equal(labels > 0, mask)
    assert labels.max() == 6 and len({labels[20, 20], labels[24, 42], labels[28, 60]}) == 3
    assert abs((labels == labels[20, 20]).sum() / (labels == labels[24, 42]).sum() - 1) < 0.1


@pytest.mark.only("numpy", "portable", "cupy")
def test_the_coins_photo_gives_24_whole_coins(xp):
    coins = xp.put(skimage.data.coins())
    mask = regions.threshold((coins - regions.opening(coins, 50)) ** 0.5)
    mask = regions.opening(regions.fill_holes(regions.closing(mask, 2)), 10)
    table = xp.run(regions.measure, regions.split_touching(mask))
    assert len(table["label"]) == 24
    assert (
        table["area"].min() > 1000 and table["circularity"].min() > 0.9 and table["eccentricity"].max() < 0.6
    )
