import numpy as np
import skimage

from tests.shared.support import photo
from xpcv import segment


def test_felzenszwalb_agrees_with_scikit_image(xp):
    image = photo()[:80, :90] + np.random.default_rng(0).random((80, 90, 3))  # no ties, whose order is free
    expected = skimage.segmentation.felzenszwalb(image / 255, scale=200, sigma=0, min_size=15)
    labels = xp.run(segment.felzenszwalb, image, scale=200, sigma=0, min_area=15)
    np.testing.assert_array_equal(labels, skimage.measure.label(expected + 1))
