"""Launchers for the normals of 3-D point clouds."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, empty, launch


def fit_normals(points: Array, rows: Array) -> Array:
    if points.shape[1] != 3:
        return NotImplemented
    total, count = rows.shape
    out = empty((total, 4), "float64", points)
    launch("fit.normals.patch_normals", blocks(total, BLOCK), BLOCK, points, rows, total, count, out)
    return out


def fit_leaf_normals(leaves: Array, rows: Array, size: int) -> tuple[Array, Array]:
    if size != 3:
        return NotImplemented
    total, count = rows.shape[0], leaves.shape[2]
    out, owners = empty((total // count, 4), "float64", leaves), empty((total,), "int32", leaves)
    launch("fit.normals.leaf_normals", blocks(total, BLOCK), BLOCK, leaves, rows, total, count, out, owners)
    return out, owners
