"""The kernel that fits an outline to its edge points."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.cpu.hough.offset_voting import MAX_PIXELS
from xpcv.backend.cpu.hough.support import LANES, Edges, edges_of, in_columns, make_scratch, supporting_edges
from xpcv.backend.threads import run_bands


@kernel
def _fit_each(
    centers: NDArray[np.float64],
    edges: Edges,
    outline: NDArray[np.float64],
    points: int,
    tolerances: tuple[float, ...],
    min_cosine: float,
    damping: float,
    out: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    scratch, pitch = make_scratch(max(tolerances)), outline.shape[1]
    for index in range(start, stop):
        x, y = centers[index, 0], centers[index, 1]
        for tolerance in tolerances:
            uu = uv = vv = ur = vr = weights = simd.splat(0.0, LANES)
            found = 0
            for at in range(0, points, LANES):
                own_x, own_y = simd.load(outline, at, LANES) + x, simd.load(outline, pitch + at, LANES) + y
                u, v = simd.load(outline, 2 * pitch + at, LANES), simd.load(outline, 3 * pitch + at, LANES)
                found_x, found_y, cosine = supporting_edges(
                    edges, (own_x, own_y, u, v), tolerance, min_cosine, scratch
                )
                u, v = simd.where(cosine != 0, u, 0), simd.where(cosine != 0, v, 0)
                r = simd.where(cosine != 0, (found_x - own_x) * u + (found_y - own_y) * v, 0)
                w = simd.where(cosine != 0, 1 - r * r * (1 / (tolerance * tolerance)), 0)
                uu, uv, vv, ur, vr = (
                    uu + w * u * u,
                    uv + w * u * v,
                    vv + w * v * v,
                    ur + w * u * r,
                    vr + w * v * r,
                )
                found, weights = found + simd.count_bits(simd.bits(cosine != 0)), weights + w
            a, b, c = simd.total(uu) + damping, simd.total(uv), simd.total(vv) + damping
            p, q = simd.total(ur), simd.total(vr)
            x, y = x + (c * p - b * q) / (a * c - b * b), y + (a * q - b * p) / (a * c - b * b)
            out[index, 0], out[index, 1] = x, y
            out[index, 2], out[index, 3] = found / points, simd.total(weights) / points


def fit_outlines(
    centers: NDArray[np.float64],
    edges: tuple[NDArray, ...],
    outline: NDArray[np.float64],
    tolerances: tuple[float, ...],
    min_cosine: float,
    damping: float,
) -> NDArray[np.float64]:
    if edges[2].size > MAX_PIXELS * len(centers) or len(edges[0]) > MAX_PIXELS:
        return NotImplemented
    out, cost = np.empty((*centers.shape[:2], 4)), 20 * len(outline) * tolerances[0]
    options = in_columns(outline), len(outline), tolerances, min_cosine, damping
    for image, (own, rows) in enumerate(zip(centers, out, strict=True)):
        run_bands(_fit_each, len(rows), frozen(own), edges_of(edges, image), *options, rows, cost=cost)
    return out
