import numpy as np
import pytest

import xpcv
from tests.shared.scenes import matches
from tests.shared.support import assert_same, photo
from xpcv import fit, geometry

CALLS = {
    "ransac": lambda a, b: fit.ransac(geometry.Homography, a, b).model,
    "least_squares": lambda a, b: fit.least_squares(geometry.Line, a).model,
    "icp": lambda a, b: fit.icp(a, a + 1).model,
    "distance": lambda a, b: geometry.Fundamental(np.arange(9).reshape(3, 3)).distance(a, b),
    "track": lambda a, b: xpcv.flow.track(photo()[1:], photo()[:-1], a / 9),
    "kmeans": lambda a, b: xpcv.cluster.kmeans(a, 2),
    "draw": lambda a, b: xpcv.draw.points(photo(), a / 9),
    "triangulate": lambda a, b: xpcv.camera.triangulate(
        [np.eye(3, 4), np.eye(3, 4) - np.eye(3, 4, 3)], [a, b]
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_columns_of_points_that_opencv_gives_are_points(name):
    first, second = (side.astype(np.float32) for side in matches())
    assert_same(CALLS[name](first[:, None], second[:, None]), CALLS[name](first, second), tolerance=0)
