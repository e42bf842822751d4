"""Launchers for the descriptors of point clouds."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import Argument, empty, launch_each


def wide_neighborhoods(points: Array, subsets: int) -> Array:
    total = points.shape[0]
    out = empty((total, 16 * (subsets + 1)), "int32", points)
    launch_each("fit.register_clouds.scan_subsets", total * (subsets + 1), points, total, subsets, out)
    return out


def angle_histograms(points: Array, normals: Array, rows: Array, bins: int) -> Array:
    out = empty((rows.shape[0], 3 * bins), "float32", points)
    arrays: tuple[Argument, ...] = points, normals, normals.shape[1], rows, *rows.shape
    launch_each("fit.register_clouds.count_angles", rows.shape[0], *arrays, bins, out)
    return out
