"""The accuracy of poses and of reconstruction."""

import functools

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer
from xpcv import camera

CREDIT = "Data: Strecha, von Hansen, Van Gool, Fua and Thoennessen."


@functools.cache
def scene(name):
    truth = np.load(data("multiview", name, "cameras.npz"))
    photos = [xpcv.io.read(path) for path in sorted(data("multiview", name).glob("*.jpg"))]
    return photos, [camera.Camera(*each) for each in zip(truth["K"], truth["R"], truth["t"], strict=True)]


@functools.cache
def keypoints(name):
    return [xpcv.features.sift(photo, root=True) for photo in scene(name)[0]]


@functools.cache
def matched(name, i, j):
    a, b = keypoints(name)[i], keypoints(name)[j]
    pairs = xpcv.features.match(a, b).pairs
    return pairs, a.xy[pairs[:, 0]], b.xy[pairs[:, 1]]


def pose_error(name, i, j):
    first, second = scene(name)[1][i], scene(name)[1][j]
    if not (found := camera.relative_pose(*matched(name, i, j)[1:], first, first)):
        return np.inf
    true, ours = second.pose.matrix @ np.linalg.inv(first.pose.matrix), found.model.matrix
    turn = np.linalg.norm(true[:3, :3] - ours[:3, :3]) / 2**0.5
    return np.degrees(max(turn, np.linalg.norm(true[:3, 3] / np.linalg.norm(true[:3, 3]) - ours[:3, 3])))


def location_error(name, i):
    truth, (pairs, *pixels), (later, _, seen) = (
        scene(name)[1],
        matched(name, i, i + 1),
        matched(name, i + 1, i + 3),
    )
    points = camera.triangulate(truth[i : i + 2], pixels)
    good = np.all([np.hypot(*(truth[i + k].project(points) - pixels[k]).T) < 1 for k in range(2)], axis=0)
    _, ours, theirs = np.intersect1d(pairs[good, 1], later[:, 0], return_indices=True)
    found = camera.locate(points[good][ours], seen[theirs], truth[0])
    return 1000 * np.linalg.norm(found.model.center - truth[i + 3].center) if found else np.inf


@scorer
def poses():
    for name, area, average, distance in (("fountain", 0.987, np.mean, 4.9), ("castle", 0.76, np.median, 85)):
        count = len(scene(name)[0])
        errors = np.array([pose_error(name, i, j) for j in range(count) for i in range(max(j - 4, 0), j)])
        yield Score(
            f"Relative pose on {name}, AUC to 5°",
            float(np.maximum(1 - errors / 5, 0).mean()),
            area,
            True,
            CREDIT,
        )
        error = float(average([location_error(name, i) for i in range(count - 3)]))
        yield Score(f"Locating a camera on {name}, {average.__name__} mm", error, distance, False, CREDIT)
    wrong = int(np.sum(np.isfinite(errors) & (errors > 5)))
    yield Score("Relative poses on castle over 5° off", wrong, 9, False, CREDIT)


def reconstructed(name, known):
    """The RMS distance of the centres in mm, which is infinite if a photo is unplaced, and the cameras."""
    photos, truth = scene(name)
    cameras = camera.reconstruct(photos, camera=truth[0] if known else None).cameras
    if None in cameras:
        return np.inf, cameras
    centers = ([each.center for each in group] for group in (cameras, truth))
    return 1000 * xpcv.fit.least_squares(xpcv.geometry.Similarity, *map(np.array, centers)).rms, cameras


@scorer
def reconstruction():
    yield Score("Reconstruction of fountain, mm", reconstructed("fountain", True)[0], 3.2, False, CREDIT)
    error, cameras = reconstructed("fountain", False)
    yield Score("Reconstruction of fountain without a camera, mm", error, 6.5, False, CREDIT)
    off = 100 * abs(float(cameras[0].K[0, 0]) / 920.6 - 1)
    yield Score("Reconstruction of fountain, focal length % off", off, 0.5, False, CREDIT)


@scorer
def reconstruction_among_repeated_windows():
    yield Score("Reconstruction of castle, mm", reconstructed("castle", True)[0], 200, False, CREDIT)
