import numpy as np
import pytest

from tests.detect.test_suppress import random_boxes
from xpcv import metrics


def test_iou_counts_pixels(xp):
    a, b = random_boxes(9), random_boxes(7, 1)
    y, x = np.indices((64, 64))
    masks_a, masks_b = (
        [(x >= x0) & (x < x1) & (y >= y0) & (y < y1) for x0, y0, x1, y1 in each] for each in (a, b)
    )
    expected = [[(p & q).sum() / (p | q).sum() for q in masks_b] for p in masks_a]
    np.testing.assert_allclose(xp.run(metrics.iou, a, b), expected)
    assert xp.run(metrics.iou, a, []).shape == (9, 0)
    assert xp.run(metrics.iou, np.ones((1, 4)), np.ones((1, 4))) == 0


def test_precision_and_recall_by_hand(xp):
    a, b, c, far = (0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10), (70, 70, 80, 80)
    found = [
        (np.array([a, (1, 0, 11, 10), c]), np.array([0.9, 0.8, 0.95])),  # right, a repeat, ignored
        (np.array([b, far, (0, 0, 10, 5)]), np.array([0.5, 0.7, 0.6])),  # right, wrong, just right
        (np.zeros((0, 4)), np.zeros(0)),
    ]
    scores = xp.run(metrics.detections, found, [[a], [a, b], [a]], ignore=[[c], [], []])
    np.testing.assert_allclose(scores.precision, [1, 1 / 2, 1 / 3, 2 / 4, 3 / 5])
    np.testing.assert_allclose(scores.recall, [1 / 4, 1 / 4, 1 / 4, 2 / 4, 3 / 4])
    assert scores.ap == pytest.approx((1 + 3 / 5 + 3 / 5) / 4)
    assert xp.run(metrics.detections, found[2:], [[a]]).ap == 0
    assert np.isnan(xp.run(metrics.detections, found[:1], [[]]).ap)
