"""RANSAC on real matches, and ICP on real scans."""

import functools
import statistics
import time

from benchmarks import correspondences, scans
from benchmarks.correspondences import SETS, THRESHOLDS, distances, scenes
from benchmarks.registry import Benchmark, benchmark
from benchmarks.timing import host_clock, installed, interleaved, limited_to
from xpcv.geometry import Fundamental, Homography


def scene_benchmark(model, matches):
    def agree(ours, theirs):
        """Ours explains about as many matches. How near either is to the truth is scored elsewhere."""
        counts = [(distances(model, matrix, matches) < THRESHOLDS[model]).sum() for matrix in (ours, theirs)]
        assert counts[0] >= 0.85 * counts[1]

    peers = {"OpenCV MAGSAC": correspondences.magsac, "PoseLib": correspondences.poselib}
    peers = {name: functools.partial(run, model, *matches) for name, run in peers.items()}
    return Benchmark(matches, functools.partial(correspondences.ours, model), peers, agree)


def median_scene(model):
    """The scene whose ratio to the faster peer is the median of all."""

    def ratio(each):
        runs = {name: each.peers[name] for name in installed(each.peers)}
        runs["xpcv"] = functools.partial(each.ours, *each.inputs)
        times = interleaved(runs, host_clock(time.process_time), 0.3)
        ours = times.pop("xpcv")
        return min(times.values()) / ours

    benchmarks = [scene_benchmark(model, scene[0]) for name in SETS[model] for scene in scenes(name).values()]
    with limited_to(1):
        ratios = [ratio(each) for each in benchmarks]
    return benchmarks[ratios.index(statistics.median_low(ratios))]


@benchmark("RANSAC homography, median scene", target=2.5)
def homography():
    return median_scene(Homography)


@benchmark("RANSAC fundamental matrix, median scene", target=2.5)
def fundamental():
    return median_scene(Fundamental)


@benchmark("ICP, four pairs of bunny scans", target=2)
def icp():
    clouds = [scans.pair(index)[:2] for index in range(4)]
    starts = [scans.near_starts(index)[0] for index in range(4)]

    def align_all(align, clouds):
        return [align(*pair, start) for pair, start in zip(clouds, starts, strict=True)]

    def agree(*results):
        assert all(max(scans.errors(*each)) < 1 for matrices in results for each in enumerate(matrices))

    peers = {"small_gicp": functools.partial(align_all, scans.small_gicp, clouds)}
    return Benchmark((clouds,), functools.partial(align_all, scans.ours), peers, agree)
