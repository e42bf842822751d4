import numpy as np

from tests.fit.test_register_clouds import hills
from tests.shared.contracts import entry, exempt
from tests.shared.scenes import matches, noisy_line
from xpcv.geometry import Homography, Line

exempt("a result", "fit.Fit")
exempt("a protocol", "fit.Model")
exempt("takes numbers", "fit.ransac_iterations")
entry(
    "fit.least_squares",
    lambda f, points: f(Line, points),
    lambda: (noisy_line(),),
    images=False,
    budget=(33, 3),
)
entry("fit.robust", lambda f, points: f(Line, points), lambda: (noisy_line(),), images=False, budget=(7, 2))
entry(
    "fit.ransac",
    lambda f, *data: f(Homography, *data),
    lambda: matches(outliers=30),
    images=False,
    whole_batch=True,
    budget=(6, 2),
)
entry(
    "fit.ransac_many",
    lambda f, points: f(Line, points, count=1),
    lambda: (noisy_line(),),
    images=False,
    budget=(13, 4),
)


def bowl(p):
    return (p[:, 0] - 1) ** 2 + (p[:, -1] - 2) ** 2


def clouds():
    points = matches()[0]
    return points, points + np.array([3, 4]) + np.sin(points)


exempt("a result", "fit.Minimum")
entry("fit.icp", inputs=clouds, images=False, budget=(7, 3))
entry(
    "fit.grid_search",
    lambda f, x: f(bowl, x).parameters,
    lambda: (np.array([[0.0, 5], [0, 5]]),),
    images=False,
    budget=(73, 13),
)
entry(
    "fit.line_search",
    lambda f, x: f(bowl, x, [(0, 5)] * 2).parameters,
    lambda: (np.zeros(2),),
    images=False,
    budget=(109, 19),
)
entry(
    "fit.gradient_descent",
    lambda f, x: f(bowl, x).parameters,
    lambda: (np.zeros(2),),
    images=False,
    budget=(25, 5),
)


entry("fit.voxel_downsample", lambda f, x: f(x, 0.2), lambda: (hills(500),), images=False, budget=(33, 3))
entry("fit.normals", inputs=lambda: (hills(300) + 2,), images=False, budget=(129, 1))
entry(
    "fit.register_clouds",
    lambda f, a, b: f(a, b, voxel=0.2).model.matrix,
    lambda: (hills(700) + 2, hills(700)),
    images=False,
    tolerance=1e-3,
    budget=(147, 15),
)
