"""What the fitting loops ask of a model. They know no geometry themselves."""

import abc
import math
from typing import Any, NamedTuple, Protocol

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, namespace
from xpcv.backend.checks import integer


class Model(Protocol):
    """Your own model: a class or object with these three members, written for whole batches.

    It may also have `build(parameters)`, which turns one row of parameters into `Fit.model`.

    >>> import numpy, xpcv
    >>> class Level:
    ...     sample_size = 1
    ...     def solve(self, values, weights):
    ...         return (values * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    ...     def residuals(self, parameters, values):
    ...         return values - parameters
    >>> xpcv.fit.ransac(Level, numpy.array([5, 5, 90, 5, 5, -7, 5]), threshold=1).model.tolist()
    [5.0]
    """

    sample_size: int
    """The fewest rows of data that determine the model."""

    def solve(self, *data: Array, weights: Array) -> Array:
        """(B, P) least-squares parameters for (B, N, ...) data and (B, N) weights; NaN where degenerate."""

    def residuals(self, parameters: Array, *data: Array) -> Array:
        """The (B, N) distances of (N, ...) data from each of (B, P) models. The sign is ignored."""


class Frame(NamedTuple):
    """How one array of points was centred and scaled: by subtracting `center` and dividing by `unit`."""

    center: list[float]
    unit: float

    def matrix(self, *, inverse: bool = False) -> list[list[float]]:
        size, scale = len(self.center), self.unit if inverse else 1 / self.unit
        shift = self.center if inverse else [-value * scale for value in self.center]
        rows = [[scale * (i == j) for j in range(size)] + [shift[i]] for i in range(size)]
        return [*rows, [0.0] * size + [1.0]]


class Estimator(abc.ABC):
    """A model as the loops see it: data are the rows of one (N, W) array, and models the rows of (M, P).

    A model that the data do not determine is a row of NaN.
    """

    name: str
    # The rows that determine a model, those that `solve` needs, and the models that one sample can give.
    sample_size: int
    least_size: int
    solutions = 1
    # The most samples to draw for each iteration, if `solve_minimal` rejects many.
    draws = 1
    # The dimensions of a residual, and those that the points must span.
    codimension = 1
    span = 0
    # Whether source and destination must share one unit of length.
    shared_unit = False
    # Whether `improve` only takes a step, and so must be repeated.
    iterative = False
    # The names under which kernels know the residual and the solvers, if they do.
    residual_kernel: str | None = None
    solver_kernel: str | None = None

    @abc.abstractmethod
    def solve(self, points: Array, weights: Array) -> Array:
        """Closed-form fits to (M or 1, N, W) points under (M, N) weights."""

    @abc.abstractmethod
    def squared_residuals(self, models: Array, points: Array) -> Array:
        """(M, N)"""

    @abc.abstractmethod
    def build(self, model: Array, frames: list[Frame]) -> Any:
        """What the caller gets for one row, in the caller's coordinates."""

    def solve_minimal(self, samples: Array) -> Array:
        """(M · solutions, P) models through (M, sample_size, W) samples."""
        return self.solve(samples, namespace(samples).ones_like(samples[..., 0]))

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        """Models with a lower weighted sum of squared residuals."""
        return self.solve(points[None, ...], weights)

    def restore(self, models: Array) -> Array:
        """The valid models nearest to rows that a step has moved."""
        return models


class UserEstimator(Estimator):
    def __init__(self, model: Any, shapes: list[tuple[int, ...]]) -> None:
        self.model, self.shapes = model() if isinstance(model, type) else model, shapes
        self.name = type(self.model).__name__
        self.sample_size = self.least_size = integer(self.model.sample_size, "sample_size", least=1)

    def _split(self, points: Array) -> list[Array]:
        parts, start = [], 0
        for shape in self.shapes:
            columns = points[..., start : start + math.prod(shape)]
            parts.append(namespace(points).reshape(columns, (*points.shape[:-1], *shape)))
            start += math.prod(shape)
        return parts

    def solve(self, points: Array, weights: Array) -> Array:
        xp, count = namespace(points), weights.shape[0]
        data = self._split(xp.broadcast_to(points, (count, *points.shape[1:])))
        models = as_array(self.model.solve(*data, weights=weights), f"the result of {self.name}.solve")
        if models.ndim != 2 or models.shape[0] != count:
            raise ValueError(f"{self.name}.solve must return shape ({count}, P), got {models.shape}")
        return xp.astype(models, xp.float64)

    def squared_residuals(self, models: Array, points: Array) -> Array:
        xp, shape = namespace(points), (models.shape[0], points.shape[0])
        residuals = self.model.residuals(models, *self._split(points))
        residuals = as_array(residuals, f"the result of {self.name}.residuals")
        if residuals.shape != shape:
            raise ValueError(f"{self.name}.residuals must return shape {shape}, got {residuals.shape}")
        return xp.astype(residuals, xp.float64) ** 2

    def build(self, model: Array, frames: list[Frame]) -> Any:
        return self.model.build(model) if hasattr(self.model, "build") else model


def finite(values: Array) -> Array:
    """With zero for NaN and infinity, on which some solvers raise."""
    xp = namespace(values)
    return xp.where(xp.isfinite(values), values, 0.0)


def moments(points: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted (M, W) means and (M, W, W) covariances of (M or 1, N, W) points."""
    xp = namespace(points)
    shares = (weights / xp.sum(weights, axis=-1, keepdims=True))[..., None]
    mean = shares.mT @ points
    offsets = points - mean
    return mean[..., 0, :], finite((shares * offsets).mT @ offsets)


def spans(variances: Array, dimensions: int) -> Array:
    """Whether points with these ascending principal variances span `dimensions`, beyond rounding errors."""
    return variances[..., -dimensions] > 1e-12 * variances[..., -1] + 1e-24
