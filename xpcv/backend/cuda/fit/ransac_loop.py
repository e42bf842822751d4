"""Launchers for RANSAC."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each

_RESIDUALS = ("transfer", "sampson", "flat", "circle", "transfer_3d")
_FINEST_THRESHOLD = 1e-4  # that float32 resolves well
_PIECE = 4096


def propose_models(points: Array, estimator: Any, key: int, first: int, count: int, size: int) -> Array:
    if estimator.solver_kernel not in ("homography", "fundamental") or size != estimator.sample_size:
        return NotImplemented
    out = empty((count * estimator.solutions, 9), "float64", points)
    launch(
        "fit.ransac_loop.solve_samples",
        blocks(count, 64),
        64,
        points,
        points.shape[0],
        key,
        first,
        count,
        out,
        SIZE=size,
    )
    return out


def score_models(points: Array, estimator: Any, models: Array, threshold: float) -> Array:
    if estimator.residual_kernel is None or threshold < _FINEST_THRESHOLD:
        return NotImplemented
    xp, count, pieces = namespace(points), models.shape[0], blocks(points.shape[0], _PIECE)
    out, kind = empty((count, pieces, 2), "float64", points), _RESIDUALS.index(estimator.residual_kernel)
    what = xp.astype(points, xp.float32), *points.shape, kind, models, *models.shape
    launch_each(
        "fit.ransac_loop.score_pieces", 32 * count * pieces, *what, _PIECE, pieces, threshold**-2, out
    )
    return out[:, 0, :] if pieces == 1 else xp.sum(out, axis=1)


def refine_models(points: Array, estimator: Any, models: Array, thresholds: Any, softness: float) -> Array:
    if estimator.solver_kernel is None or not thresholds:
        return NotImplemented
    # As ratios the thresholds are the same from call to call, and need no upload.
    factors = table(tuple(round(each / thresholds[0], 12) for each in thresholds), "float64", points)
    out, how = empty(models.shape, "float64", points), (factors, len(thresholds), thresholds[0], softness)
    launch(
        "fit.ransac_loop.refine_in_blocks",
        models.shape[0],
        128,
        points,
        points.shape[0],
        estimator.sample_size,
        *how,
        models,
        out,
    )
    return out
