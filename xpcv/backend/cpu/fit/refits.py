"""The residuals of every kind of model, and its refits to the rows within a threshold."""

import functools
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, helper, routine
from xpcv.backend.cpu.common.triples import Floats, Number, Triple
from xpcv.backend.cpu.fit.closed_forms import SCRATCH, Form, form_of, improve_rows
from xpcv.backend.cpu.fit.two_views import gather_equations, take_step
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


@routine
def fill_errors(points: Floats, kind: int, m: Floats, ceiling: float, out: Floats) -> None:
    """The squared residuals. Constant kinds and strides let each loop be vectorised."""
    p, width = points.reshape(-1), points.shape[1]
    if kind == FUNDAMENTAL:
        for i in range(len(out)):
            out[i] = sampson_error(m, p[4 * i], p[4 * i + 1], p[4 * i + 2], p[4 * i + 3])
    elif width == 4:
        for i in range(len(out)):
            out[i] = transfer_error(m, p[4 * i], p[4 * i + 1], p[4 * i + 2], p[4 * i + 3])
    elif width == 6:
        for i in range(len(out)):
            at = 6 * i
            out[i] = spatial_error(m, p[at], p[at + 1], p[at + 2], (p[at + 3], p[at + 4], p[at + 5]))
    else:
        for i in range(len(out)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2] * m[2] if width == 3 else 0.0
            if kind == CIRCLE:
                out[i] = (math.sqrt((x - m[0]) ** 2 + (y - m[1]) ** 2) - m[2]) ** 2
            else:
                out[i] = (x * m[0] + y * m[1] + z - m[width]) ** 2
    for i in range(len(out)):
        out[i] = out[i] if out[i] < ceiling else ceiling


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
    kind, min_inliers, penalty, ridge = refiner
    total, epipolar = len(points), kind == FUNDAMENTAL
    columns = np.full((5, -(-total // 4) * 4), np.nan)
    for column in range(4):
        for row in range(total):
            columns[column, row] = points[row, column]
    for row in range(total):
        columns[4, row] = weights[row] if len(weights) else 1.0
    for row in range(total, columns.shape[1]):
        columns[0, row] = columns[1, row] = 0
    sums, normal, trial = np.empty(360), np.zeros(120), np.zeros(12)
    for row in range(start, stop):
        model, settled_at = models[row], 0.0
        for factor in factors:
            threshold = factor * unit
            if threshold != settled_at:
                for i in range(len(sums)):
                    sums[i] = 0
                if gather_equations(columns, model, epipolar, threshold, softness, sums) >= min_inliers:
                    length = take_step(model, epipolar, sums, penalty, ridge, normal, trial)
                    settled_at = threshold if length < _ROUNDING else 0.0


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


@routine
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
        refine_two_views(points, EMPTY, refiner, factors, unit, softness, models, start, stop)
    if form is not None:
        _refine_closed(points, form, factors, unit, softness, models, start, stop)


def owned(points: Floats) -> Floats:
    """Rows as these kernels take them. Normalised ones are so already, so this is quicker than `frozen`."""
    return points if points.flags.carray else np.array(points, order="C")


@functools.lru_cache(maxsize=64)
def refiners_of(estimator: KernelModel) -> tuple[Refiner | None, Form | None]:
    if (kind := estimator.kind) is None or kind not in TWO_VIEWS:
        return None, form_of(estimator)
    return (kind, estimator.sample_size, estimator.tolerances.penalty, estimator.tolerances.ridge), None
