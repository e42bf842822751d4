import numpy as np

from tests.draw.test_overlays import BLACK
from xpcv import draw


def test_labels_get_their_own_colours(xp):
    labels = np.zeros((40, 60), np.int32)
    labels[5:20, 5:20], labels[5:20, 20:40] = 1, 2
    picture = xp.run(draw.labels, BLACK, labels)
    assert not picture[labels == 0].any() and (picture[10, 10] != picture[10, 30]).any()
    assert picture[5, 10].sum() > picture[10, 10].sum() > 0
