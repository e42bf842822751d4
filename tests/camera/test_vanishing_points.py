import numpy as np
import pytest

from tests.camera.rig import K
from xpcv import camera
from xpcv.camera import Camera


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
