"""Aligning and stitching photos, and registering clouds."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

import xpcv
from benchmarks.registry import Benchmark, benchmark, data, gray_photo
from benchmarks.scores.clouds import SCANS
from benchmarks.scores.register import corner_error, read_ring
from benchmarks.speed.features import opencv_matches, second_view


@benchmark("Two photos to a homography", target=1.5)
def two_photos():
    images, truth = (gray_photo(), second_view()[0]), second_view()[1]

    def opencv():
        (a, descriptors_a), (b, descriptors_b) = (cv2.SIFT_create().detectAndCompute(x, None) for x in images)
        pairs = opencv_matches(descriptors_a, descriptors_b)
        source, destination = cv2.KeyPoint_convert(a)[pairs[:, 0]], cv2.KeyPoint_convert(b)[pairs[:, 1]]
        return cv2.findHomography(source, destination, cv2.USAC_MAGSAC, 3)[0]

    def agree(ours, theirs):
        errors = [
            corner_error(xpcv.geometry.Homography(x), truth, (1080, 1920)) for x in (ours.model, theirs)
        ]
        assert errors[0] <= errors[1] < 1

    return Benchmark(images, xpcv.register.align, {"OpenCV": opencv}, agree)


@benchmark("A 360° panorama of 18 photos", target=2)
def ring():
    photos = read_ring("parrington")

    def agree(ours, theirs):
        assert abs(ours.image.shape[1] / (2 * np.pi * 707) - 1) < 0.01  # the whole ring
        assert theirs.shape[1] > 4 * photos[0].shape[1]  # it may leave photos out

    peers = {"OpenCV": lambda: cv2.Stitcher_create().stitch(photos)[1]}
    return Benchmark(tuple(photos), lambda *each: xpcv.register.stitch(each), peers, agree)


@benchmark("Phase correlation, 1080p", target=2)
def shift():
    fixed = gray_photo().astype(np.float32)
    moving = np.roll(fixed, (7, -12), (0, 1))

    def agree(ours, theirs):
        np.testing.assert_allclose(ours.model.translation, theirs[0], atol=0.1)

    peers = {"OpenCV": lambda: cv2.phaseCorrelate(moving, fixed)}
    return Benchmark((moving, fixed), xpcv.register.phase_correlation, peers, agree)


@benchmark("Drift, 20 frames of 512×512", target=2)
def time_lapse():
    rng, scene = np.random.default_rng(0), gray_photo().astype(np.float32)
    path = np.cumsum(rng.normal(0.5, 1, (20, 2)), axis=0)
    path -= path[0]
    frames = np.stack([cv2.getRectSubPix(scene, (512, 512), (900 + x, 500 + y)) for x, y in path])
    frames += rng.normal(0, 3, frames.shape)

    def stackreg():
        from pystackreg import StackReg

        return StackReg(StackReg.TRANSLATION).register_stack(frames, reference="first")

    def agree(ours, theirs):
        np.testing.assert_allclose([each.translation for each in ours], path, atol=0.05)
        np.testing.assert_allclose(-theirs[:, :2, 2], path, atol=0.2)

    return Benchmark(
        (frames,), lambda stack: list(xpcv.register.drift(stack)), {"pystackreg": stackreg}, agree
    )


def open3d_pose(source, target, voxel):
    """The recipe of Open3D's tutorial on global registration, with its ICP on the thinned clouds."""
    import open3d

    steps, near = open3d.pipelines.registration, open3d.geometry.KDTreeSearchParamHybrid
    open3d.utility.random.seed(0)
    open3d.utility.set_max_threads(xpcv.backend.get_threads())
    clouds, features = [], []
    for points in (source, target):
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)).voxel_down_sample(voxel)
        cloud.estimate_normals(near(2 * voxel, 30))
        clouds.append(cloud)
        features.append(steps.compute_fpfh_feature(cloud, near(5 * voxel, 100)))
    checks = [
        steps.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        steps.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
    ]
    rough = steps.registration_ransac_based_on_feature_matching(
        *clouds, *features, True, 1.5 * voxel, checkers=checks
    )
    to_plane = steps.TransformationEstimationPointToPlane()
    return steps.registration_icp(*clouds, 1.5 * voxel, rough.transformation, to_plane).transformation


@benchmark("Clouds from any pose, a room and a lidar scan", target=2)
def any_pose():
    pairs, wanted, voxels = [], [], [voxel for voxel, *_ in SCANS.values()]
    for name in SCANS:
        scans = np.load(data("clouds", f"{name}.npz"))
        source = scans["source"].astype(float)
        pairs.append((Rotation.random(random_state=0).apply(source) + 5, scans["target"].astype(float)))
        wanted.append(xpcv.geometry.Rigid(scans["target_from_source"])(source.mean(axis=0)))

    def ours(*pairs):
        return [
            xpcv.fit.register_clouds(*pair, voxel=voxel).model.matrix
            for pair, voxel in zip(pairs, voxels, strict=True)
        ]

    def agree(*results):
        for matrices in results:
            for matrix, (source, _), center in zip(matrices, pairs, wanted, strict=True):
                np.testing.assert_allclose(matrix[:3] @ [*source.mean(axis=0), 1], center, atol=0.1)

    peers = {"Open3D": lambda: [open3d_pose(*pair, voxel) for pair, voxel in zip(pairs, voxels, strict=True)]}
    return Benchmark(tuple(pairs), ours, peers, agree)
