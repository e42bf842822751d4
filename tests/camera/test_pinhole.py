from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.camera.rig import FIRST, LENS, POINTS, SHIFT, TURN, K
from tests.shared.support import assert_same, photo
from xpcv import camera
from xpcv.camera import Camera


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


def test_saved_cameras_open(tmp_path):
    FIRST.save(tmp_path / "camera.npz")
    assert_same(Camera.load(tmp_path / "camera.npz"), FIRST, tolerance=0)
    assert_same(Camera.load(Path(__file__).parent / "data" / "Camera.npz"), FIRST)


def test_points_behind_the_camera_have_no_pixel(xp):
    pixels = xp.run(camera.Camera(np.eye(3)).project, np.array([[1.0, 2, 1], [1, 2, -1]]))
    np.testing.assert_array_equal(pixels, [[1, 2], [np.nan, np.nan]])


@pytest.mark.parametrize("lens", [(-0.25,), (-0.5, 0.05), (0, -0.3, 0, 0, 0.03), (0.1, 0, 0, 0, -0.05)])
def test_nothing_is_seen_past_the_radius_where_the_distortion_turns_back(xp, lens):
    wide, r = Camera(np.eye(3), distortion=lens), np.linspace(0, 9, 901)
    k1, k2, _, _, k3 = wide.distortion
    fold = np.argmax(np.diff(r + k1 * r**3 + k2 * r**5 + k3 * r**7) < 0)
    pixels = xp.run(wide.project, np.c_[0.6 * r, 0.8 * r, r**0])
    assert np.isfinite(pixels[: fold - 1]).all() and np.isnan(pixels[fold + 1 :]).all()


def test_a_camera_knows_the_size_of_its_images(xp, tmp_path):
    small = Camera([[55, 0, 30], [0, 55, 22], [0, 0, 1]], t=(0, 0, 9), distortion=LENS, shape=(48, 64))
    image = np.zeros((96, 192), np.uint8)
    for call in (small.undistort, lambda depths: camera.point_cloud(depths, small)):
        with pytest.raises(ValueError, match=r"\(96, 192\).*\(48, 64\).*resized"):
            xp.run(call, image)
    large = small.resized(image.shape)
    assert xp.run(large.undistort, image).shape == large.shape
    np.testing.assert_allclose(large.project(POINTS) + 0.5, (small.project(POINTS) + 0.5) * (3, 2))
    large.save(tmp_path / "camera.npz")
    assert Camera.load(tmp_path / "camera.npz").shape == (96, 192)
    with pytest.raises(ValueError, match="shape="):
        FIRST.resized((9, 9))
