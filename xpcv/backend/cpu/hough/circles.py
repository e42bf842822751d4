"""The kernel that fits circles to their edge points."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel, routine
from xpcv.backend.cpu.hough.offset_voting import Edges, frozen_edges, supporting_edge
from xpcv.backend.threads import run_bands


@routine
def _measure(
    edges: Edges,
    circle: tuple[float, float, float],
    outward: NDArray[np.float64],
    search: tuple[float, float, float],
    signs: NDArray[np.int64],
    residuals: NDArray[np.float64],
) -> None:
    """For each spoke, the sign of the supporting edge's cosine, or 0, and its residual."""
    (x, y, radius), (shift, tolerance, min_cosine) = circle, search
    for spoke in range(len(outward)):
        u, v, length = outward[spoke, 0], outward[spoke, 1], radius + shift
        found_x, found_y, cosine = supporting_edge(
            edges, x + length * u, y + length * v, u, v, tolerance, min_cosine
        )
        signs[spoke] = np.sign(cosine)
        residuals[spoke] = np.sqrt((found_x - x) ** 2 + (found_y - y) ** 2) - radius


@kernel
def _fit_each(
    centers: NDArray[np.float64],
    first_radius: float,
    batch: Edges,
    outward: NDArray[np.float64],
    tolerances: tuple[float, ...],
    fitting: tuple[float, ...],
    out: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    max_residual, twin_gap, twin_tolerance, twin_fraction, min_cosine, damping, min_coverage = fitting
    spokes = len(outward)
    facing, sides, residuals = np.empty(spokes, np.int64), np.empty(spokes, np.int64), np.empty(spokes)
    for index in range(start, stop):
        edges = batch[0], batch[1], batch[2][index * len(batch[2]) // len(centers)]
        x, y, radius = centers[index, 0], centers[index, 1], first_radius
        polarity = 0.0
        for step, tolerance in enumerate(tolerances):
            _measure(edges, (x, y, radius), outward, (0.0, tolerance, min_cosine), facing, residuals)
            uu = vv = n = damping
            uv = su = sv = ur = vr = sr = 0.0
            for spoke in range(spokes):
                if facing[spoke] and facing[spoke] * polarity >= 0:
                    u, v, r = outward[spoke, 0], outward[spoke, 1], residuals[spoke]
                    w = (1 - (r / tolerance) ** 2) ** 2
                    uu, uv, vv = uu + w * u * u, uv + w * u * v, vv + w * v * v
                    su, sv, n = su + w * u, sv + w * v, n + w
                    ur, vr, sr = ur + w * u * r, vr + w * v * r, sr + w * r
            polarity = facing.sum() + 0.5 if step == 0 else 0.0
            # Eliminate the radius, and solve for the centre.
            a, b, c = uu - su * su / n, uv - su * sv / n, vv - sv * sv / n
            p, q = ur - su * sr / n, vr - sv * sr / n
            dx, dy = (c * p - b * q) / (a * c - b * b), (a * q - b * p) / (a * c - b * b)
            x, y, radius = x + dx, y + dy, radius + (sr - su * dx - sv * dy) / n

        for spoke in range(spokes):
            sides[spoke] = facing[spoke] * (abs(residuals[spoke]) < max_residual)
        found = 0
        for spoke in range(-2, spokes - 2):
            in_run = False
            for i in range(spoke - 1, spoke + 2):
                in_run |= abs(sides[i - 1] + sides[i] + sides[i + 1]) == 3
            found += in_run
        middle, found = radius, found * (found / spokes >= min_coverage)
        for gap in (-twin_gap, twin_gap):
            if not found:
                break
            _measure(edges, (x, y, radius), outward, (gap, twin_tolerance, min_cosine), sides, residuals)
            paired, total = 0, 0.0
            for spoke in range(spokes):
                if sides[spoke] * facing[spoke] < 0:
                    paired, total = paired + 1, total + residuals[spoke]
            if paired > twin_fraction * found:
                middle = radius + total / paired / 2
        out[index, 0], out[index, 1], out[index, 2], out[index, 3] = x, y, middle, found / spokes


def fit_circles(
    centers: NDArray[np.float64],
    radius: float,
    edges: Edges,
    outward: NDArray[np.float64],
    tolerances: tuple[float, ...],
    fitting: tuple[float, ...],
) -> NDArray[np.float64]:
    out = np.empty((centers.size // 2, 4))
    arguments = (
        frozen(centers.reshape(-1, 2)),
        radius,
        frozen_edges(edges),
        frozen(outward),
        tolerances,
        tuple(fitting),
        out,
    )
    run_bands(_fit_each, len(out), *arguments, cost=100 * len(outward) * tolerances[0])
    return out.reshape(*centers.shape[:2], 4)
