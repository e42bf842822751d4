"""The accuracy of `register_clouds`, and of `icp` on lidar."""

import numpy as np
from scipy.spatial.transform import Rotation

import xpcv
from benchmarks.registry import Score, data, scorer

SCANS = {"room": (0.05, 9, "3DMatch, Zeng et al. 2017"), "lidar": (0.3, 10, "Kenji Koide's small_gicp")}


def pose_errors(name, voxel, count=10):
    """The mean miss of the source's returns from random poses, and NaN for a failed fit."""
    scans, rng = np.load(data("clouds", f"{name}.npz")), np.random.default_rng(0)
    source, truth = scans["source"].astype(float), scans["target_from_source"]
    returns, wanted = source.any(axis=1), source @ truth[:3, :3].T + truth[:3, 3]
    for _ in range(count):
        moved = Rotation.random(random_state=rng).apply(source) + rng.normal(0, 5, 3)
        found = xpcv.fit.register_clouds(moved, scans["target"], voxel=voxel)
        yield np.linalg.norm(found.model(moved) - wanted, axis=1)[returns].mean() if found else np.nan


@scorer
def any_pose():
    for name, (voxel, target, note) in SCANS.items():
        errors = np.array(list(pose_errors(name, voxel)))
        yield Score(f"Clouds from any pose, {name}, of 10", int((errors < 0.1).sum()), target, True, note)
        yield Score(
            f"Clouds from any pose, {name}: misses accepted", int((errors >= 0.1).sum()), 0, False, note
        )


@scorer
def raw_lidar():
    scans = np.load(data("clouds", "lidar.npz"))
    truth = scans["target_from_source"]
    errors = []
    for source, target, matrix in (("source", "target", truth), ("target", "source", np.linalg.inv(truth))):
        found = xpcv.fit.icp(scans[source], scans[target])
        returns = scans[source][scans[source].any(axis=1)].astype(float)
        wanted = returns @ matrix[:3, :3].T + matrix[:3, 3]
        errors.append(np.linalg.norm(found.model(returns) - wanted, axis=1).mean() if found else np.inf)
    note = f"From the identity; the worse way round. {SCANS['lidar'][2]}"
    yield Score("ICP on raw lidar scans, cm", 100 * max(errors), 2.5, False, note)
