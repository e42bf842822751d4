import numpy as np
import pytest
from scipy.spatial.distance import cdist

import xpcv
from tests.learn.test_eigenfaces import RNG
from xpcv import learn


def stripes(kind, height, width):
    y, x = np.indices((height, width))
    upper = y < height // 2
    return np.sin(0.9 * np.where([upper, ~upper][kind], x, y) + RNG.random() * 6).astype(np.float32)


def test_only_the_pyramid_sees_layout(xp):
    images = xp.put([stripes(i % 2, 48 + 2 * i, 40 + i) for i in range(4)])
    words = learn.BagOfWords(4, levels=2, sizes=[8]).fit(images)
    histograms = xpcv.backend.to_numpy(words.transform(images))
    assert histograms.shape == (4, 20) and histograms.sum(axis=1) == pytest.approx(1)
    flat, cells = (cdist(part, part, "cityblock") for part in (histograms[:, :4], histograms[:, 4:]))
    assert cells[0, 1] > 3 * cells[0, 2] and cells[0, 1] > 3 * flat[0, 1]


def test_one_colour_photo_is_no_list_of_its_rows():
    with pytest.raises(ValueError, match="list of images"):
        learn.BagOfWords(2).fit(np.zeros((40, 40, 3)))
