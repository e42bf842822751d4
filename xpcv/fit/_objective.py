"""Minimising an objective that has no closed form. It maps (M, D) parameters to (M,) values.

The parameters lie on the device of `start` or `bounds`. A value of NaN counts as the worst.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, device, is_host, like, namespace
from xpcv.backend.checks import FitError, integer, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather
from xpcv.geometry._matrices import as_parameter, identity

Objective: TypeAlias = Callable[[Array], Array]
_WORST = 1e300
_MOST_GRID_POINTS = 2**24


@dataclasses.dataclass(frozen=True, eq=False)
class Minimum:
    """The best (D,) `parameters` found, the objective's `value` there, and the rounds that it took."""

    parameters: Array
    value: float
    iterations: int


def _evaluate(objective: Objective, candidates: Array) -> Array:
    xp, values = namespace(candidates), []
    for part in chunks(candidates.shape[0], 1, 4096):
        found = like(
            as_array(objective(candidates[part, :]), "the objective's result"), candidates, xp.float64
        )
        if found.shape != (part.stop - part.start,):
            raise ValueError(
                f"objective must map (M, D) to (M,), but gave {found.shape} for M = {part.stop - part.start}"
            )
        values.append(xp.where(found < _WORST, found, _WORST))
    return xp.concat(values)


def _best(objective: Objective, candidates: Array) -> tuple[Array, float]:
    """Ties go to the first, so that a search which lists its position first stays put on a plateau."""
    values = _evaluate(objective, candidates)
    row = int(namespace(values).argmin(values))
    return candidates[row, :], float(values[row])


def _minimum(parameters: Array, value: float, iterations: int) -> Minimum:
    if value >= _WORST:
        raise FitError("the objective is not finite anywhere that was tried")
    return Minimum(parameters, value, iterations)


def _as_start(start: Any) -> Array:
    start = as_array(start, "start")
    return as_parameter(
        namespace(start).reshape(start, (-1,)) if start.ndim == 0 else start,
        "start",
        (max(1, math.prod(start.shape)),),
    )


def _as_bounds(bounds: Any) -> tuple[Array, Array]:
    bounds = as_array(bounds, "bounds")
    bounds = bounds[None, :] if bounds.ndim == 1 else bounds
    if bounds.ndim != 2 or bounds.shape[0] == 0:
        raise ValueError(f"bounds must be (low, high) for each parameter, got shape {bounds.shape}")
    bounds = as_parameter(bounds, "bounds", (bounds.shape[0], 2))
    if namespace(bounds).any(bounds[:, 0] > bounds[:, 1]):
        raise ValueError("bounds must be (low, high) with low at most high")
    return bounds[:, 0], bounds[:, 1]


@public
def line_search(
    objective: Objective,
    start: Any,
    bounds: Any,
    *,
    steps: int = 33,
    tolerance: float = 1e-8,
    max_iterations: int = 200,
) -> Minimum:
    """Try `steps` values of one parameter at a time, more finely around the best, until none changes.

    After each sweep the sweep's own direction is searched too, which follows slanted valleys (Powell
    1964). `bounds` is (D, 2), and `tolerance` is a share of their range.

    >>> line_search(lambda p: abs(p - (1, 2)).sum(1), (0, 0), [(-5, 5), (-5, 5)]).parameters.round(4).tolist()
    [1.0, 2.0]
    """
    position, (low, high) = _as_start(start), _as_bounds(bounds)
    position = like(position, low) if is_host(position) else position
    xp, low, high = namespace(position), like(low, position), like(high, position)
    if low.shape != position.shape:
        raise ValueError(
            f"bounds must have a row for each of {position.shape[0]} parameters, got {low.shape[0]}"
        )
    steps, tolerance = integer(steps, "steps", least=5, most=2**20), number(tolerance, "tolerance", above=0)
    offsets = xp.linspace(-1, 1, steps, dtype=xp.float64, device=device(position))[:, None]

    def along(position: Array, direction: Array) -> tuple[Array, float]:
        reach = 1.0
        while True:
            tried = xp.concat([position[None, :], clamp(position + reach * offsets * direction, low, high)])
            (position, value), reach = _best(objective, tried), reach * 2 / (steps - 1)
            if reach < max(tolerance, 1e-16):
                return position, value

    position, axes = clamp(position, low, high), identity(position.shape[0], position) * (high - low)
    for sweep in range(1, integer(max_iterations, "max_iterations", least=1) + 1):  # noqa: B007
        before = position
        for axis in xp.unstack(axes):
            position, value = along(position, axis)
        moved = float(xp.max(xp.abs(position - before) / xp.maximum(high - low, 1e-300)))
        if moved <= tolerance:
            break
        position, value = along(position, (position - before) / moved)
    return _minimum(position, value, sweep)


@public
def grid_search(
    objective: Objective, bounds: Any, *, steps: int | None = None, keep: int = 3, tolerance: float = 1e-8
) -> Minimum:
    """Try a grid of `steps` values of each parameter, and then ever finer grids around the `keep` best.

    `bounds` is (D, 2), and `tolerance` is a share of their range. By default the first grid has about
    4,000 points, and at least 5 to a side.

    >>> grid_search(lambda p: abs(p - (1, 2)).sum(1), [(-5, 5), (-5, 5)]).parameters.round(4).tolist()
    [1.0, 2.0]
    """
    low, high = _as_bounds(bounds)
    xp, size, place = namespace(low), low.shape[0], device(low)
    steps = max(5, round(4096 ** (1 / size))) if steps is None else integer(steps, "steps", least=2)
    keep, tolerance = integer(keep, "keep", least=1), number(tolerance, "tolerance", above=0)
    if max(steps**size, keep * 5**size) > _MOST_GRID_POINTS:
        raise ValueError(
            f"a {size}-D grid would pass {_MOST_GRID_POINTS:,} points; lower steps or use line_search"
        )

    def grid(side: int) -> Array:
        ticks = xp.linspace(0, 1, side, dtype=xp.float64, device=place)
        return xp.stack(
            [xp.reshape(axis, (-1,)) for axis in xp.meshgrid(*[ticks] * size, indexing="ij")], axis=1
        ) * (high - low)

    candidates = low + grid(steps)
    values = _evaluate(objective, candidates)
    # Only the bottoms of valleys are followed, or all would be neighbours in one.
    rows, bottom = xp.arange(steps**size, device=place), values < _WORST
    for stride in (steps**axis for axis in range(size)):
        tick = rows // stride % steps
        bottom &= (tick == 0) | (values < xp.roll(values, stride))
        bottom &= (tick == steps - 1) | (values <= xp.roll(values, -stride))
    order = xp.argsort(xp.where(bottom, values, _WORST))[: max(1, min(keep, int(xp.count_nonzero(bottom))))]
    around = grid(5) - (high - low) / 2
    around = xp.concat([0 * around[:1, :], around])
    results, rounds = [], 1
    for position in xp.unstack(gather(candidates, order)):
        width = 2 / (steps - 1)
        for _ in range(1000):
            before, rounds = position, rounds + 1
            position, value = _best(objective, clamp(position + width * around, low, high))
            # A best point on the grid's rim may have better ones beyond it.
            on_rim = bool(xp.any(xp.abs(position - before) > 0.4 * width * (high - low)))
            width = min(1.5 * width, 2 / (steps - 1)) if on_rim else width / 2
            if width < tolerance:
                break
        results.append((position, value))
    return _minimum(*min(results, key=lambda result: result[1]), rounds)


@public
def gradient_descent(
    objective: Objective,
    start: Any,
    *,
    gradient: Objective | None = None,
    tolerance: float = 1e-10,
    max_iterations: int = 1000,
) -> Minimum:
    """Go downhill from `start`, until a step changes the parameters by less than `tolerance` of their size.

    `gradient` maps (M, D) parameters to (M, D) slopes; by default it is central differences. Directions
    are corrected for the curvature met so far (BFGS), and each step is the best of a batch of lengths.

    >>> gradient_descent(lambda p: ((p - (1, 2)) ** 2).sum(1), (0, 0)).parameters.round(6).tolist()
    [1.0, 2.0]
    """
    position, tolerance = _as_start(start), number(tolerance, "tolerance", least=0)
    xp, size = namespace(position), position.shape[0]
    unit, lengths = (
        identity(size, position),
        like([0.0, *(2.0**-power for power in range(-12, 40))], position),
    )

    def slope_at(position: Array) -> Array:
        if gradient is not None:
            slope = like(as_array(gradient(position[None, :]), "the gradient's result"), position, xp.float64)
            if slope.shape not in ((1, size), (size,)):
                raise ValueError(
                    f"gradient must map (M, D) to (M, D), but gave {slope.shape} for (1, {size})"
                )
            return xp.reshape(slope, (size,))
        nudge = 1e-6 * xp.maximum(xp.abs(position), 1.0)
        values = _evaluate(objective, position + xp.concat([unit, -unit]) * nudge)
        values = xp.where(values < _WORST, values, _evaluate(objective, position[None, :]))
        return (values[:size] - values[size:]) / (2 * nudge)

    slope, curvature = slope_at(position), None
    for step in range(1, integer(max_iterations, "max_iterations", least=1) + 1):  # noqa: B007
        direction = (
            slope / xp.maximum(xp.max(xp.abs(slope)), 1e-300) if curvature is None else curvature @ slope
        )
        before, earlier = position, slope
        position, value = _best(
            objective, position - lengths[:, None] * xp.where(xp.isfinite(direction), direction, 0.0)
        )
        if xp.max(xp.abs(position - before)) <= tolerance * xp.max(xp.abs(position)):
            if curvature is None:
                break
            curvature = None  # one more try, straight downhill
            continue
        slope = slope_at(position)
        moved, turned = position - before, slope - earlier
        if (bend := float(moved @ turned)) > 0:
            curvature = unit * (bend / float(turned @ turned)) if curvature is None else curvature
            shear = unit - moved[:, None] * turned / bend
            curvature = shear @ curvature @ shear.mT + moved[:, None] * moved / bend
    return _minimum(position, value, step)
