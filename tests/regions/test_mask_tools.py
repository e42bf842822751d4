import numpy as np
import pytest
import skimage
from scipy import ndimage

from tests.shared.support import photo
from xpcv import regions


@pytest.mark.parametrize(
    "footprint", [(3, 7), (4, 2), [[1, 0, 1, 1, 1], [0, 1, 1, 0, 0]], skimage.morphology.diamond(2)]
)
def test_footprints_equal_scipy(xp, footprint):
    image, shape = photo("camera")[30:60, 30:70], np.ones(footprint) if np.ndim(footprint) == 1 else footprint
    for ours, theirs, fill in (
        (regions.erode, ndimage.grey_erosion, 255),
        (regions.dilate, ndimage.grey_dilation, 0),
    ):
        assert np.array_equal(
            xp.run(ours, image, footprint=footprint),
            theirs(image, footprint=shape, mode="constant", cval=fill),
        )


@pytest.mark.parametrize("method", ["otsu", "li", "triangle", "yen"])
def test_levels_are_those_of_scikit_image(xp, method):
    image = skimage.data.coins()[::2, ::2]
    level = xp.run(regions.threshold_level, image, method=method)
    assert abs(level - getattr(skimage.filters, f"threshold_{method}")(image)) <= 2
    assert np.array_equal(xp.run(regions.threshold, image, method=method), image > level)


def test_several_classes():
    image = photo("camera")
    assert np.allclose(
        regions.threshold_level(image, classes=3), skimage.filters.threshold_multiotsu(image), atol=2
    )


def test_label_tools_equal_scikit_image(xp):
    mask = photo("coins")[:70, :80] > 110
    labels, peer = 3 * regions.label(mask), skimage.segmentation
    assert np.array_equal(xp.run(regions.skeleton, mask), skimage.morphology.thin(mask))
    assert np.array_equal(xp.run(regions.outlines, labels), peer.find_boundaries(labels, mode="inner"))
    assert np.array_equal(xp.run(regions.relabel, labels), labels // 3)
    for each in (labels, mask, mask * np.uint8(255)):
        assert np.array_equal(xp.run(regions.clear_border, each), peer.clear_border(each))
    grown, expected = xp.run(regions.expand, labels, 3.5), peer.expand_labels(labels, 3.5)
    assert np.array_equal(grown > 0, expected > 0) and np.mean(grown != expected) < 0.02  # ties


def test_large_holes_stay_open(xp):
    mask = np.ones((5, 9), bool)
    mask[2, 1] = mask[2, 4:7] = mask[0, 0] = False
    assert np.argwhere(xp.run(regions.fill_holes, mask, max_area=2) != mask).tolist() == [[2, 1]]


@pytest.mark.parametrize("gap", [1, 2**40])
def test_each_image_of_a_batch_has_its_own_labels(xp, gap):
    mask, peer = photo("coins")[:70, :80] > 110, skimage.segmentation
    labels = regions.label(mask).astype(np.int64)
    small = np.stack([labels, np.roll(labels, 20, 1) * 3, mask, 0 * labels, labels[::-1] + 2, mask * 255])
    batch = np.where(np.isin(small.max(axis=(1, 2)), (1, 255))[:, None, None], small, small * gap)
    assert np.array_equal(
        xp.run(regions.relabel, batch), [peer.relabel_sequential(each)[0] for each in small]
    )
    for cleared, given, each in zip(xp.run(regions.clear_border, batch), batch, small, strict=True):
        alone = regions.clear_border(each)
        assert np.array_equal(cleared, np.where(alone != 0, given, 0))
