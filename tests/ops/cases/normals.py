import numpy as np

from tests.ops.registry import case
from xpcv.fit import kdtree, normals


def slab(make, count):
    return make.values((count, 3), np.float64) * (1, 1, 0.2)


@case(normals.fit_normals, examples=4)
def patches(make):
    return slab(make, 99), make.rng.integers(99, size=(40, 10), dtype=np.int32)


@case(normals.fit_leaf_normals, examples=4)
def leaves(make):
    count = make.each(16, 31, 64, 203)
    leaves, rows, *_ = kdtree.build_tree.body(kdtree.as_searchable(slab(make, count)))
    return leaves, rows[:count], 3
