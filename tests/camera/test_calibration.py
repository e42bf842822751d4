import cv2
import numpy as np
import pytest

import xpcv
from tests.shared.boards import DISTORTION, LENS, TURNS, looking_at_board
from xpcv import camera

BOARD = camera.chessboard_points((7, 5))


def sightings(turns=TURNS, noise=0.2, seed=0, **options):
    rng = np.random.default_rng(seed)
    views = [looking_at_board(turn, 9 + index, **options) for index, turn in enumerate(turns)]
    return [view.project(BOARD) + rng.normal(0, noise, (35, 2)) for view in views]


def test_agrees_with_opencv_on_views_of_different_lengths(xp):
    points = [BOARD[index:].astype(np.float32) for index in range(4)]
    pixels = [view[index:].astype(np.float32) for index, view in enumerate(sightings())]
    found = xp.run(camera.calibrate, points, pixels, (240, 320), distortion=("k1", "k2", "p1", "p2"))
    rms, inner, lens, _, shifts, doubts, _, errors = cv2.calibrateCameraExtended(
        points, pixels, (320, 240), None, None, flags=cv2.CALIB_FIX_K3
    )
    assert found.rms == pytest.approx(rms, rel=1e-5)
    np.testing.assert_allclose(found.K, inner, atol=0.01)
    np.testing.assert_allclose(found.distortion, lens.ravel(), atol=1e-3)
    np.testing.assert_allclose(found.errors, errors.ravel(), rtol=1e-3)
    np.testing.assert_allclose([each.t for each in found.cameras], np.reshape(shifts, (4, 3)), atol=1e-3)
    np.testing.assert_allclose(list(found.uncertainty.values()), doubts.ravel()[:8], rtol=0.02)


def test_one_view_of_a_solid_rig_with_skew(xp):
    truth = looking_at_board(TURNS[0], lens=LENS + np.diag([2, 0], 1))
    rig = np.vstack([BOARD, BOARD[:, [0, 2, 1]] * (1, 1, -1) - (0, 0, 1)])
    found = xp.run(camera.calibrate, [rig], [truth.project(rig)], (240, 320), skew=True)
    np.testing.assert_allclose(found.cameras[0].P, truth.P, atol=1e-5)
    np.testing.assert_allclose(found.distortion, DISTORTION, atol=1e-7)


@pytest.mark.parametrize("noise", [0, 0.1, 0.5])
@pytest.mark.parametrize(
    "turns", [[(0, 0, roll) for roll in np.linspace(0, 2, 8)], [TURNS[0]] * 3, TURNS[:1]]
)
def test_parallel_views_determine_nothing(xp, turns, noise):
    with pytest.raises(xpcv.FitError, match="tilted"):
        xp.run(camera.calibrate, BOARD.tolist(), sightings(turns, noise, distortion=None), (240, 320))


def test_a_view_that_lacks_corners_is_named():
    views = [looking_at_board(turn).project(BOARD) for turn in TURNS]
    with pytest.raises(ValueError, match="no corners for views 0, 2,"):
        camera.calibrate(BOARD, [np.zeros((0, 2)), views[1], [], views[3]], (240, 320))
    with pytest.raises(ValueError, match=r"view 3 cannot be used: .* 35 and 34"):
        camera.calibrate(BOARD, [*views[:3], views[3][1:]], (240, 320))
