"""The solver behind every support vector machine in the library."""

import functools
from collections.abc import Callable

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.primitives import host_step_if_small

_MAX_NEWTON_STEPS, _MAX_INNER_STEPS = 100, 60
# Up to this many products, forming the Hessians is quicker than the calls that conjugate gradients make.
_MAX_DIRECT_WORK = 2**22


@host_step_if_small
def train_linear(
    samples: Array,
    signs: Array,
    costs: Array | float,
    *,
    start: tuple[Array, Array] | None = None,
    tolerance: float = 1e-4,
) -> tuple[Array, Array]:
    """Minimise ½|w|² + Σ cost · max(0, 1 − sign (w·x + b))² for each of K columns of ±1 `signs`.

    `samples` is (N, D), and `signs` and `costs` broadcast to (N, K). Returns (D, K) weights and (K,) biases,
    which `start` may guess. The method is Newton's (Keerthi and DeCoste, 2005), with conjugate gradients
    unless the problem is small, and all its work is matrix products.
    """
    xp = namespace(samples, signs)
    # Centring uncouples the bias from the weights, which conjugate gradients need.
    mean = xp.astype(
        xp.mean(xp.astype(samples[:: samples.shape[0] // 4096 + 1, :], xp.float64), axis=0), samples.dtype
    )
    X, signs = samples - mean, xp.astype(signs, samples.dtype)
    size, classes = X.shape[1], signs.shape[1]
    penalised = xp.astype(xp.arange(size + 1, device=device(X)) < size, X.dtype)[:, None]
    spread = xp.mean(X[:: X.shape[0] // 4096 + 1, :] ** 2, axis=0)[:, None]
    spread = xp.concat([spread, xp.ones_like(spread[:1, :])])

    def scores(w: Array) -> Array:
        return X @ w[:-1, :] + w[-1, :]

    def pulled_back(values: Array) -> Array:
        return xp.concat([(values.T @ X).T, xp.sum(values, axis=0, keepdims=True)])

    def dot(a: Array, b: Array) -> Array:
        return xp.sum(a * b, axis=0)

    def ratio(a: Array, b: Array) -> Array:
        return xp.where(b > 0, a / b, 0.0)

    def direct_step(rows: Array, ridge: Array, gradient: Array, curvature: Array) -> Array:
        hessians = (curvature.T[:, None, :] * rows.T) @ rows + ridge
        steps = xp.linalg.solve(hessians, xp.astype(-gradient.T[..., None], xp.float64))
        return xp.astype(steps[..., 0].T, X.dtype)

    def iterated_step(gradient: Array, curvature: Array) -> Array:
        scaling = 1 / (penalised + spread * xp.sum(curvature, axis=0) + 1e-6)
        step, residual = xp.zeros_like(gradient), -gradient
        direction = scaling * residual
        size = first_size = dot(residual, direction)
        for inner in range(_MAX_INNER_STEPS):
            product = penalised * direction + pulled_back(curvature * scores(direction))
            length = ratio(size, dot(direction, product))
            step, residual = step + length * direction, residual - length * product
            size, previous = dot(residual, scaling * residual), size
            if inner % 3 == 2 and xp.all(size <= 0.01 * first_size):
                break
            direction = scaling * residual + ratio(size, previous) * direction
        return step

    newton_step: Callable[[Array, Array], Array] = iterated_step
    if X.shape[0] * classes * size**2 <= _MAX_DIRECT_WORK:
        rows = xp.astype(xp.concat([X, xp.ones_like(X[:, :1])], axis=1), xp.float64)
        ridge = xp.eye(size + 1, dtype=xp.float64, device=device(X)) * (penalised + 1e-6)
        newton_step = functools.partial(direct_step, rows, ridge)
    if start is None:
        w = xp.zeros((size + 1, classes), dtype=X.dtype, device=device(X))
    else:
        w = xp.astype(xp.concat([start[0], (start[1] + mean @ start[0])[None, :]]), X.dtype)
    for _ in range(_MAX_NEWTON_STEPS):
        slack = 1 - signs * scores(w)
        curvature = 2 * costs * xp.astype(slack > 0, X.dtype)
        gradient = penalised * w - pulled_back(curvature * signs * slack)
        step = newton_step(gradient, curvature)
        objective = (dot(penalised * w, w) + dot(curvature * slack, slack)) / 2
        # Along the step the objective is piecewise quadratic, so Newton's method finds its least too.
        change, length = signs * scores(step), xp.ones_like(objective)
        pull, penalty = 2 * costs * change, penalised * step
        stiffness = dot(penalty, step)
        for _ in range(4):
            left = slack - length * change
            active = xp.astype(left > 0, X.dtype) * pull
            slope = dot(penalty, w + length * step) - dot(active, left)
            length = xp.maximum(length - ratio(slope, stiffness + dot(active, change)), length / 8)
        w = w + length * step
        if xp.all(-dot(gradient, step) <= tolerance * objective):
            break
    return w[:-1, :], w[-1, :] - mean @ w[:-1, :]
