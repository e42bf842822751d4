"""Launchers of ICP's step, for 3-D points."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

_THREADS, _SUMS, _MAX_BLOCKS = 256, 156, 256


def step_onto_planes(
    moved: Array,
    rows: Array,
    distances: Array,
    targets: Array,
    normals: Array,
    owners: Array,
    generators: Array,
    loss: str,
    scales: tuple[float, float, float],
    radius: float,
    min_pivot: float,
) -> Array:
    total, size = moved.shape
    if size != 3 or loss != "geman_mcclure":
        return NotImplemented
    count = min(blocks(total, _THREADS), _MAX_BLOCKS)
    parts, out = empty((count, _SUMS), "float64", moved), empty((4, 4), "float64", moved)
    matches, planes = (moved, rows, distances, total), (targets, normals, owners)
    launch("fit.icp_loop.sum_equations", count, _THREADS, *matches, *planes, scales, radius, parts)
    launch(
        "fit.icp_loop.solve_step", 1, _THREADS, parts, count, generators, generators.shape[0], min_pivot, out
    )
    return out


def probe_motion(moved: Array, step: Array, before: Array) -> tuple[Array, Array]:
    total, size = moved.shape
    if size != 3:
        return NotImplemented
    motion, products = empty(before.shape, "float64", moved), empty((3,), "float64", moved)
    launch("fit.icp_loop.probe_motion", 1, 32, moved, total, step, before, before.shape[0], motion, products)
    return motion, products
