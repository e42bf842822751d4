"""The accuracy of the box tracker and the background model."""

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer


def read_crossing():
    boxes = np.loadtxt(data("video", "crossing", "boxes.txt"))
    return list(xpcv.io.read_frames(data("video", "crossing"))), np.hstack(
        [boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]
    )


def follow(frames, box):
    tracker = xpcv.track.BoxTracker(frames[0], box)
    return np.array([each.box * each.found for each in map(tracker.update, frames[1:])])


def mean_iou(boxes, truth):
    return float(np.diag(xpcv.metrics.iou(boxes, truth[1:])).mean())


@scorer
def box_tracker():
    frames, truth = read_crossing()
    note = "Crossing, of Wu, Lim and Yang 2013"
    yield Score(
        "Box tracker, mean IoU", round(mean_iou(follow(frames, truth[0]), truth), 3), 0.72, True, note
    )


@scorer
def background():
    masks = list(map(xpcv.segment.Background().apply, xpcv.io.read_frames(data("background", "frames"))))
    files = sorted(data("background", "masks").iterdir())
    found, truth = np.array([masks[int(file.stem)] for file in files]), np.array([*map(xpcv.io.read, files)])
    f = 2 * found[truth == 255].sum() / (found[truth != 128].sum() + (truth == 255).sum())
    yield Score("Background, F", round(float(f), 3), 0.96, True, "Highway, of Goyette et al. 2012")
