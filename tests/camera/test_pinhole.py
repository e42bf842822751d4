from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy import optimize

import xpcv
from tests.shared.support import assert_same, photo
from xpcv import camera
from xpcv.camera import Camera

K = np.array([[800, 0, 330], [0, 790, 235], [0, 0, 1.0]])
TURN, SHIFT, LENS = (
    np.array([0.2, -0.3, 0.1]),
    np.array([0.3, -0.2, 6]),
    np.array([-0.3, 0.1, 0.002, -0.001, 0.02]),
)
POINTS = np.random.default_rng(0).uniform(-1.5, 1.5, (30, 3))
FIRST = Camera(K, TURN, SHIFT, distortion=LENS)
SECOND = Camera(K * [[1.1], [1.1], [1]], (0.15, -0.1, 0.05), (-1, 0, 6), distortion=LENS / 2)


def test_projection_agrees_with_opencv_and_rays_lead_back(xp):
    pixels = xp.run(FIRST.project, POINTS)
    np.testing.assert_allclose(pixels, cv2.projectPoints(POINTS, TURN, SHIFT, K, LENS)[0][:, 0])
    toward = POINTS - FIRST.center
    np.testing.assert_allclose(xp.run(FIRST.rays, pixels), toward / np.linalg.norm(toward, axis=1)[:, None])


@pytest.mark.parametrize("lens", [(-0.42, 0.2, 0.003, 0.001, -0.03), (0.6, 0.4), (0.5, -0.3)])
def test_undistortion_converges_in_the_corners_of_a_wide_lens(xp, lens):
    wide = Camera([[400, 0, 320], [0, 400, 240], [0, 0, 1]], distortion=lens)
    corners = np.array([(0, 0), (639, 0), (0, 479), (639, 479), (320, 240.0)])
    straight = xp.run(wide.undistort_points, corners)
    np.testing.assert_allclose(
        wide.project(np.c_[straight, np.ones(5)] @ np.linalg.inv(wide.K).T), corners, atol=1e-8
    )


def test_a_pixel_that_the_lens_cannot_reach_is_nan():
    assert np.isnan(Camera(K, distortion=[-0.5]).undistort_points([[2000, 235]])).all()


def test_undistorted_image_agrees_with_opencv(xp):
    small, image = np.array([[110, 0, 60], [0, 110, 66], [0, 0, 1.0]]), photo()
    maps = cv2.initUndistortRectifyMap(small, LENS, None, small, (128, 128), cv2.CV_32FC1)
    got = xp.run(Camera(small, distortion=LENS).undistort, image)
    assert np.abs(got - cv2.remap(image, *maps, cv2.INTER_LINEAR).astype(int)).max() <= 1


def test_dlt_and_decomposition(xp):
    skewed = Camera(K + np.diag([3, 0], 1), TURN, SHIFT - FIRST.R @ [5e5, 5e6, 0])
    assert_same(xp.run(Camera.from_matrix, -7 * skewed.P), skewed, tolerance=1e-10)
    far = POINTS + np.array([5e5, 5e6, 0])
    assert_same(xp.run(camera.dlt, far, skewed.project(far)), skewed, tolerance=1e-6)
    flat = POINTS * (1, 1, 0)
    with pytest.raises(xpcv.FitError, match="coplanar"):
        xp.run(camera.dlt, flat, FIRST.project(flat))


def test_triangulation_has_the_least_reprojection_error(xp):
    cameras = [Camera(each.K, each.R, each.t) for each in (FIRST, SECOND, Camera(K, (0, 0.5, 0), (0, 1, 15)))]
    pixels = [
        each.project(POINTS) + np.random.default_rng(i).normal(0, 2, (30, 2))
        for i, each in enumerate(cameras)
    ]

    def errors(point):
        return np.ravel([each.project(point) - seen[0] for each, seen in zip(cameras, pixels, strict=True)])

    best = optimize.least_squares(errors, POINTS[0], xtol=1e-14, ftol=1e-14).x
    np.testing.assert_allclose(xp.run(camera.triangulate, cameras, pixels)[0], best, atol=1e-6)
    exact = [each.project(POINTS) for each in (FIRST, SECOND)]
    np.testing.assert_allclose(xp.run(camera.triangulate, [FIRST, SECOND], exact), POINTS)
    assert np.isnan(camera.triangulate([Camera(K), Camera(K, t=(1, 0, 0))], [[(5, 5)], [(5, 5)]])).all()
    with pytest.raises(xpcv.FitError, match="one centre"):
        camera.triangulate([FIRST, FIRST], exact)


def test_from_a_rectified_pair_back_to_the_points(xp):
    pair = xp.run(camera.rectify_pair, FIRST, SECOND, (480, 640))
    left, right = (
        homography(each.undistort_points(each.project(POINTS)))
        for each, homography in zip((FIRST, SECOND), pair.homographies, strict=True)
    )
    np.testing.assert_allclose(left[:, 1], right[:, 1])
    np.testing.assert_allclose(left, pair.cameras[0].project(POINTS))
    depths = xp.run(camera.depth, left[:, 0] - right[:, 0], pair.focal, pair.baseline)
    np.testing.assert_allclose(depths, pair.cameras[0].pose(POINTS)[:, 2])
    with pytest.raises(xpcv.FitError, match="ahead"):
        camera.rectify_pair(Camera(K), Camera(K, t=(0.01, 0, -1)), (480, 640))


def test_rectified_photos_show_a_point_where_the_new_cameras_do():
    pair, photos = camera.rectify_pair(FIRST, SECOND, (480, 640)), []
    for each in (FIRST, SECOND):
        x, y = each.project([0.4, 0.3, 0])
        photos.append(np.exp(-((np.arange(640) - x) ** 2 + (np.arange(480)[:, None] - y) ** 2) / 18))
    for each, image in zip(pair.cameras, pair.apply(*photos, order=3), strict=True):
        np.testing.assert_allclose(
            xpcv.features.peaks(image, count=1).xy[0], each.project([0.4, 0.3, 0]), atol=0.05
        )


def test_point_cloud_projects_onto_its_pixels(xp):
    depth = np.array([[2, np.nan, 3], [0, 4, np.inf]])
    cloud = xp.run(camera.point_cloud, depth, FIRST)
    np.testing.assert_allclose(FIRST.project(cloud), [(0, 0), (2, 0), (1, 1)], atol=1e-8)
    np.testing.assert_allclose(FIRST.pose(cloud)[:, 2], [2, 3, 4])


def test_saved_cameras_open(tmp_path):
    FIRST.save(tmp_path / "camera.npz")
    assert_same(Camera.load(tmp_path / "camera.npz"), FIRST, tolerance=0)
    assert_same(Camera.load(Path(__file__).parent / "data" / "Camera.npz"), FIRST)


def test_vanishing_points_of_a_box_with_one_at_infinity(xp):
    rng, view = np.random.default_rng(0), Camera(K, (0, 0.6, 0), (0, 0, 9))
    axes = np.repeat([0, 1, 2], [30, 22, 15])
    starts = rng.uniform(-2.5, 2.5, (67, 3))
    segments = view.project(np.stack([starts, starts + np.eye(3)[axes]], axis=1)) + rng.normal(
        0, 0.2, (67, 2, 2)
    )
    found = xp.run(camera.vanishing_points, np.vstack([segments, rng.uniform(0, 480, (20, 2, 2))]), count=5)
    directions = found.points @ np.linalg.inv(K).T
    cosines = np.abs(np.sum(directions * view.R.T, axis=1)) / np.linalg.norm(directions, axis=1)
    assert (cosines > np.cos(np.radians(0.7))).all()
    assert (found.labels[:67] == axes).mean() > 0.9 and (found.labels[67:] == -1).mean() > 0.7
    a, b, c = xp.run(camera.vanishing_line, found.points[0], found.points[2])
    assert -(320 * a + c) / b == pytest.approx(235, abs=6)
    assert camera.vanishing_line((1, 0, 0), (0, 1, 0)).tolist() == [0, 0, 1]
    assert camera.vanishing_points([]).points.shape == (0, 3)


def test_points_behind_the_camera_have_no_pixel(xp):
    pixels = xp.run(camera.Camera(np.eye(3)).project, np.array([[1.0, 2, 1], [1, 2, -1]]))
    np.testing.assert_array_equal(pixels, [[1, 2], [np.nan, np.nan]])


def test_many_points_are_taken_in_parts():
    lens = [[500, 0, 320], [0, 500, 240], [0, 0, 1]]
    views = [camera.Camera(lens, (0, turn, 0), (0, 0, 9), distortion=[-0.1]) for turn in (-0.3, 0.3)]
    points = np.random.default_rng(0).uniform(-2, 2, (20_481, 3))
    pixels = [view.project(points) for view in views]
    np.testing.assert_allclose(camera.triangulate(views, pixels), points, atol=1e-8)
    np.testing.assert_allclose(camera.dlt(points, views[0].undistort_points(pixels[0])).K, lens, atol=1e-6)
