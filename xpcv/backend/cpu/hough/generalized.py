"""The kernel that fits an outline to its edge points."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.hough.offset_voting import Edges, frozen_edges, supporting_edge
from xpcv.backend.threads import run_bands


@kernel
def _fit_each(
    centers: NDArray[np.float64],
    batch: Edges,
    outline: NDArray[np.float64],
    tolerances: tuple[float, ...],
    min_cosine: float,
    damping: float,
    out: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    for index in range(start, stop):
        edges = batch[0], batch[1], batch[2][index * len(batch[2]) // len(centers)]
        x, y = centers[index, 0], centers[index, 1]
        for tolerance in tolerances:
            a = c = damping
            b = p = q = found = weights = 0.0
            for i in range(len(outline)):
                own_x, own_y, u, v = x + outline[i, 0], y + outline[i, 1], outline[i, 2], outline[i, 3]
                found_x, found_y, cosine = supporting_edge(edges, own_x, own_y, u, v, tolerance, min_cosine)
                if cosine:
                    residual = (found_x - own_x) * u + (found_y - own_y) * v
                    w = 1 - (residual / tolerance) ** 2
                    a, b, c = a + w * u * u, b + w * u * v, c + w * v * v
                    p, q = p + w * u * residual, q + w * v * residual
                    found, weights = found + 1, weights + w
            x, y = x + (c * p - b * q) / (a * c - b * b), y + (a * q - b * p) / (a * c - b * b)
        out[index, 0], out[index, 1] = x, y
        out[index, 2], out[index, 3] = found / len(outline), weights / len(outline)


def fit_outlines(
    centers: NDArray[np.float64],
    edges: Edges,
    outline: NDArray[np.float64],
    tolerances: tuple[float, ...],
    min_cosine: float,
    damping: float,
) -> NDArray[np.float64]:
    out = np.empty((centers.size // 2, 4))
    arguments = (
        frozen(centers.reshape(-1, 2)),
        frozen_edges(edges),
        frozen(outline),
        tolerances,
        min_cosine,
        damping,
        out,
    )
    run_bands(_fit_each, len(out), *arguments, cost=50 * len(outline) * tolerances[0])
    return out.reshape(*centers.shape[:2], 4)
