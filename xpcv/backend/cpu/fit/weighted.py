"""Kernels for fits to weighted rows."""

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import Compiled, frozen, helper, kernel
from xpcv.backend.cpu.common.triples import (
    Floats,
    apply,
    cofactors,
    dot,
    plus_outer,
    product,
    rows_of,
    times,
    transposed,
)
from xpcv.backend.cpu.fit.closed_forms import (
    SCRATCH,
    diagonalize,
    form_of,
    improve_rows,
    jacobi,
    solve_rows,
    store,
)
from xpcv.backend.cpu.fit.refits import TWO_VIEWS, owned, refine_two_views, refiners_of
from xpcv.backend.cpu.fit.two_views import store_unit
from xpcv.backend.models import FUNDAMENTAL, KernelModel

_ANY_RESIDUAL, _ONCE = 1e100, np.ones(1)


@helper
def _add_products(normal: Floats, row: Floats, weight: float) -> None:
    weighted = simd.load(row, 0, 12) * weight
    for i in range(9):
        simd.store(normal, 12 * i, simd.load(normal, 12 * i, 12) + weighted * row[i])


@kernel
def _solve_linear(points: Floats, weights: Floats, epipolar: bool, floor: float, out: Floats) -> None:
    """The DLT, or the eight-point algorithm. Rows have twelve lanes."""
    normal, row = np.zeros(288), np.zeros(12)
    for i in range(len(points)):
        p, u, v = (points[i, 0], points[i, 1], 1.0), points[i, 2], points[i, 3]
        for axis in range(0 if weights[i] == 0 else 1 if epipolar else 2):
            a, b, c = (u, v, 1.0) if epipolar else (0.0, 1.0, -v) if axis else (1.0, 0.0, -u)
            row[0], row[1], row[2] = times(p, a)
            row[3], row[4], row[5] = times(p, b)
            row[6], row[7], row[8] = times(p, c)
            _add_products(normal, row, weights[i])
    least, second, largest = jacobi(normal, 9, 12), np.inf, 0.0
    for i in range(9):
        second, largest = second if i == least else min(second, normal[13 * i]), max(largest, normal[13 * i])
    m = rows_of(normal, 144 + 12 * least)
    if epipolar:  # without its least singular value
        store(normal, product(transposed(m), m), 4, 3)
        at = 16 + 4 * diagonalize(normal, np.int64(3))
        weakest = normal[at], normal[at + 1], normal[at + 2]
        m = plus_outer(m, apply(m, weakest), weakest, -1.0)
    store_unit(out, 0, m)
    if not (second > floor / 10 * largest and (epipolar or abs(dot(cofactors(m)[0], m[0])) > floor)):
        for i in range(9):
            out[i] = np.nan


def solve_weighted(points: Floats, estimator: KernelModel, weights: Floats) -> Floats:
    if estimator.kind is None:
        return NotImplemented
    if estimator.kind in TWO_VIEWS:
        out, epipolar = np.empty((1, 9)), estimator.kind == FUNDAMENTAL
        _solve_linear(owned(points), frozen(weights), epipolar, estimator.tolerances.min_variance, out[0])
        return out
    return _fit(solve_rows, points, estimator, np.empty(estimator.parameters), weights)


def improve_weighted(points: Floats, estimator: KernelModel, model: Floats, weights: Floats) -> Floats:
    if estimator.kind is None:
        return NotImplemented
    if estimator.kind not in TWO_VIEWS:
        return _fit(improve_rows, points, estimator, model.flatten(), weights)
    out, refiner = model.copy(), refiners_of(estimator)[0]
    refine_two_views(owned(points), frozen(weights), refiner, _ONCE, _ANY_RESIDUAL, 0.0, out, 0, 1)
    return out


def _fit(solver: Compiled, points: Floats, estimator: KernelModel, model: Floats, weights: Floats) -> Floats:
    rows = weights.nonzero()[0]
    if not (
        len(rows)
        and solver(
            owned(points), rows, weights.take(rows), len(rows), form_of(estimator), np.empty(SCRATCH), model
        )
    ):
        model.fill(np.nan)
    return model[None]
