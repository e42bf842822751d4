"""The Stanford bunny's scans, and the peer that aligns them."""

import functools

import numpy as np

import xpcv
from benchmarks.registry import data
from xpcv.geometry import Rigid

PAIRS = [("045", "000"), ("090", "045"), ("315", "000"), ("270", "315")]


@functools.cache
def pair(index):
    """The source, the target and the true transform between them."""
    scans = [np.load(next(data("clouds", "bunny").glob(f"*{name}.npz"))) for name in PAIRS[index]]
    truth = Rigid(np.linalg.inv(scans[1]["world_from_scan"]) @ scans[0]["world_from_scan"])
    return scans[0]["points"].astype(float), scans[1]["points"].astype(float), truth


def near_starts(index, count=3):
    """Poses that are 10° and 10 mm off."""
    source, _, truth = pair(index)
    directions = np.random.default_rng(index).normal(size=(count, 2, 3))
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    return [
        truth @ Rigid.from_parts(angle=np.radians(10) * axis, translation=0.01 * way, center=source.mean(0))
        for axis, way in directions
    ]


def errors(index, matrix):
    """In degrees, and in millimetres at the centroid."""
    if matrix is None:
        return np.inf, np.inf
    source, _, truth = pair(index)
    off, center = truth.inverse @ Rigid(matrix), source.mean(0)
    return np.degrees(np.linalg.norm(off.angle)), 1e3 * np.linalg.norm(off(center) - center)


def ours(source, target, start=None):
    found = xpcv.fit.icp(source, target, start=start)
    return found.model.matrix if found else None


def small_gicp(source, target, start, voxel=0.005):
    """5 mm is the coarsest whole number of millimetres at which it is as accurate as we must be."""
    import small_gicp

    return small_gicp.align(
        target,
        source,
        start.matrix,
        registration_type="GICP",
        downsampling_resolution=voxel,
        max_correspondence_distance=0.005,
        translation_epsilon=1e-5,
        max_iterations=100,
        num_threads=xpcv.backend.get_threads(),
    ).T_target_source
