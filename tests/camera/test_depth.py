import numpy as np

from tests.camera.rig import FIRST
from xpcv import camera


def test_point_cloud_projects_onto_its_pixels(xp):
    depth = np.array([[2, np.nan, 3], [0, 4, np.inf]])
    cloud = xp.run(camera.point_cloud, depth, FIRST)
    np.testing.assert_allclose(FIRST.project(cloud), [(0, 0), (2, 0), (1, 1)], atol=1e-8)
    np.testing.assert_allclose(FIRST.pose(cloud)[:, 2], [2, 3, 4])
    ideal, mask = camera.Camera(FIRST.K, FIRST.R, FIRST.t), np.array([[False, True, True]] * 2)
    cloud = xp.run(camera.point_cloud, depth, ideal, mask=mask)
    np.testing.assert_allclose(ideal.project(cloud), [(2, 0), (1, 1)], atol=1e-8)
    np.testing.assert_allclose(ideal.pose(cloud)[:, 2], [3, 4])
