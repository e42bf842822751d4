"""Models that the caller defines."""

import math
from typing import Protocol

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, namespace
from xpcv.backend.checks import integer
from xpcv.fit._estimator import Estimator
from xpcv.fit._normalization import Normalization


class Model(Protocol):
    """Your own model: a class or object with these three members, written for whole batches.

    It may also have `build(parameters)`, which turns one row of parameters into `Fit.model`.

    Examples
    --------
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
        """Fit a batch of models by weighted least squares.

        Parameters
        ----------
        data : arrays, shape (B, N, ...)
            A batch of B sets of N rows.
        weights : array, shape (B, N)
            The weight of each row.

        Returns
        -------
        parameters : array, shape (B, P)
            NaN where the rows are degenerate.
        """

    def residuals(self, parameters: Array, *data: Array) -> Array:
        """Measure the distance of each row from each model.

        Parameters
        ----------
        parameters : array, shape (B, P)
            A batch of models.
        data : arrays, shape (N, ...)
            The rows.

        Returns
        -------
        residuals : array, shape (B, N)
            Their sign is ignored.
        """


class UserEstimator(Estimator):
    """Its data are not normalised, since their meaning is unknown, and they stay on their device."""

    is_builtin, sides = False, 0

    def __init__(self, model: Model | type[Model], shapes: list[tuple[int, ...]]) -> None:
        self.model, self.shapes = model() if isinstance(model, type) else model, shapes
        self.name = type(self.model).__name__
        self.sample_size = self.min_points = integer(self.model.sample_size, "sample_size", least=1)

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

    def build(self, model: Array, normalizations: list[Normalization]) -> object:
        return self.model.build(model) if hasattr(self.model, "build") else model
