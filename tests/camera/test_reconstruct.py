import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import xpcv
from tests.camera.room import CAMERAS, K, photos
from xpcv import camera


@pytest.mark.parametrize("lens", [camera.Camera(K), None])
def test_the_room_is_found_and_a_stray_left_out(lens):
    stray = np.ascontiguousarray(photos()[0][::-1])
    found = camera.reconstruct([stray, *photos()], camera=lens)
    assert found.cameras[0] is None and found.rms < 0.3 and len(found.points) > 100
    centers = (np.array([each.center for each in group]) for group in (found.cameras[1:], CAMERAS))
    aligned = xpcv.fit.least_squares(xpcv.geometry.Similarity, *centers)
    x, _, z = aligned.model(found.points).T
    assert aligned.rms < 0.02 and np.median(abs(z - 1 + 0.6 * abs(x))) < 0.1
    assert found.cameras[1].K[0, 0] == pytest.approx(130, rel=0.03)


def test_photos_from_one_place_are_refused():
    with pytest.raises(xpcv.FitError, match="different places"):
        camera.reconstruct([photos()[0], photos()[0], np.zeros((30, 30))])


def test_saved_models(tmp_path):
    found = camera.reconstruct(photos()[:2], camera=camera.Camera(K))
    found.save(tmp_path / "cloud.ply")
    np.testing.assert_array_equal(xpcv.io.read_points(tmp_path / "cloud.ply"), found.points)
    found.save(tmp_path / "model", names=["a.png", "b.png"])
    assert (tmp_path / "model/cameras.txt").read_text() == "1 PINHOLE 144 108 130.0 130.0 72.0 54.0\n"
    pose, seen = (line.split() for line in (tmp_path / "model/images.txt").read_text().splitlines()[2:])
    pose, seen = np.array(pose[1:8], float), np.array(seen, float).reshape(-1, 3)
    table = np.loadtxt(tmp_path / "model/points3D.txt")
    local = Rotation.from_quat(pose[:4], scalar_first=True).apply(table[:, 1:4]) + pose[4:]
    seen = seen[table[:, 11].astype(int)]
    np.testing.assert_allclose(130 * local[:, :2] / local[:, 2:] + (72, 54), seen[:, :2], atol=1)
    np.testing.assert_array_equal(seen[:, 2], table[:, 0])
    assert (np.diff(table[:, 4:7].mean(axis=0)) < 0).all()
    with pytest.raises(ValueError, match="spaces"):
        found.save(tmp_path / "model", names=["a\n1.png", "b.png"])
