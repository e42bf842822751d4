"""Minimising by BFGS."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, host_namespace, like, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.fit._estimator import finite
from xpcv.fit._objective import WORST, Evaluator, Minimum, Objective, as_start

xp = host_namespace

_STEP_LENGTHS = xp.asarray([0.0, *(2.0**-power for power in range(-12, 40))])[:, None]
_DIFFERENCE = 1e-6  # relative to a parameter, or to 1


def _gradient_at(position: Array, evaluate: Evaluator, gradient: Objective | None) -> Array:
    size = position.shape[0]
    if gradient is not None:
        found = as_array(gradient(like(position[None, :], evaluate.reference)), "the gradient's result")
        if found.shape not in ((1, size), (size,)):
            raise ValueError(f"gradient must map (M, D) to (M, D), but gave {found.shape} for (1, {size})")
        return xp.astype(xp.reshape(to_numpy(found), (size,)), xp.float64)
    nudge = _DIFFERENCE * xp.maximum(xp.abs(position), 1.0)
    values = evaluate(position + xp.concat([xp.diag(nudge), xp.diag(-nudge), xp.zeros((1, size))]))
    values = xp.where(values < WORST, values, values[-1])
    return (values[:size] - values[size:-1]) / (2 * nudge)


@public
def gradient_descent(
    objective: Objective,
    start: ArrayLike,
    *,
    gradient: Objective | None = None,
    tolerance: float = 1e-10,
    max_iterations: int = 1000,
) -> Minimum:
    """Go downhill from a first guess.

    Directions are corrected for the curvature met so far (BFGS), and each step is the best of many lengths.

    Parameters
    ----------
    objective : callable
        Maps (M, D) parameters to (M,) values, of which NaN is the worst. The parameters lie on the device of
        `start`.
    start : array, shape (D,)
        The first guess.
    gradient : callable, optional
        Maps (M, D) parameters to (M, D) gradients. By default central differences are taken.
    tolerance : float
        It stops once a step changes the parameters by less than this fraction of their size.
    max_iterations : int
        The most steps.

    Returns
    -------
    minimum : Minimum
        `FitError` is raised if the objective was nowhere finite.

    Examples
    --------
    >>> gradient_descent(lambda p: ((p - (1, 2)) ** 2).sum(1), (0, 0)).parameters.round(6).tolist()
    [1.0, 2.0]
    """
    start = as_array(start, "start")
    evaluate, position = Evaluator(objective, start), as_start(start)
    tolerance, unit = number(tolerance, "tolerance", least=0), xp.eye(position.shape[0])
    slope, inverse_hessian = _gradient_at(position, evaluate, gradient), None
    for iteration in range(1, integer(max_iterations, "max_iterations", least=1) + 1):  # noqa: B007
        directions: list[Array] = [] if inverse_hessian is None else [inverse_hessian @ slope]
        # It ends only when a step straight downhill fails too, so near the end that is tried at once.
        downhill = not directions or xp.max(xp.abs(directions[0])) <= _DIFFERENCE * xp.max(xp.abs(position))
        if downhill:
            directions.append(slope / xp.max(xp.abs(slope)))
        candidates = position - xp.concat([_STEP_LENGTHS * finite(each) for each in directions])
        row, value = evaluate.best(candidates)
        position, step = candidates[row], candidates[row] - position
        if xp.max(xp.abs(step)) <= tolerance * xp.max(xp.abs(position)):
            if downhill:
                break
            inverse_hessian = None  # one more try, straight downhill
            continue
        earlier, slope = slope, _gradient_at(position, evaluate, gradient)
        change = slope - earlier
        if (curvature := step @ change) > 0:
            if inverse_hessian is None:
                inverse_hessian = unit * (curvature / (change @ change))
            shear = unit - step[:, None] * change / curvature
            inverse_hessian = shear @ inverse_hessian @ shear.T + step[:, None] * step / curvature
    return evaluate.minimum(position, value, iteration)
