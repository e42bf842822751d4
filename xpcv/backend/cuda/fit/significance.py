"""The launcher of the step after RANSAC's search."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch, zeros
from xpcv.backend.cuda.fit.ransac_loop import refine_models


def refit_with_support(
    points: Array, estimator: Any, model: Array, threshold: float, steps: int, softness: float, sides: int
) -> Any:
    if estimator.solver_kernel is None:
        return NotImplemented
    before = (
        refine_models(points, estimator, model, (threshold,) * (steps - 1), softness) if steps > 1 else model
    )
    model, total = refine_models(points, estimator, before, (threshold,), softness), points.shape[0]
    inliers, out = empty(total, "bool", points), empty(7, "float64", points)
    room = zeros(total, "int64", points), zeros(4 * total, "uint64", points)
    kind = int(estimator.residual_kernel == "sampson")
    launch(
        "fit.significance.describe_matches",
        1,
        256,
        points,
        total,
        kind,
        model,
        before,
        threshold,
        inliers,
        *room,
        out,
    )
    return model, inliers, out
