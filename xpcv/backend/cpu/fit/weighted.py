"""Kernels for fits to weighted rows."""

import math

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper, kernel, owned, routine
from xpcv.backend.cpu.common.triples import (
    Floats,
    apply,
    cofactors,
    dot,
    plus_outer,
    product,
    rows_of,
    transposed,
)
from xpcv.backend.cpu.fit.closed_forms import (
    SCRATCH,
    Form,
    diagonalize,
    improve_rows,
    solve_rows,
    store,
    weighted_rows,
)
from xpcv.backend.cpu.fit.gauss_newton import (
    arrange_matches,
    gather_linear_equations,
    normal_row,
    total_slots,
)
from xpcv.backend.cpu.fit.refits import Refiner, fill_errors, refine_two_views, refiners_of
from xpcv.backend.cpu.fit.two_views import store_unit
from xpcv.backend.models import FUNDAMENTAL, KernelModel

_SQUARINGS, _RIDGE = 24, 1e-14
_ANY_RESIDUAL = 1e100
_NO_MODEL = np.zeros((0, 0))
_LOSSES = {"geman_mcclure": 0, "huber": 1, "tukey": 2, "cauchy": 3}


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


@routine
def _solve_linear(points: Floats, weights: Floats, epipolar: bool, floor: float, out: Floats) -> None:
    """The DLT, or the eight-point algorithm. Rows have twelve lanes."""
    (blocks, sums, work), normal, row = arrange_matches(points, weights), np.empty(108), np.empty(12)
    gather_linear_equations(blocks, epipolar, sums)
    total_slots(sums, epipolar, work)
    for i in range(9):
        simd.store(normal, 12 * i, normal_row(work, epipolar, i))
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


@kernel
def _fit(
    points: Floats,
    refiner: Refiner | None,
    form: Form | None,
    floor: float,
    weights: Floats,
    start: Floats,
    ceiling: float,
    out: Floats,
    errors: Floats,
) -> float:
    """`start` is empty or the model to improve. `errors` may be empty too."""
    model = out[0]
    for i in range(start.size):
        model[i] = start[0, i]
    if refiner is not None:
        kind = refiner[0]
        if len(start):
            refine_two_views(
                points, weights, refiner, np.full(1, 1.0), _ANY_RESIDUAL, 0.0, out, np.int64(0), len(out)
            )
        else:
            _solve_linear(points, weights, kind == FUNDAMENTAL, floor, model)
    if form is not None:
        kind, (rows, kept), scratch = form[0], weighted_rows(weights), np.empty(SCRATCH)
        if len(rows) == 0:
            solved = False
        elif len(start):
            solved = improve_rows(points, rows, kept, len(rows), form, scratch, model)
        else:
            solved = solve_rows(points, rows, kept, len(rows), form, scratch, model)
        for i in range(0 if solved else len(model)):
            model[i] = np.nan
    fill_errors(points, kind, model, ceiling, errors)
    total = 0.0
    for row in range(len(errors)):
        total += weights[row] * errors[row]
    return total


def fit_weighted(
    points: Floats, estimator: KernelModel, weights: Floats, model: Floats | None, ceiling: float
) -> tuple[Floats, Floats, float]:
    if estimator.kind is None:
        return NotImplemented
    out, errors, (refiner, form) = (
        np.empty((1, estimator.parameters)),
        np.empty(len(points)),
        refiners_of(estimator),
    )
    start, floor = _NO_MODEL if model is None else owned(model), estimator.tolerances.min_variance
    return out, errors, _fit(owned(points), refiner, form, floor, owned(weights), start, ceiling, out, errors)


def solve_weighted(points: Floats, estimator: KernelModel, weights: Floats) -> Floats:
    return (
        NotImplemented if estimator.kind is None else fit_weighted(points, estimator, weights, None, 0.0)[0]
    )


@kernel(reassociate=True)
def _weigh(errors: Floats, weights: Floats, loss: int, squared_scale: float, out: Floats) -> float:
    total = 0.0
    for row in range(len(errors)):
        u = errors[row] / squared_scale
        capped = min(u, 1.0)
        if loss == 0:
            value, slope = u / (1 + u), 1 / ((1 + u) * (1 + u))
        elif loss == 1:
            value, slope = 2 * math.sqrt(u * capped) - capped, math.sqrt(min(1 / u, 1.0))
        elif loss == 2:
            value, slope = (1 - (1 - capped) * (1 - capped) * (1 - capped)) / 3, (1 - capped) * (1 - capped)
        else:
            value, slope = math.log1p(u), 1 / (1 + u)
        total, out[row] = total + weights[row] * value, weights[row] * slope
    return total


def weigh_errors(
    errors: Floats, weights: Floats, loss: str, squared_scale: float, slopes: bool
) -> tuple[float, Floats]:
    out = np.empty(len(errors))
    return _weigh(
        owned(errors), owned(weights), _LOSSES[loss], squared_scale, out
    ), out if slopes else weights


@helper
def _count_below(values: Floats, count: int, bound: float) -> int:
    below = 0
    for i in range(count):
        below += values[i] < bound
    return below


@helper
def _select(values: Floats, count: int, rank: int) -> float:
    """Quickselect without branches, which discards values. Its pivots are a fixed pseudo-random sequence."""
    state = count
    while True:
        state = (state * 1103515245 + 12345) & 2**31 - 1
        pivot, kept = values[state * count >> 31], 0
        is_below = _count_below(values, count, pivot) > rank
        for i in range(count):
            value = values[np.uint64(kept)] = values[i]
            kept += value < pivot if is_below else value > pivot
        rank, count = rank if is_below else rank - (count - kept), kept
        if rank < 0:
            return pivot


@kernel
def _least_median(points: Floats, kind: int, models: Floats, rank: int, ceiling: float) -> tuple[int, float]:
    """Counting shows that most models are worse than the best so far."""
    errors, best, least = np.empty(len(points)), 0, ceiling
    for row in range(len(models)):
        fill_errors(points, kind, models[row], ceiling, errors)
        if _count_below(errors, len(errors), least) > rank:
            best, least = row, _select(errors, len(errors), rank)
    return best, least


def least_median(
    points: Floats, estimator: KernelModel, models: Floats, rank: int, ceiling: float
) -> tuple[int, float]:
    if estimator.kind is None:
        return NotImplemented
    return _least_median(owned(points), estimator.kind, owned(models), rank, ceiling)
