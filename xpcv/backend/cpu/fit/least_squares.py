"""Kernels for fits to weighted rows."""

import numpy as np

from xpcv.backend.cpu.common.jit import Compiled, frozen
from xpcv.backend.cpu.common.triples import Floats
from xpcv.backend.cpu.fit.closed_forms import SCRATCH, form_of, improve_rows, solve_rows
from xpcv.backend.cpu.fit.refits import TWO_VIEWS, owned, refine_two_views, refiners_of
from xpcv.backend.models import KernelModel

_ANY_RESIDUAL, _ONCE = 1e100, np.ones(1)


def solve_weighted(points: Floats, estimator: KernelModel, weights: Floats) -> Floats:
    if estimator.kind is None or estimator.kind in TWO_VIEWS:
        return NotImplemented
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
