import cv2
import numpy as np
import pytest
import skimage

import xpcv
from tests.shared.support import photo
from xpcv import regions


def test_masks_and_labels_come_back_from_their_outlines(xp):
    noise = np.random.default_rng(0).random((30, 41))
    labels = (noise**2 * 4).astype(np.int32)
    for given, expected in ((noise > 0.45, regions.label(noise > 0.45)), (labels, labels)):
        assert np.array_equal(
            xp.run(lambda each: regions.from_polygons(regions.contours(each), (30, 41)), given), expected
        )
    _, tree = cv2.findContours(np.uint8(noise > 0.45), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    assert regions.contours(noise > 0.45).hole.sum() == (tree[0, :, 3] >= 0).sum()


def test_level_lines_equal_scikit_image(xp):
    image = photo("camera")[:60, :70]
    found = xp.run(regions.contours, image, level=99.5)
    ours = [sorted(line.round(6).tolist()) for line in found]
    lines = skimage.measure.find_contours(image, 99.5, fully_connected="high")
    assert sorted(ours) == sorted(np.unique(line[:, ::-1].round(6), axis=0).tolist() for line in lines)
    assert found.closed.sum() == sum((line[0] == line[-1]).all() for line in lines)


def test_polygons_cover_the_pixels_whose_centres_are_inside():
    polygon, (y, x) = np.random.default_rng(1).integers(-9, 40, (9, 2)), np.indices((20, 30))
    expected = xpcv.geometry.inside(np.c_[x.ravel(), y.ravel()], polygon).reshape(20, 30)
    assert np.array_equal(regions.from_polygons([polygon], (20, 30)), expected)
    drawn = xpcv.draw.polygons(np.zeros((20, 30), np.uint8), polygon, fill=True, color=(9, 9, 9), width=1e-3)
    assert (drawn[expected] == 9).all() and (drawn[~expected] < 9).all()


def test_outline_columns(xp):
    labels = np.zeros((40, 60), np.int32)
    labels[2:12, 3:33], labels[15:35, 5:25], labels[20:30, 10:20] = 4, 2, 0
    table = xp.run(regions.measure, labels, pixel_size=2, outlines=True)
    assert table["holes"].tolist() == [1, 0] and table["solidity"].tolist() == [0.75, 1]
    assert np.allclose(table["feret_min"], [40, 20]) and np.allclose(
        table["feret_max"], 2 * np.hypot([20, 30], [19, 9])
    )
    lazy = regions.measure(labels)
    assert regions.measure(labels)["holes"].tolist() == [1, 0]
    labels[2] = 0
    with pytest.raises(ValueError, match="changed"):
        lazy["holes"]
