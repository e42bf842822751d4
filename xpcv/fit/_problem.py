"""From a caller's model and data to an estimator and well-conditioned rows."""

import functools
import math
from typing import Any, NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, is_host, like, namespace, to_numpy
from xpcv.backend.checks import as_points, choice
from xpcv.backend.dispatch import op
from xpcv.fit._closed_forms import CircleEstimator, FlatEstimator, TransformEstimator
from xpcv.fit._estimator import Estimator, Frame, UserEstimator
from xpcv.fit._projective import FundamentalEstimator, HomographyEstimator
from xpcv.fit._result import Fit
from xpcv.geometry import Circle, Fundamental, Line, Plane, Transform
from xpcv.geometry._homogeneous import as_coordinates

# Centred and scaled data are about this wide.
EXTENT = 2.0


class Problem(NamedTuple):
    """`points` has the data side by side, each array in its frame. A user's model has no frames."""

    estimator: Estimator
    points: Array
    frames: list[Frame]

    @property
    def unit(self) -> float:
        """The caller's length of a residual of 1."""
        return self.frames[-1].unit if self.frames else 1.0

    @property
    def noun(self) -> str:
        return "matches" if len(self.frames) == 2 else "points"

    def failure(self, reason: str, iterations: int = 0) -> Fit:
        return Fit.failed(reason, self.points, iterations)

    def too_few(self, needed: int, count: int) -> Fit:
        return self.failure(f"too few {self.noun}: {self.estimator.name} needs {needed}, got {count}")

    def degenerate(self, iterations: int = 0) -> Fit:
        estimator = self.estimator
        hint = ("", ": they coincide", ": they are collinear", ": they are coplanar")[estimator.span]
        return self.failure(
            f"the {self.noun} are degenerate and determine no {estimator.name}{hint}", iterations
        )

    def success(self, model: Array, inliers: Array, mean_square: float, iterations: int) -> Fit:
        built = self.estimator.build(model, self.frames)
        return Fit(built, inliers, self.unit * math.sqrt(mean_square), iterations)


@op("problem")
def normalize_rows(points: Array, sides: int, shared_unit: bool) -> tuple[Array, Array]:
    """Arrays that lie side by side, each centred and scaled, and each column's centre and unit as (2, W).

    Quantiles of a sample keep a wild point from shrinking the others. Data that are not finite give NaN.
    """
    xp, (count, width) = namespace(points), points.shape
    ordered = xp.sort(points[:: count // 64 + 1, :], axis=0, stable=False)
    tenth, center = ordered.shape[0] // 10, ordered[ordered.shape[0] // 2, :]
    typical = xp.max(xp.reshape(1.25 * (ordered[-1 - tenth, :] - ordered[tenth, :]), (sides, -1)), axis=1)
    farthest = xp.max(xp.reshape(xp.max(xp.abs(points - center), axis=0), (sides, -1)), axis=1)
    widths = xp.where(typical > 0, typical, xp.where(farthest > 0, farthest, EXTENT)) + 0 * farthest
    widths = xp.max(widths, keepdims=True) if shared_unit else widths
    units = xp.reshape(xp.broadcast_to(widths[:, None] / EXTENT, (sides, width // sides)), (width,))
    return (points - center) / units, xp.stack([center, units])


def framed(points: Array, sides: int, shared_unit: bool = False) -> tuple[Array, list[Frame]]:
    """`normalize_rows`, with a frame for each of one or two arrays. One host sync."""
    size = points.shape[1] // sides
    if points.shape[0] == 0:
        return points, [Frame([0.0] * size, 1.0)] * sides
    points, placing = normalize_rows(points, sides, shared_unit)
    centers, units = to_numpy(placing).tolist()
    if not math.isfinite(sum(units)):
        raise ValueError("points must be finite, but hold NaN or infinity")
    return points, [Frame(centers[:size], units[0]), Frame(centers[size:], units[-1])][:sides]


def transform_estimator(kind: Any, dimensions: int) -> TransformEstimator:
    return HomographyEstimator() if kind.generality == 4 else TransformEstimator(kind, dimensions)


def is_transform(model: Any) -> bool:
    return isinstance(model, type) and issubclass(model, Transform)


def _beside(arrays: list[Array], given: tuple[Any, ...]) -> Array:
    """The arrays' columns in one. Those given as lists join the others' device."""
    for index, array in enumerate(arrays):
        if array.shape[0] != arrays[0].shape[0]:
            raise ValueError(f"the data must have one length, got {[each.shape[0] for each in arrays]}")
        if type(given[index]) in (list, tuple):
            arrays[index] = like(array, next((each for each in arrays if not is_host(each)), array))
    return namespace(*arrays).concat(arrays, axis=1)


def _user_problem(model: Any, data: tuple[Any, ...]) -> Problem:
    if not (hasattr(model, "solve") and hasattr(model, "residuals")):
        raise TypeError(f"model must be a class of xpcv.geometry or follow xpcv.fit.Model, got {model!r:.60}")
    arrays = [as_array(getattr(each, "xy", each), "data") for each in data]
    if not arrays or any(array.ndim == 0 for array in arrays):
        raise ValueError("data must be one or more arrays with a row for each observation")
    columns = [namespace(x).reshape(x, (x.shape[0], math.prod(x.shape[1:]))) for x in arrays]
    points = _beside([as_points(each, "data", dimensions=None) for each in columns], data)
    return Problem(UserEstimator(model, [array.shape[1:] for array in arrays]), points, [])


@functools.lru_cache(maxsize=64)
def _estimators(model: Any, residual: str) -> dict[int, Estimator]:
    """A class's estimators by the dimensions of their points; none if it is the caller's own."""
    vertical = choice(residual, "residual", ("perpendicular", "vertical")) == "vertical"
    if model in (Line, Plane):
        return {model.dimensions: FlatEstimator(model.dimensions, vertical)}
    if vertical:
        raise ValueError("residual='vertical' needs a Line or a Plane")
    if is_transform(model):
        return {size: transform_estimator(model, size) for size in ((2, 3) if model.generality < 4 else (2,))}
    if model in (Circle, Fundamental):
        return {2: CircleEstimator() if model is Circle else FundamentalEstimator()}
    return {}


def pose_problem(model: Any, data: tuple[Any, ...], residual: str = "perpendicular") -> Problem:
    if not (estimators := _estimators(model if isinstance(model, type) else None, residual)):
        return _user_problem(model, data)
    names = ("points",) if model in (Line, Plane, Circle) else ("source", "destination")
    if len(data) != len(names):
        raise TypeError(f"{model.__name__} needs {' and '.join(names)}, got {len(data)} arrays")
    arrays, sizes = [], tuple(estimators)
    for each, name in zip(data, names, strict=True):
        array = as_coordinates(each, sizes, name)
        if array.ndim != 2:
            raise ValueError(f"{name} must have shape (N, {array.shape[-1]}), got {array.shape}")
        arrays.append(array)
        sizes = array.shape[1:]
    estimator = estimators[sizes[0]]
    return Problem(estimator, *framed(_beside(arrays, data), len(arrays), estimator.shared_unit))
