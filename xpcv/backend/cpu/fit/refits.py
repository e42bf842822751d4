"""The residuals of every kind of model, and its refits to the rows within a threshold."""

import functools
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, leaf_routine, routine
from xpcv.backend.cpu.common.triples import Floats, Number, Triple
from xpcv.backend.cpu.fit.closed_forms import SCRATCH, Form, form_of, improve_rows
from xpcv.backend.cpu.fit.gauss_newton import arrange_matches, gather_equations, take_step
from xpcv.backend.cpu.fit.two_views import eight_matches
from xpcv.backend.models import CIRCLE, FUNDAMENTAL, HOMOGRAPHY, KernelModel

# The kind, the fewest inliers, and the penalty and ridge of a step.
Refiner: TypeAlias = tuple[int, int, float, float]

TWO_VIEWS = HOMOGRAPHY, FUNDAMENTAL
EMPTY = frozen(np.zeros(0))
_ROUNDING = 1e-20  # the squared length of a step that changes nothing


@helper
def _mapped(m: NDArray[np.floating], x: Number, y: Number) -> Triple:
    return x * m[0] + (y * m[1] + m[2]), x * m[3] + (y * m[4] + m[5]), x * m[6] + (y * m[7] + m[8])


@helper
def transfer_error(m: NDArray[np.floating], x: Number, y: Number, u: Number, v: Number) -> Number:
    """These errors are squared, and of one row or a vector of them."""
    a, b, c = _mapped(m, x, y)
    a, b = a - u * c, b - v * c
    return (a * a + b * b) / (c * c)


@helper
def sampson_error(m: NDArray[np.floating], x: Number, y: Number, u: Number, v: Number) -> Number:
    a, b, c = _mapped(m, x, y)
    error, c, d = u * a + v * b + c, u * m[0] + v * m[3] + m[6], u * m[1] + v * m[4] + m[7]
    return error * error / (a * a + b * b + c * c + d * d)


@helper
def spatial_error(m: NDArray[np.floating], x: Number, y: Number, z: Number, to: Triple) -> Number:
    a, b = x * m[0] + y * m[1] + z * m[2] + m[3] - to[0], x * m[4] + y * m[5] + z * m[6] + m[7] - to[1]
    c = x * m[8] + y * m[9] + z * m[10] + m[11] - to[2]
    return a * a + b * b + c * c


@leaf_routine
def fill_errors(points: Floats, kind: int, m: Floats, ceiling: float, out: Floats) -> None:
    """The squared residuals. Those of lines and of matches in 2-D go eight at a time."""
    width = points.shape[1]
    whole = len(out) // 8 * 8 if width % 2 == 0 and width < 6 and kind != CIRCLE else 0
    for row in range(0, whole, 8):
        if width == 2:
            rows = simd.load(points, 2 * row, 16)
            errors = simd.strided(rows, 0, 2) * m[0] + simd.strided(rows, 1, 2) * m[1] - m[2]
            errors *= errors
        else:
            a, b, c, d = eight_matches(points, row)
            errors = sampson_error(m, a, b, c, d) if kind == FUNDAMENTAL else transfer_error(m, a, b, c, d)
        simd.store(out, row, simd.minimum(errors, ceiling))
    for i in range(whole, len(out)):
        x, y = points[i, 0], points[i, 1]
        if kind == FUNDAMENTAL:
            error = sampson_error(m, x, y, points[i, 2], points[i, 3])
        elif width == 4:
            error = transfer_error(m, x, y, points[i, 2], points[i, 3])
        elif width == 6:
            error = spatial_error(m, x, y, points[i, 2], (points[i, 3], points[i, 4], points[i, 5]))
        elif kind == CIRCLE:
            error = (math.sqrt((x - m[0]) ** 2 + (y - m[1]) ** 2) - m[2]) ** 2
        else:
            error = (x * m[0] + y * m[1] + (points[i, 2] * m[2] if width == 3 else 0.0) - m[width]) ** 2
        out[i] = error if error < ceiling else ceiling


@helper
def _step(
    blocks: Floats,
    refiner: Refiner,
    threshold: float,
    softness: float,
    models: Floats,
    row: int,
    sums: Floats,
    work: Floats,
) -> bool:
    """Whether the model has settled."""
    (kind, min_inliers, penalty, ridge), model = refiner, models[row]
    if gather_equations(blocks, model, kind == FUNDAMENTAL, threshold, softness, sums) < min_inliers:
        return True
    return take_step(model, kind == FUNDAMENTAL, sums, penalty, ridge, work) < _ROUNDING


@routine
def refine_two_views(
    points: Floats,
    weights: Floats,
    refiner: Refiner,
    factors: Floats,
    unit: float,
    softness: float,
    models: Floats,
    start: int,
    stop: int,
) -> None:
    """`weights` may be empty."""
    blocks, sums, work = arrange_matches(points, weights)
    settled_at = np.zeros(stop)
    for factor in factors:
        for row in range(start, stop):
            if factor != settled_at[row]:
                settled_at[row] = factor * _step(
                    blocks, refiner, factor * unit, softness, models, row, sums, work
                )


@routine
def _refine_closed(
    points: Floats,
    form: Form,
    factors: Floats,
    unit: float,
    softness: float,
    models: Floats,
    start: int,
    stop: int,
) -> None:
    errors, rows, scratch = np.empty(len(points)), np.empty(len(points), np.int64), np.empty(SCRATCH)
    for index in range(start, stop):
        model = models[index]
        for factor in factors:
            fill_errors(points, form[0], model, np.inf, errors)
            count, limit = np.int64(0), (factor * unit) ** 2
            for row in range(len(points)):
                error = errors[row]
                rows[np.uint64(count)], errors[np.uint64(count)] = row, error
                count += error < limit
            for i in range(count):  # into weights
                errors[i] = limit / (limit + softness * errors[i])
            if count >= form[3]:
                improve_rows(points, rows, errors, count, form, scratch, model)


@helper
def refine_rows(
    points: Floats,
    refiner: Refiner | None,
    form: Form | None,
    factors: Floats,
    unit: float,
    softness: float,
    models: Floats,
    start: int,
    stop: int,
) -> None:
    """One of `refiner` and `form` is None, and its solver is not even compiled."""
    if refiner is not None:
        refine_two_views(points, factors[:0], refiner, factors, unit, softness, models, start, stop)
    if form is not None:
        _refine_closed(points, form, factors, unit, softness, models, start, stop)


@functools.lru_cache(maxsize=64)
def refiners_of(estimator: KernelModel) -> tuple[Refiner | None, Form | None]:
    if (kind := estimator.kind) is None or kind not in TWO_VIEWS:
        return None, form_of(estimator)
    return (kind, estimator.sample_size, estimator.tolerances.penalty, estimator.tolerances.ridge), None
