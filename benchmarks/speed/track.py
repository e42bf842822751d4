"""Tracking a box, and finding what moves."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, data
from benchmarks.scores.track import follow, mean_iou, read_crossing


@benchmark("Box tracker, 120 frames", target=3)
def box_tracker():
    frames, truth = read_crossing()

    def csrt():
        tracker = cv2.TrackerCSRT_create()
        tracker.init(frames[0], [int(value) for value in (*truth[0, :2], *truth[0, 2:] - truth[0, :2])])
        return np.array([(x, y, x + w, y + h) for _, (x, y, w, h) in map(tracker.update, frames[1:])])

    def agree(ours, theirs):
        assert mean_iou(ours, truth) >= mean_iou(theirs, truth)

    return Benchmark((np.array(frames),), lambda clip: follow(clip, truth[0]), {"OpenCV CSRT": csrt}, agree)


@benchmark("Background, 100 frames of 640×480", target=2)
def background():
    frames = [cv2.resize(frame, (640, 480)) for frame in xpcv.io.read_frames(data("background", "frames"))][
        :100
    ]

    def last_mask(model, clip=frames):
        return [model.apply(frame) for frame in clip][-1] > 0

    def agree(ours, theirs):
        assert ours.any() and theirs[ours].mean() > 0.7  # the peers add much noise

    peers = {
        "OpenCV MOG2": lambda: last_mask(cv2.createBackgroundSubtractorMOG2(detectShadows=False)),
        "OpenCV KNN": lambda: last_mask(cv2.createBackgroundSubtractorKNN(detectShadows=False)),
    }
    return Benchmark(
        (np.array(frames),), lambda clip: last_mask(xpcv.segment.Background(), clip), peers, agree
    )
