"""Launchers of the steps after RANSAC's search. Each is one block, so many points are left to the bodies."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch
from xpcv.backend.cuda.fit.ransac_loop import MAX_POINTS_PER_BLOCK, THREADS, problem
from xpcv.backend.models import KernelModel, NoiseOptions, RefitOptions


def refit_with_support(
    points: Array,
    estimator: KernelModel,
    model: Array,
    threshold: float,
    options: RefitOptions,
    extra: Array | None,
) -> tuple[Array, Array]:
    total, extras = points.shape[0], 0 if extra is None else extra.shape[0]
    if estimator.kind is None or total > MAX_POINTS_PER_BLOCK:
        return NotImplemented
    scratch = empty(total, "int32", points), empty(4 * total, "uint64", points)
    results = empty(total, "bool", points), empty(estimator.parameters + 6 + extras, "float64", points)
    arguments = *problem(points, estimator), model, threshold, *options, extra, extras
    launch(
        "fit.significance.refit_and_measure", 1, THREADS, *arguments, *scratch, *results, KIND=estimator.kind
    )
    return results


def follow_noise(
    points: Array, estimator: KernelModel, model: Array, threshold: float, options: NoiseOptions
) -> tuple[Array, Array]:
    if estimator.kind is None or points.shape[0] > MAX_POINTS_PER_BLOCK:
        return NotImplemented
    errors = empty(points.shape[0], "uint32", points)
    results = empty(model.shape, "float64", points), empty((), "float64", points)
    arguments = *problem(points, estimator), model, threshold, *options, errors, *results
    launch("fit.significance.follow_median", 1, THREADS, *arguments, KIND=estimator.kind)
    return results
