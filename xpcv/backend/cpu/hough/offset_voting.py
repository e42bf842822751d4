"""The kernel of voting by offsets, and the search for the edge points that support an outline."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.threads import run_bands

Edges = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int32]]  # the fields of `EdgePoints`


@kernel
def _vote(
    xy: NDArray[np.float64],
    rotations: NDArray[np.float64],
    kinds: NDArray[np.int32],
    offsets: NDArray[np.float64],
    shape: tuple[int, int],
    cell: float,
    start: int,
    stop: int,
) -> NDArray[np.int32]:
    votes = np.zeros(shape, np.int32)
    for point in range(start, stop):
        kind, cosine, sine = kinds[point], rotations[point, 0], rotations[point, 1]
        for entry in range(offsets.shape[1]):
            a, b = offsets[kind, entry, 0], offsets[kind, entry, 1]
            if math.isnan(a):
                break
            x = (xy[point, 0] + (cosine * a - sine * b)) * (1 / cell) + 0.5
            y = (xy[point, 1] + (sine * a + cosine * b)) * (1 / cell) + 0.5
            if 0 <= x < shape[1] and 0 <= y < shape[0]:
                votes[int(y), int(x)] += 1
    return votes


def vote_by_offsets(
    xy: NDArray[np.float64],
    rotations: NDArray[np.float64],
    kinds: NDArray[np.int32],
    offsets: NDArray[np.float64],
    shape: tuple[int, int],
    cell: float,
) -> NDArray[np.int32]:
    # Each band has its own accumulator, which pays only if the votes outnumber its cells.
    cost = offsets.shape[1] * min(1, len(xy) * offsets.shape[1] / (8 * shape[0] * shape[1]))
    arrays = frozen(xy), frozen(rotations), frozen(kinds), frozen(offsets)
    first, *others = run_bands(_vote, len(xy), *arrays, shape, cell, cost=cost)
    return sum(others, first)


@helper
def supporting_edge(
    edges: Edges, x: float, y: float, normal_x: float, normal_y: float, tolerance: float, min_cosine: float
) -> tuple[float, float, float]:
    """`supporting_edges`, for one point and its normal: the x and y found, and the cosine."""
    xy, normals, rows = edges
    steep = abs(normal_y) > abs(normal_x) + 1e-9
    t, v, slope = (y, x, normal_x / normal_y) if steep else (x, y, normal_y / normal_x)
    half, closest, best = int(tolerance + 1), tolerance * tolerance, -1
    for offset in range(-half, half + 1):
        step = np.floor(t + 0.5) + offset
        first = np.floor(v + (step - t) * slope)
        for side in (first, first + 1):
            column, line = (side, step) if steep else (step, side)
            if 0 <= column < rows.shape[1] and 0 <= line < rows.shape[0]:
                row = rows[np.uint32(line), np.uint32(column)]
                if row < 0:
                    continue
                dx, dy = xy[row, 0] - x, xy[row, 1] - y
                if dx * dx + dy * dy < closest:
                    closest, best = dx * dx + dy * dy, row
    if best < 0:
        return 0.0, 0.0, 0.0
    cosine = normals[best, 0] * normal_x + normals[best, 1] * normal_y
    return xy[best, 0], xy[best, 1], cosine if abs(cosine) > min_cosine else 0.0


def frozen_edges(edges: Edges) -> Edges:
    return frozen(edges[0]), frozen(edges[1]), frozen(edges[2])
