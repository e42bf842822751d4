"""Poses from matches."""

import numpy as np

from benchmarks.registry import Benchmark, benchmark
from xpcv import camera

LENS = camera.Camera([[900, 0, 512], [0, 900, 340], [0, 0, 1]])
MOVED = camera.Camera(LENS.K, (0.02, 0.2, 0.05), (-1.5, 0.1, 0.2))
PEERS_LENS = {"model": "PINHOLE", "width": 1024, "height": 680, "params": [900, 900, 512, 340]}


def matches():
    """1,000 points and their pixels in two cameras, of which 30% are false."""
    rng = np.random.default_rng(0)
    points = rng.uniform((-2, -2, 4), (2, 2, 8), (1000, 3))
    a, b = (each.project(points) + rng.normal(0, 0.3, (1000, 2)) for each in (LENS, MOVED))
    b[:300] = rng.uniform(0, (1024, 680), (300, 2))
    return points, a, b


def agree(ours, theirs):
    assert np.mean(ours.inliers == theirs[1]["inliers"]) > 0.97


@benchmark("Relative pose, 1,000 matches", target=2)
def relative_pose():
    import poselib

    _, a, b = matches()
    peers = {
        "PoseLib": lambda: poselib.estimate_relative_pose(
            a, b, PEERS_LENS, PEERS_LENS, {"max_epipolar_error": 1.0}
        )
    }
    return Benchmark((a, b), lambda *pair: camera.relative_pose(*pair, LENS, LENS), peers, agree)


@benchmark("Locating a camera, 1,000 matches", target=2)
def locate():
    import poselib

    points, _, b = matches()
    peers = {
        "PoseLib": lambda: poselib.estimate_absolute_pose(b, points, PEERS_LENS, {"max_reproj_error": 2.0})
    }
    return Benchmark((points, b), lambda *view: camera.locate(*view, LENS), peers, agree)
