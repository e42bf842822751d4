"""Finding pedestrians in ten test photos, beside OpenCV's pretrained HOG detector."""

import cv2

import xpcv
from benchmarks.registry import Benchmark, benchmark
from benchmarks.scores.detect import part, trained


def against_opencv(kind):
    images, boxes, ignore = (each[::4][:10] for each in part("test"))
    detector, peer = trained(kind)[0], cv2.HOGDescriptor()
    peer.setSVMDetector(peer.getDefaultPeopleDetector())

    def agree(ours, theirs):
        assert xpcv.metrics.detections(ours, boxes, ignore=ignore).ap > 0.6
        assert sum(len(windows) for windows, _ in theirs) >= 5

    peers = {"OpenCV HOG": lambda: [peer.detectMultiScale(image) for image in images]}
    return Benchmark((images,), lambda images: [detector.predict(image) for image in images], peers, agree)


@benchmark("Pedestrians, HOG detector, ten photos", target=1)
def hog_detector():
    return against_opencv("HogDetector")


@benchmark("Pedestrians, parts detector, ten photos", target=0.33, baseline=True)
def parts_detector():
    return against_opencv("PartsDetector")
