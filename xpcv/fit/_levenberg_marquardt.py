"""The Levenberg-Marquardt loop (Marquardt 1963). Each problem supplies its residuals and its step."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from xpcv._typing import Array
from xpcv.geometry._matrices import identity

State = TypeVar("State")
# For a damping: the state that solves the damped normal equations, and its cost.
Step: TypeAlias = Callable[[float], tuple[State, float]]

_MIN_DAMPING, _MAX_DAMPING, _DAMPING_FACTOR = 1e-12, 1e6, 10.0
# Below this, a cost is only rounding errors.
_ZERO_COST = 1e-24


def levenberg_marquardt(
    linearize: Callable[[State], tuple[float, Step[State]]],
    state: State,
    *,
    max_iterations: int = 100,
    damping: float = 1e-3,
    tolerance: float = 1e-12,
) -> tuple[State, int]:
    """The state at which the cost stops falling by the fraction `tolerance`, and the iterations taken.

    `linearize(state)` gives the cost and the step there. Costs are compared only with those of the same
    call, so a robust problem may change its scale from one to the next. A cost of NaN is the worst.
    """
    for iteration in range(1, max_iterations + 1):
        cost, step = linearize(state)
        while True:
            trial, trial_cost = step(damping)
            if abs(cost - trial_cost) <= tolerance * cost + _ZERO_COST:
                return trial, iteration
            if trial_cost < cost:
                break
            if (damping := damping * _DAMPING_FACTOR) > _MAX_DAMPING:
                return state, iteration
        state, damping = trial, max(damping / _DAMPING_FACTOR, _MIN_DAMPING)
    return state, max_iterations


def damped(normal: Array, damping: float) -> Array:
    """(..., P, P) normal equations with their diagonal enlarged by the fraction `damping`, and never zero."""
    return normal + identity(normal.shape[-1], normal) * (damping * normal + 1e-30)
