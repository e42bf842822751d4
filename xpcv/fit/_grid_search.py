"""Minimising over ever finer grids."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, host_namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.fit._objective import WORST, Evaluator, Minimum, Objective, as_bounds

xp = host_namespace

_FIRST_POINTS, _MAX_POINTS, _MAX_ROUNDS = 4096, 2**24, 1000
# The side of the finer grids, for up to two parameters and for more.
_WIDE_SIDE, _NARROW_SIDE = 9, 5
# A best point on a grid's border may have better ones beyond it, so the next grid is this much wider.
_GROWTH = 1.5


def _grid(side: int, size: int) -> Array:
    """(side ** size, size) points from 0 to 1."""
    return xp.reshape(xp.indices((side,) * size), (size, -1)).T / (side - 1)


def _valleys(values: Array, side: int, size: int, count: int) -> Array:
    """The rows of a grid's lowest local minima. Its lowest points would all be neighbours."""
    rows, is_minimum = xp.arange(values.shape[0]), values < WORST
    for stride in (side**axis for axis in range(size)):
        tick = rows // stride % side
        is_minimum &= (tick == 0) | (values < xp.roll(values, stride))
        is_minimum &= (tick == side - 1) | (values <= xp.roll(values, -stride))
    return xp.argsort(xp.where(is_minimum, values, WORST))[: max(1, min(count, int(xp.sum(is_minimum))))]


@public
def grid_search(
    objective: Objective,
    bounds: ArrayLike,
    *,
    steps: int | None = None,
    keep: int = 3,
    tolerance: float = 1e-8,
) -> Minimum:
    """Try a grid of parameters, and then ever finer grids around the best.

    Parameters
    ----------
    objective : callable
        Maps (M, D) parameters to (M,) values, of which NaN is the worst. The parameters lie on the device of
        `bounds`.
    bounds : array, shape (D, 2)
        The least and greatest value of each parameter.
    steps : int, optional
        The values of each parameter in the first grid. By default it has about 4,000 points, and at least 5
        to a side.
    keep : int
        How many of the first grid's local minima are refined.
    tolerance : float
        The precision wanted, as a fraction of each parameter's range.

    Returns
    -------
    minimum : Minimum
        `FitError` is raised if the objective was nowhere finite.

    Examples
    --------
    >>> grid_search(lambda p: abs(p - (1, 2)).sum(1), [(-5, 5), (-5, 5)]).parameters.round(4).tolist()
    [1.0, 2.0]
    """
    bounds = as_array(bounds, "bounds")
    evaluate, (low, high) = Evaluator(objective, bounds), as_bounds(bounds)
    size = low.shape[0]
    side = _WIDE_SIDE if size <= 2 else _NARROW_SIDE
    steps = (
        max(side, round(_FIRST_POINTS ** (1 / size))) if steps is None else integer(steps, "steps", least=2)
    )
    keep, tolerance = integer(keep, "keep", least=1), number(tolerance, "tolerance", above=0)
    if max(steps**size, keep * side**size) > _MAX_POINTS:
        raise ValueError(f"a {size}-D grid would pass {_MAX_POINTS:,} points; lower steps or use line_search")

    first, max_width = low + _grid(steps, size) * (high - low), 2 / (steps - 1)
    around = xp.concat([xp.zeros((1, size)), _grid(side, size) - 0.5])
    results, rounds = [], 1
    for position in first[_valleys(evaluate(first), steps, size, keep)]:
        width = max_width
        for _ in range(_MAX_ROUNDS):
            candidates = xp.clip(position + width * around * (high - low), low, high)
            row, value = evaluate.best(candidates)
            on_border = xp.any(xp.abs(candidates[row] - position) > 0.49 * width * (high - low))
            width = min(_GROWTH * width, max_width) if on_border else width * 2 / (side - 1)
            position, rounds = candidates[row], rounds + 1
            if width < tolerance:
                break
        results.append((position, value))
    return evaluate.minimum(*min(results, key=lambda result: result[1]), rounds)
