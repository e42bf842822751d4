"""Minimising one parameter at a time."""

import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, host_namespace, is_host
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.fit._objective import Evaluator, Minimum, Objective, as_bounds, as_start

xp = host_namespace


@public
def line_search(
    objective: Objective,
    start: ArrayLike,
    bounds: ArrayLike,
    *,
    steps: int = 33,
    tolerance: float = 1e-8,
    max_iterations: int = 200,
) -> Minimum:
    """Try values of one parameter at a time, more finely around the best, until none changes.

    After each sweep the sweep's own direction is searched too, which follows slanted valleys (Powell 1964).

    Parameters
    ----------
    objective : callable
        Maps (M, D) parameters to (M,) values, of which NaN is the worst. The parameters lie on the device of
        `start` or `bounds`.
    start : array, shape (D,)
        The first guess.
    bounds : array, shape (D, 2)
        The least and greatest value of each parameter.
    steps : int
        The values tried along a line at each level of detail.
    tolerance : float
        The precision wanted, as a fraction of each parameter's range.
    max_iterations : int
        The most sweeps over the parameters.

    Returns
    -------
    minimum : Minimum
        `FitError` is raised if the objective was nowhere finite.

    Examples
    --------
    >>> line_search(lambda p: abs(p - (1, 2)).sum(1), (0, 0), [(-5, 5), (-5, 5)]).parameters.round(4).tolist()
    [1.0, 2.0]
    """
    start, bounds = as_array(start, "start"), as_array(bounds, "bounds")
    evaluate = Evaluator(objective, bounds if is_host(start) else start)
    position, (low, high) = as_start(start), as_bounds(bounds)
    if low.shape != position.shape:
        raise ValueError(
            f"bounds must have a row for each of {position.shape[0]} parameters, got {low.shape[0]}"
        )
    steps, tolerance = integer(steps, "steps", least=5, most=2**20), number(tolerance, "tolerance", above=0)
    zoom = (steps - 1) / 2
    levels = 1 + max(0, math.floor(-math.log(max(tolerance, 1e-16), zoom)))
    offsets = zoom ** -xp.arange(levels)[:, None] * xp.linspace(-1, 1, steps)
    is_stuck = False

    def search_along(position: Array, direction: Array) -> tuple[Array, float]:
        nonlocal is_stuck
        level = 0
        while level < levels:
            # If the position did not move, it may not at any finer level either, which one call can show.
            amounts = xp.reshape(offsets[level : None if is_stuck else level + 1], (-1, 1))
            candidates = xp.concat([position[None, :], xp.clip(position + amounts * direction, low, high)])
            row, value = evaluate.best(candidates)
            level += (row - 1) // steps + 1 if row else amounts.shape[0] // steps
            position, is_stuck = candidates[row], row == 0
        return position, value

    position = xp.clip(position, low, high)
    for sweep in range(1, integer(max_iterations, "max_iterations", least=1) + 1):  # noqa: B007
        before = position
        for axis in xp.diag(high - low):
            position, value = search_along(position, axis)
        moved = float(xp.max(xp.abs(position - before) / xp.maximum(high - low, 1e-300)))
        if moved <= tolerance:
            break
        position, value = search_along(position, (position - before) / moved)
    return evaluate.minimum(position, value, sweep)
