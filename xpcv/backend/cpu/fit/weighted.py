"""Kernels for fits to weighted rows."""

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import Compiled, as_kernel, frozen, helper, kernel
from xpcv.backend.cpu.common.owning import owned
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
    solve_rows,
    store,
)
from xpcv.backend.cpu.fit.refits import TWO_VIEWS, refine_two_views, refiners_of
from xpcv.backend.cpu.fit.two_views import store_unit
from xpcv.backend.models import FUNDAMENTAL, KernelModel

_SQUARINGS, _RIDGE = 24, 1e-14
_ANY_RESIDUAL, _ONCE = 1e100, np.ones(1)
_solve_kernel, _improve_kernel, _refine_kernel = map(as_kernel, (solve_rows, improve_rows, refine_two_views))


@helper
def _add_products(normal: Floats, row: Floats, weight: float) -> None:
    weighted = simd.load(row, 0, 12) * weight
    for i in range(9):
        simd.store(normal, 12 * i, simd.load(normal, 12 * i, 12) + weighted * row[i])


@helper
def _invert(m: Floats) -> None:
    """Gauss-Jordan in place, on a positive definite 9×9 matrix with rows of twelve lanes."""
    for pivot in range(9):
        scale, m[13 * pivot] = 1 / m[13 * pivot], 1.0
        row = simd.load(m, 12 * pivot, 12) * scale
        for i in range(9):
            factor, m[12 * i + pivot] = m[12 * i + pivot], 0.0
            simd.store(m, 12 * i, simd.load(m, 12 * i, 12) - row * factor)
        simd.store(m, 12 * pivot, row)


@helper
def _trace(m: Floats) -> float:
    total = 0.0
    for i in range(9):
        total += m[13 * i]
    return total


@helper
def _least_vector(normal: Floats, power: Floats, square: Floats, vector: Floats) -> float:
    """Find the least eigenvector, as what repeated squaring leaves of the inverse.

    Returns about the next eigenvalue, as a fraction of the trace.
    """
    scale = 1 / _trace(normal)
    for i in range(108):
        power[i] = normal[i] = normal[i] * scale + _RIDGE * (i % 13 == 0)
    _invert(power)
    for _ in range(_SQUARINGS):
        scale = 1 / _trace(power)
        for i in range(9):
            total = simd.splat(0.0, 12)
            for j in range(9):
                total += simd.load(power, 12 * j, 12) * power[12 * i + j]
            simd.store(square, 12 * i, total * (scale * scale))
        power, square = square, power
        if _trace(power) > 1 - _RIDGE:
            break
    best = 0
    for i in range(9):
        best = i if power[13 * i] > power[13 * best] else best
    simd.store(vector, 0, simd.load(power, 12 * best, 12) * power[13 * best] ** -0.5)
    _add_products(normal, vector, 1.0)
    _invert(normal)
    return 1 / _trace(normal)


@kernel
def _solve_linear(points: Floats, weights: Floats, epipolar: bool, floor: float, out: Floats) -> None:
    """The DLT, or the eight-point algorithm. Rows have twelve lanes."""
    normal, row = np.zeros(108), np.zeros(12)
    for i in range(len(points)):
        p, u, v = (points[i, 0], points[i, 1], 1.0), points[i, 2], points[i, 3]
        for axis in range(0 if weights[i] == 0 else 1 if epipolar else 2):
            a, b, c = (u, v, 1.0) if epipolar else (0.0, 1.0, -v) if axis else (1.0, 0.0, -u)
            row[0], row[1], row[2] = times(p, a)
            row[3], row[4], row[5] = times(p, b)
            row[6], row[7], row[8] = times(p, c)
            _add_products(normal, row, weights[i])
    second = _least_vector(normal, np.empty(108), np.empty(108), row)
    m = rows_of(row, 0)
    if epipolar:  # without its least singular value
        store(normal, product(transposed(m), m), 4, 3)
        at = 16 + 4 * diagonalize(normal, np.int64(3))
        weakest = normal[at], normal[at + 1], normal[at + 2]
        m = plus_outer(m, apply(m, weakest), weakest, -1.0)
    store_unit(out, 0, m)
    if not (second > floor / 30 and (epipolar or abs(dot(cofactors(m)[0], m[0])) > floor)):
        for i in range(9):
            out[i] = np.nan


def solve_weighted(points: Floats, estimator: KernelModel, weights: Floats) -> Floats:
    if estimator.kind is None:
        return NotImplemented
    if estimator.kind in TWO_VIEWS:
        out, epipolar = np.empty((1, 9)), estimator.kind == FUNDAMENTAL
        _solve_linear(owned(points), frozen(weights), epipolar, estimator.tolerances.min_variance, out[0])
        return out
    return _fit(_solve_kernel, points, estimator, np.empty(estimator.parameters), weights)


def improve_weighted(points: Floats, estimator: KernelModel, model: Floats, weights: Floats) -> Floats:
    if estimator.kind is None:
        return NotImplemented
    if estimator.kind not in TWO_VIEWS:
        return _fit(_improve_kernel, points, estimator, model.flatten(), weights)
    out, refiner = model.copy(), refiners_of(estimator)[0]
    _refine_kernel(owned(points), frozen(weights), refiner, _ONCE, _ANY_RESIDUAL, 0.0, out, 0, 1)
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
