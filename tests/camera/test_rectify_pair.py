import numpy as np
import pytest

import xpcv
from tests.camera.rig import FIRST, POINTS, SECOND, K
from xpcv import camera
from xpcv.camera import Camera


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
