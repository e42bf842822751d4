"""Poses from matches, bundle adjustment and reconstruction."""

import copy
import tempfile
from pathlib import Path

import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark
from benchmarks.scores.multiview import scene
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


def rough_scene(views, count):
    """Cameras around a cloud, each of whose points five neighbours see, with noise of 0.5 px."""
    rng = np.random.default_rng(0)
    points, turns = rng.uniform(-2, 2, (count, 3)), np.outer(np.arange(views) * 6.28 / views, (0, 1, 0))
    owners = np.arange(count).repeat(5)
    seen_by = (rng.integers(views, size=(count, 1)) + 2 * np.arange(5)).ravel() % views
    pixels = rng.normal(0, 0.5, (5 * count, 2))
    for view, turn in enumerate(turns):
        pixels[seen_by == view] += camera.Camera(LENS.K, turn, (0, 0, 9)).project(
            points[owners[seen_by == view]]
        )
    cameras = [
        camera.Camera(LENS.K, rng.normal(turn, 0.003), rng.normal((0, 0, 9), 0.02), shape=(680, 1024))
        for turn in turns
    ]
    return cameras, rng.normal(points, 0.02), (seen_by, owners, pixels)


@benchmark("Bundle adjustment, 100 cameras and 100,000 observations", target=1.5)
def bundle_adjust():
    """The peer reads our text model, and has our loss and tolerance."""
    import pycolmap

    pycolmap.logging.minloglevel = 2
    cameras, points, observations = given = rough_scene(100, 20_000)
    with tempfile.TemporaryDirectory() as folder:
        camera.Reconstruction(cameras, points, np.zeros(points.shape, np.uint8), 0, observations).save(folder)
        model = pycolmap.Reconstruction(folder)
    options = pycolmap.BundleAdjustmentOptions(refine_focal_length=False, print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.solver_options.function_tolerance = 1e-5

    def peer():
        options.ceres.solver_options.num_threads = xpcv.backend.get_threads()
        pycolmap.bundle_adjustment(adjusted := copy.deepcopy(model), options)
        return adjusted

    def agree(ours, theirs):
        theirs.update_point_3d_errors()
        assert abs(ours.errors.mean() / theirs.compute_mean_reprojection_error() - 1) < 0.02

    return Benchmark(given, camera.bundle_adjust, {"pycolmap": peer}, agree)


@benchmark("Reconstruction, four photos of fountain at half size", target=3)
def reconstruct():
    import pycolmap

    pycolmap.logging.minloglevel = 2
    photos, folder = (
        [xpcv.transform.resize(each, (341, 512)) for each in scene("fountain")[0][3:7]],
        tempfile.TemporaryDirectory(),
    )
    for index, photo in enumerate(photos):
        xpcv.io.write(Path(folder.name, f"{index}.png"), photo)

    def peer():
        threads, cpu = {"num_threads": xpcv.backend.get_threads()}, pycolmap.Device.cpu
        with tempfile.TemporaryDirectory() as work:
            database, one = Path(work, "database"), pycolmap.CameraMode.SINGLE
            pycolmap.extract_features(
                database, folder.name, camera_mode=one, extraction_options=threads, device=cpu
            )
            pycolmap.match_exhaustive(database, matching_options=threads, device=cpu)
            return pycolmap.incremental_mapping(database, folder.name, work, threads)[0]

    def agree(ours, theirs):
        assert None not in ours.cameras and theirs.num_reg_images() == 4
        assert len(ours.points) > 0.5 * theirs.num_points3D()

    return Benchmark((photos,), camera.reconstruct, {"pycolmap": peer}, agree)
