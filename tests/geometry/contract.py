import numpy as np

from tests.shared.contracts import entry, exempt

POINTS = np.array([[1.0, 2.0], [30.0, -4.0], [5.5, 6.0]])
SPACE = np.c_[POINTS, [1, 2, 4]]


def use(matrix):
    def call(kind, points, matrix):
        transform = kind(matrix)
        return transform, transform(points), transform.inverse @ transform, transform.translation

    return {"call": call, "inputs": lambda: (POINTS, np.array(matrix, float)), "images": False}


def measure(kind, points, *parts):
    return kind(*parts), kind(*parts).distance(points)


exempt("a base class", "geometry.Transform")
entry("geometry.Translation", **use([[1, 0, 3], [0, 1, 4]]), budget=(31, 1))
entry("geometry.Rigid", **use([[0.6, -0.8, 3], [0.8, 0.6, 4]]), budget=(31, 1))
entry("geometry.Similarity", **use([[3, -4, 3], [4, 3, 4]]), budget=(31, 1))
entry("geometry.Affine", **use([[1, 2, 3], [0, 1, 4]]), budget=(31, 1))
entry("geometry.Homography", **use([[1, 2, 3], [0, 1, 4], [0.01, 0, 1]]), budget=(26, 1))
entry("geometry.Line", measure, lambda: (POINTS, POINTS[0], np.array(2.0)), images=False, budget=(7, 4))
entry("geometry.Plane", measure, lambda: (SPACE, SPACE[0], np.array(2.0)), images=False, budget=(7, 4))
entry("geometry.Circle", measure, lambda: (POINTS, POINTS[0], np.array(2.0)), images=False, budget=(7, 4))
entry(
    "geometry.Fundamental",
    lambda f, points, m: (f(m).distance(points, points), f(m).epipolar_lines(points), f(m).epipoles),
    lambda: (POINTS, np.array([[0.0, -1, 2], [2, 0, -3], [-2, 3, -3]])),
    images=False,
    budget=(46, 3),
)
entry("geometry.to_homogeneous", inputs=lambda: (POINTS,), images=False, whole_batch=True, budget=(3, 0))
entry("geometry.from_homogeneous", inputs=lambda: (SPACE,), images=False, whole_batch=True, budget=(1, 0))
entry("geometry.polygon_area", inputs=lambda: (POINTS,), images=False, budget=(7, 1))
entry("geometry.polygon_perimeter", inputs=lambda: (POINTS,), images=False, budget=(7, 1))
entry("geometry.convex_hull", inputs=lambda: (POINTS,), images=False, budget=(3, 2))
entry("geometry.min_area_rect", inputs=lambda: (POINTS,), images=False, budget=(3, 2))
entry("geometry.enclosing_circle", inputs=lambda: (POINTS,), images=False, budget=(6, 4))
entry("geometry.simplify", lambda f, p: f(p, 1), lambda: (POINTS,), images=False, budget=(3, 2))
entry("geometry.inside", inputs=lambda: (POINTS / 2 + 1, POINTS), images=False, budget=(22, 2))
entry(
    "geometry.Ellipse",
    measure,
    lambda: (POINTS, POINTS[0], np.array([3.0, 2.0]), np.array(0.5)),
    images=False,
    budget=(211, 6),
)
