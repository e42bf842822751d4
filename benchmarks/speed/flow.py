"""Tracking and dense flow."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, gray_photo
from benchmarks.scores.flow import read_scene


@benchmark("Track 2,000 points, there and back", target=2)
def tracking():
    a, motion = gray_photo(), cv2.getRotationMatrix2D((700, 900), 0.7, 1.005)
    b = cv2.warpAffine(a, motion, a.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    points = cv2.goodFeaturesToTrack(a, 2000, 0.005, 8)[:, 0]
    truth = points @ motion[:, :2].T + motion[:, 2]

    def opencv():
        there, found, _ = cv2.calcOpticalFlowPyrLK(a, b, points, None)
        back, found_back, _ = cv2.calcOpticalFlowPyrLK(b, a, there, None)
        return there, (found & found_back)[:, 0].astype(bool) & (np.linalg.norm(back - points, axis=1) <= 0.5)

    def agree(ours, theirs):
        errors = [
            np.linalg.norm(xy - truth, axis=1)[found].mean() for xy, found in ((ours.xy, ours.found), theirs)
        ]
        assert (
            len(ours) == 2000 and ours.found.mean() > theirs[1].mean() - 0.01 and errors[0] < 1.1 * errors[1]
        )

    return Benchmark((a, b, points), xpcv.flow.track, {"OpenCV": opencv}, agree)


def dense(ours, name, peer):
    """On Middlebury's Urban2 pair. Ours must be at least as accurate."""
    a, b, truth = read_scene("Urban2")

    def agree(ours, theirs):
        assert xpcv.metrics.endpoint_error(ours, truth) <= xpcv.metrics.endpoint_error(theirs, truth)

    return Benchmark((a, b), ours, {name: lambda: peer(a, b)}, agree)


@benchmark("Dense Lucas-Kanade, 640×480", target=1.5)
def lucas_kanade():
    def farneback(a, b):
        return cv2.calcOpticalFlowFarneback(a, b, None, 0.5, 5, 15, 3, 5, 1.2, 0)

    return dense(xpcv.flow.lucas_kanade, "OpenCV Farneback", farneback)


@benchmark("Dense Lucas-Kanade beside DIS", target=1, baseline=True)
def beside_dis():
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return dense(xpcv.flow.lucas_kanade, "OpenCV DIS, medium", lambda a, b: dis.calc(a, b, None))


@benchmark("Robust flow, 640×480", target=1.5)
def robust():
    deep = cv2.optflow.createOptFlow_DeepFlow()
    return dense(xpcv.flow.robust, "OpenCV DeepFlow", lambda a, b: deep.calc(a, b, None))
