import cv2
import numpy as np
import pytest

from xpcv import detect


def random_boxes(count, seed=0):
    rng = np.random.default_rng(seed)
    corner = rng.integers(0, 40, (count, 2))
    return np.hstack([corner, corner + rng.integers(1, 24, (count, 2))])


@pytest.mark.parametrize("threshold", [0.05, 0.31])
def test_suppression_equals_opencvs(xp, threshold):
    boxes, scores = random_boxes(300), np.random.default_rng(1).random(300)
    expected = cv2.dnn.NMSBoxes(
        np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]), scores, 0, threshold + 1e-5
    )
    np.testing.assert_array_equal(
        xp.run(detect.suppress, boxes, scores, threshold=threshold + 1e-5), expected
    )


def test_suppression_of_nested_boxes_and_of_none(xp):
    nested = np.array([(0, 0, 20, 20), (2, 2, 6, 6)])
    assert xp.run(detect.suppress, nested, [1, 1]).tolist() == [0, 1]
    assert xp.run(detect.suppress, nested, [1, 1], overlap="smaller").tolist() == [0]
    assert xp.run(detect.suppress, np.zeros((0, 4)), []).shape == (0,)
