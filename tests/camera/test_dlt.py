import numpy as np
import pytest

import xpcv
from tests.camera.rig import FIRST, POINTS, SHIFT, TURN, K
from tests.shared.support import assert_same
from xpcv import camera
from xpcv.camera import Camera


def test_dlt_and_decomposition(xp):
    skewed = Camera(K + np.diag([3, 0], 1), TURN, SHIFT - FIRST.R @ [5e5, 5e6, 0])
    assert_same(xp.run(Camera.from_matrix, -7 * skewed.P), skewed, tolerance=1e-10)
    far = POINTS + np.array([5e5, 5e6, 0])
    assert_same(xp.run(camera.dlt, far, skewed.project(far)), skewed, tolerance=1e-6)
    flat = POINTS * (1, 1, 0)
    with pytest.raises(xpcv.FitError, match="coplanar"):
        xp.run(camera.dlt, flat, FIRST.project(flat))
