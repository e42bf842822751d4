"""Launchers of ICP's step, for 3-D points."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

_THREADS, _SUMS, _MOST_BLOCKS = 256, 156, 256


def step_onto_planes(moved: Array, *others: Any) -> Array:
    rows, distances, targets, normals, owners, ways, loss, scale, reach = others
    total, size = moved.shape
    if size != 3 or loss != "geman_mcclure":
        return NotImplemented
    count = min(blocks(total, _THREADS), _MOST_BLOCKS)
    parts, out = empty((count, _SUMS), "float64", moved), empty((4, 4), "float64", moved)
    matches, planes = (moved, rows, distances, total), (targets, normals, owners)
    launch("fit.icp_loop.sum_equations", count, _THREADS, *matches, *planes, scale, reach, parts)
    launch("fit.icp_loop.solve_step", 1, _THREADS, parts, count, ways, ways.shape[0], out)
    return out


def probe_motion(moved: Array, step: Array, before: Array) -> Any:
    total, size = moved.shape
    if size != 3:
        return NotImplemented
    motion, products = empty(before.shape, "float64", moved), empty((3,), "float64", moved)
    launch("fit.icp_loop.probe_motion", 1, 32, moved, total, step, before, before.shape[0], motion, products)
    return motion, products
