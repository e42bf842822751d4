import cv2
import numpy as np
import pytest

import xpcv
from tests.camera.rig import POINTS, SHIFT, TURN, K
from xpcv import camera
from xpcv.camera import Camera
from xpcv.camera._lens import COEFFICIENTS

FISHEYE = Camera(K, TURN, SHIFT / 3, distortion=(0.03, -0.01, 0.002, 0), lens="fisheye", shape=(480, 640))
RATIONAL = Camera(K, TURN, SHIFT, distortion=(0.5, 0.1, 0.002, -0.001, 0.01, 0.8, 0.2, 0.03))
BOARD = camera.chessboard_points((7, 5))
WIDE = np.array([[200, 0, 322], [0, 201, 238], [0, 0, 1.0]])


@pytest.mark.parametrize(("lens", "peer"), [(FISHEYE, cv2.fisheye), (RATIONAL, cv2)])
def test_lenses_agree_with_opencv(xp, lens, peer):
    pixels = peer.projectPoints(POINTS[:, None], TURN, lens.t, K, lens.distortion)[0][:, 0]
    np.testing.assert_allclose(xp.run(lens.project, POINTS), pixels, atol=1e-8)
    ideal = Camera(K, TURN, lens.t).project(POINTS)
    np.testing.assert_allclose(xp.run(lens.undistort_points, pixels), ideal, atol=1e-5)
    small = Camera(K * [[0.05], [0.05], [1]], distortion=lens.distortion, lens=lens.lens)
    ramp = np.indices((24, 32), np.float32)[1]
    x, _ = peer.initUndistortRectifyMap(small.K, lens.distortion, np.eye(3), small.K, (32, 24), cv2.CV_32F)
    np.testing.assert_allclose(xp.run(small.undistort, ramp), x, atol=1e-3)


def test_a_fisheye_ends_at_its_fold():
    lens = Camera(K, distortion=(-0.5, 0.1), lens="fisheye")
    assert np.isnan(lens.project([(0.5, 0, 1), (1.9, 0, 1), (30, 0, 1)])[:, 0]).tolist() == [
        False,
        True,
        True,
    ]


def sightings(offset=0.0, **lens):
    rng, turns = np.random.default_rng(0), [(0.5, 0, 0), (0, 0.5, 0), (-0.4, -0.3, 0.3), (0.1, -0.5, 0)]
    shifts = [(-3, -3, 2.5), (-2, -2, 5), (-4, -1, 4.5), (-5, -2, 3.5)]
    views = [
        Camera(WIDE, turn, np.add(t, (offset, 0, 0)), **lens) for turn, t in zip(turns, shifts, strict=True)
    ]
    return [view.project(BOARD) + rng.normal(0, 0.05, (35, 2)) for view in views]


@pytest.mark.parametrize("lens", ["pinhole", "fisheye"])
def test_the_lens_is_chosen_for_one_camera_and_for_a_rig(xp, lens):
    left, right = (sightings(offset, distortion=(-0.02,), lens=lens) for offset in (0, -0.5))
    found = xp.run(camera.calibrate, BOARD, left, (480, 640))
    assert found.lens == found.camera.lens == lens and found.rms < 0.08
    rig = xp.run(camera.calibrate_stereo, BOARD, left, right, (480, 640))
    assert rig.right.lens == lens and 0.06 < rig.rms < 0.08
    np.testing.assert_allclose([rig.left.K, rig.right.K], [WIDE, WIDE], atol=0.6)
    np.testing.assert_allclose(rig.right.center, (0.5, 0, 0), atol=0.01)
    with pytest.raises(xpcv.FitError, match=r"views \[3\]"):
        camera.calibrate_stereo(BOARD, left, [*right[:3], right[3][::-1]], (480, 640))


def test_eight_coefficients_are_fitted():
    views = sightings(distortion=RATIONAL.distortion)
    found = camera.calibrate(BOARD, views, (480, 640), distortion=COEFFICIENTS)
    assert found.distortion.shape == (8,) and found.rms < 0.08 and abs(found.K - WIDE).max() < 1


@pytest.mark.parametrize("suffix", ["npz", "json", "yml"])
@pytest.mark.parametrize("lens", [FISHEYE, RATIONAL])
def test_files_keep_everything(tmp_path, lens, suffix):
    lens.save(path := tmp_path / f"camera.{suffix}")
    np.testing.assert_equal(vars(Camera.load(path)), vars(lens))


def test_files_of_opencv_and_ros(tmp_path):
    stored = cv2.FileStorage(str(path := tmp_path / "camera.yaml"), cv2.FILE_STORAGE_WRITE)
    stored.write("camera_matrix", K)
    stored.write("distortion_coefficients", np.pad(RATIONAL.distortion, (0, 6))[:, None])
    stored.release()
    assert Camera.load(path).distortion.tolist() == RATIONAL.distortion.tolist()
    ros = f"image_width: 640\nimage_height: 480\ncamera_matrix:\n  data: {K.ravel().tolist()}\n"
    path.write_text(ros + "distortion_model: equidistant\ndistortion_coefficients:\n  data: [1e-05, 0, 0, 0]")
    found = Camera.load(path)
    assert (found.lens, found.shape, found.distortion[0], found.K[1, 1]) == ("fisheye", (480, 640), 1e-5, 790)
    for text, message in [
        (ros, "lacks 'distortion_coefficients'"),
        (ros + "distortion_coefficients:\n  data: [0.1, 0, 0, 0]", "a fisheye's or a pinhole's"),
        ("a: [", "not YAML"),
        ("", "cannot load"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            Camera.load(path)


def test_fisheyes_are_rectified():
    lens = {"distortion": FISHEYE.distortion, "lens": "fisheye"}
    rig = Camera(WIDE, **lens), Camera(WIDE, (0.05, 0.1, 0), (-0.5, 0, 0), **lens)
    point, pair = np.array([2.0, 1.5, 3]), camera.rectify_pair(*rig, (480, 640))
    y, x = np.indices((480, 640))
    spots = [np.exp(-((x - u) ** 2 + (y - v) ** 2) / 8) for u, v in (each.project(point) for each in rig)]
    rows = [np.average(y, weights=image) for image in pair.apply(*spots)]
    np.testing.assert_allclose(rows, pair.cameras[0].project(point)[1], atol=0.1)


def test_format_1_opens_under_a_name_that_now_means_text(tmp_path):
    camera.Camera(np.diag([500.0, 400, 1])).save(tmp_path / "a.npz")
    (tmp_path / "a.npz").rename(tmp_path / "a.json")
    assert camera.Camera.load(tmp_path / "a.json").K[1, 1] == 400
