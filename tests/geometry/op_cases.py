import numpy as np

from tests.shared.ops import case
from tests.shared.support import assert_same
from xpcv.geometry import _kdtree as kdtree
from xpcv.geometry._ellipse import find_feet
from xpcv.geometry._polygons import enclosed_area, odd_crossings, path_length
from xpcv.geometry._transforms import map_points


@case(map_points, examples=4)
def mapped(make):
    size = make.each(2, 3)
    return make.rng.normal(size=(3, 7, size)), np.eye(size + 1) + make.rng.normal(0, 0.05, (size + 1,) * 2)


def cloud(make):
    return make.rng.normal(size=(make.each(1, 16, 17, 33, 200, 700), 3)).astype(np.float32)


def same_tree(got, expected):
    """But for the order within leaves."""

    def ordered(leaves, rows, *boxes):
        order = np.argsort(rows.reshape(-1, 16), axis=1)
        return np.take_along_axis(leaves, order[:, None], 2), np.sort(rows.reshape(-1, 16)), *boxes

    assert_same(ordered(*got), ordered(*expected), tolerance=0)


case(kdtree.build_tree, compare=same_tree)(lambda make: (cloud(make),))


@case(kdtree.find_neighbors, examples=12)
def queries(make):
    asked = make.rng.normal(0, 1.5, (70, 3)).astype(np.float32)
    return asked, kdtree.build_tree.body(cloud(make)), make.choice(1, 10), make.choice(0.5, 1e17)


def moving(make):
    size = make.choice(2, 3)
    targets, matrix = cloud(make)[:, :size].astype(float), np.eye(size + 1)
    matrix[:-1] += make.rng.normal(0, 0.1, (size, size + 1))
    tree = kdtree.build_tree.body(kdtree.as_searchable(targets))
    return make.rng.normal(size=(70, size)), matrix, targets, tree, 0.3


@case(kdtree.find_covered)
def covering(make):
    points, matrix, _, tree, limit = moving(make)
    return points, matrix, tree, limit


case(kdtree.match_points)(moving)


@case(find_feet, examples=4)
def feet(make):
    ellipses = make.rng.uniform((-1, -1, 1, 0.3, -3), (1, 1, 3, 2, 3), (*make.each((), (4, 1), (2, 3, 1)), 5))
    return ellipses, make.rng.normal(0, 2, (make.each(37, 1, 16, 50), 2)), 5


def polygon(make):
    return make.rng.integers(12, size=(make.each(9, 0, 1, 2, 40), 2)) + 1e6


case(enclosed_area, examples=5)(lambda make: (polygon(make),))
case(path_length, examples=10)(lambda make: (polygon(make), make.each(True, False)))
case(odd_crossings, examples=5)(lambda make: (make.rng.integers(12, size=(90, 2)) + 1e6, polygon(make)))
