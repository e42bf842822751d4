import cv2
import numpy as np
import pytest

import xpcv
from xpcv import detect, metrics


def random_boxes(count, seed=0):
    rng = np.random.default_rng(seed)
    corner = rng.integers(0, 40, (count, 2))
    return np.hstack([corner, corner + rng.integers(1, 24, (count, 2))])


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


CLEAN = "image,x0,y0,x1,y1,difficult\nsub/é.jpg,1,2,30,40.5,0\nsub/é.jpg,5,6,7,8,1\nb.jpg\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n").replace(",", ", ").replace("/", "\\"),
        'class,ymin,xmin,xmax,ymax,Filename,difficult\n"a,b",2,1,30,40.5,sub/é.jpg,\n,6,5,7,8,sub/é.jpg,TRUE\n'
        ",,,,,b.jpg,\n,,,,,,\n",
    ],
)
def test_tables_of_boxes(tmp_path, text):
    (tmp_path / "boxes.csv").write_bytes(text.encode())
    found = xpcv.io.read_boxes(tmp_path / "boxes.csv")
    assert {name: [x.tolist() for x in labels] for name, labels in found.items()} == {
        "sub/é.jpg": [[[1, 2, 30, 40.5]], [[5, 6, 7, 8]]],
        "b.jpg": [[], []],
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace(",", "|").encode(), "header must be"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN.replace("40.5", "40,5").encode(), "line 2"),
        (CLEAN.replace("7,8", "2,8").encode(), "line 3.*x0 < x1"),
        (CLEAN.replace("x1,y1", "w,h").encode(), "header"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, cause):
    (tmp_path / "boxes.csv").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        xpcv.io.read_boxes(tmp_path / "boxes.csv")
