"""What the minimisers share. Only the objective runs on the device; their few numbers stay on the host."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, host_namespace, like, to_numpy
from xpcv.backend.checks import FitError
from xpcv.backend.primitives import chunks
from xpcv.backend.records import record
from xpcv.geometry._matrices import as_parameter

xp = host_namespace

Objective: TypeAlias = Callable[[Array], ArrayLike]
WORST = 1e300
_BATCH = 4096


@record
class Minimum:
    """The result of minimising an objective.

    Attributes
    ----------
    parameters : array, shape (D,)
        The best parameters found.
    value : float
        The objective's value there.
    iterations : int
        The rounds that it took.
    """

    parameters: Array
    value: float
    iterations: int


class Evaluator(NamedTuple):
    """An objective that takes parameters on the device of `reference`."""

    objective: Objective
    reference: Array

    def __call__(self, candidates: Array) -> Array:
        """The (M,) values of (M, D) candidates, both on the host, with `WORST` for NaN."""
        values = []
        for part in chunks(candidates.shape[0], 1, _BATCH):
            result = self.objective(like(candidates[part, :], self.reference))
            found, count = to_numpy(as_array(result, "the objective's result")), part.stop - part.start
            if found.shape != (count,):
                raise ValueError(f"objective must map (M, D) to (M,), but gave {found.shape} for M = {count}")
            values.append(xp.astype(found, xp.float64))
        return xp.fmin(xp.concat(values), WORST)

    def best(self, candidates: Array) -> tuple[int, float]:
        """A row and its value. Ties go to the first, so a search that lists its position first stays put."""
        values = self(candidates)
        return int(xp.argmin(values)), float(xp.min(values))

    def minimum(self, parameters: Array, value: float, iterations: int) -> Minimum:
        if value >= WORST:
            raise FitError("the objective is not finite anywhere that was tried")
        return Minimum(like(parameters, self.reference), value, iterations)


def as_start(start: Array) -> Array:
    start = to_numpy(start)
    return as_parameter(xp.atleast_1d(start), "start", (max(1, math.prod(start.shape)),))


def as_bounds(bounds: Array) -> tuple[Array, Array]:
    bounds = to_numpy(bounds[None, :] if bounds.ndim == 1 else bounds)
    if bounds.ndim != 2 or bounds.shape[0] == 0:
        raise ValueError(f"bounds must be (low, high) for each parameter, got shape {bounds.shape}")
    low, high = xp.unstack(as_parameter(bounds, "bounds", (bounds.shape[0], 2)), axis=1)
    if xp.any(low > high):
        raise ValueError("bounds must be (low, high) with low at most high")
    return low, high
