"""Labelling."""

import cv2
import numpy as np

import xpcv
from benchmarks import gpu_peers
from benchmarks.registry import Benchmark, benchmark, gray_photo


@benchmark("Labelling", target=2)
def labelling():
    mask = xpcv.regions.threshold(gray_photo())

    def agree(ours, theirs):
        assert ours.max() + 1 == theirs[0] == len(np.unique(ours.astype(np.int64) * theirs[0] + theirs[1]))

    peers = {"OpenCV": lambda: cv2.connectedComponents(mask.view(np.uint8))}
    return Benchmark((mask,), xpcv.regions.label, peers, agree, gpu_peers.LABEL)
