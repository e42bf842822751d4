import numpy as np
import pytest
from scipy import optimize

import xpcv
from tests.camera.rig import FIRST, POINTS, SECOND, K
from xpcv import camera
from xpcv.camera import Camera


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


def test_many_points_are_taken_in_parts():
    lens = [[500, 0, 320], [0, 500, 240], [0, 0, 1]]
    views = [camera.Camera(lens, (0, turn, 0), (0, 0, 9), distortion=[-0.1]) for turn in (-0.3, 0.3)]
    points = np.random.default_rng(0).uniform(-2, 2, (20_481, 3))
    pixels = [view.project(points) for view in views]
    np.testing.assert_allclose(camera.triangulate(views, pixels), points, atol=1e-8)
    np.testing.assert_allclose(camera.dlt(points, views[0].undistort_points(pixels[0])).K, lens, atol=1e-6)


def test_rays_that_meet_behind_a_camera_give_no_point(xp):
    lens = np.diag([100.0, 100, 1])
    pixels = np.array([[(-10, 0), (10, 0.0)], [(10, 0), (-10, 0)]])
    points = xp.run(camera.triangulate, [Camera(lens), Camera(lens, t=(-1, 0, 0))], pixels)
    np.testing.assert_allclose(points, [[np.nan] * 3, [0.5, 0, 5]], atol=1e-9)
