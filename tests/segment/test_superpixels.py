import numpy as np
import pytest
import skimage

from tests.shared.support import photo
from xpcv import segment


def patchwork(noise=4):
    """Three colours of about equal luminance, and their truth."""
    y, x = np.indices((48, 70))
    truth = np.where(np.hypot(x - 22, y - 25) < 13, 2, x + y > 70)
    colors = np.array([(90, 150, 90), (110, 120, 190), (200, 90, 110)])
    return (colors[truth] + np.random.default_rng(0).normal(0, noise, (48, 70, 3))).astype(np.uint8), truth


def purity(labels, truth):
    return sum(np.bincount(truth[labels == each]).max() for each in np.unique(labels)) / truth.size


def is_connected(labels):
    return (
        skimage.measure.label(labels, connectivity=1).max()
        == labels.max()
        == len(np.unique(labels[labels > 0]))
    )


@pytest.mark.parametrize("gray", [False, True])
def test_superpixels_follow_edges(xp, gray):
    image, truth = patchwork()
    labels = xp.run(segment.superpixels, image[..., 1] if gray else image, 30, iterations=4)
    assert (
        24 <= labels.max() <= 30
        and labels.min() == 1
        and is_connected(labels)
        and purity(labels, truth) > 0.99
    )


def test_large_superpixels_follow_edges_too():
    image, truth = (each.repeat(9, 0).repeat(9, 1) for each in patchwork())
    labels = segment.superpixels(image, 30)
    assert labels.max() <= 30 and is_connected(labels) and purity(labels, truth) > 0.99


@pytest.mark.parametrize(
    ("shape", "count"), [((40, 40), 1), ((40, 40), 17), ((2, 300), 9), ((300, 1), 5), ((6, 7), 999)]
)
def test_superpixels_of_noise_are_connected_and_no_more_than_asked(xp, shape, count):
    labels = xp.run(segment.superpixels, np.random.default_rng(0).random(shape), count, iterations=2)
    assert labels.min() == 1 and labels.max() <= count and is_connected(labels)


@pytest.mark.parametrize(
    "method",
    [lambda image: segment.superpixels(image, 9, iterations=2), segment.felzenszwalb, segment.by_clustering],
)
def test_only_missing_pixels_are_unlabelled(xp, method):
    image = photo()[:30, :40].astype(np.float32)
    image[10:16, 10:16] = np.nan
    image[12, 12] = 50
    np.testing.assert_array_equal(xp.run(method, image) == 0, np.isnan(image[..., 0]))
