"""From a caller's model and data to an estimator and well-conditioned rows."""

import functools
import math
from collections.abc import Callable
from typing import Literal, NamedTuple, ParamSpec, TypeAlias, TypeGuard, TypeVar, cast

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, host_namespace, is_host, like, map_arrays, namespace, to_numpy
from xpcv.backend.checks import as_points, as_rows, choice
from xpcv.backend.dispatch import LISTENERS
from xpcv.backend.primitives import host_step
from xpcv.fit._affine import TransformEstimator
from xpcv.fit._circle import CircleEstimator
from xpcv.fit._ellipse import EllipseEstimator
from xpcv.fit._estimator import Estimator
from xpcv.fit._flats import FlatEstimator
from xpcv.fit._fundamental import FundamentalEstimator
from xpcv.fit._homography import HomographyEstimator
from xpcv.fit._normalization import Normalization, normalize
from xpcv.fit._result import Fit
from xpcv.fit._user_model import Model, UserEstimator
from xpcv.geometry import Circle, Ellipse, Fundamental, Line, Plane, Transform
from xpcv.geometry._homogeneous import as_coordinates
from xpcv.geometry._matrices import trusted

P = ParamSpec("P")
R = TypeVar("R")
# A class of `xpcv.geometry`, or the caller's own model.
ModelLike: TypeAlias = type[Transform | Line | Plane | Circle | Ellipse | Fundamental | Model] | Model
Residual: TypeAlias = Literal["perpendicular", "vertical"]

# Up to this many points, the host finishes an iterative fit before a device has started its many small steps.
MAX_HOST_POINTS = 1000
HOST_ARRAY, HOST_FLOAT = host_namespace.ndarray, host_namespace.dtype("float64")


def on_host_if_few(function: Callable[P, R], points: Array) -> Callable[P, R]:
    if points.shape[0] > MAX_HOST_POINTS or (is_host(points) and not LISTENERS):  # seeking arrays is slow
        return function
    return host_step(function)


class Problem(NamedTuple):
    """`points` has the data side by side, each array normalised, unless the model is a user's."""

    estimator: Estimator
    points: Array
    normalizations: list[Normalization]

    @property
    def unit(self) -> float:
        """The caller's length of a residual of 1."""
        return self.normalizations[-1].unit if self.normalizations else 1.0

    def failure(self, reason: str, iterations: int = 0) -> Fit:
        return Fit.failed(reason, self.points, iterations)

    def too_few(self, needed: int, count: int) -> Fit:
        return self.failure(
            f"too few {self.estimator.noun}: {self.estimator.name} needs {needed}, got {count}"
        )

    def degenerate(self, iterations: int = 0) -> Fit:
        estimator = self.estimator
        hint = ("", ": they coincide", ": they are collinear", ": they are coplanar")[estimator.span]
        return self.failure(
            f"the {self.estimator.noun} are degenerate and determine no {estimator.name}{hint}", iterations
        )

    def success(self, model: Array, inliers: Array, mean_square: float, iterations: int) -> Fit:
        if self.estimator.is_builtin:
            built = self.estimator.build(to_numpy(model), self.normalizations)
            built = built if is_host(inliers) else map_arrays(lambda array: like(array, inliers), built)
        else:
            built = self.estimator.build(like(model, inliers), [])
        rms = self.unit * math.sqrt(mean_square)
        return trusted(Fit, _model=built, inliers=inliers, rms=rms, iterations=iterations, reason=None)


def transform_estimator(kind: type[Transform], dimensions: int) -> TransformEstimator:
    return HomographyEstimator() if kind.generality == 4 else TransformEstimator(kind, dimensions)


def is_transform(model: object) -> TypeGuard[type[Transform]]:
    return isinstance(model, type) and issubclass(model, Transform)


def _on_one_device(arrays: list[Array], given: tuple[ArrayLike, ...]) -> list[Array]:
    """Those that were given as lists join the others' device."""
    for index, array in enumerate(arrays):
        if array.shape[0] != arrays[0].shape[0]:
            raise ValueError(f"the data must have one length, got {[each.shape[0] for each in arrays]}")
        if type(given[index]) in (list, tuple):
            arrays[index] = like(array, next((each for each in arrays if not is_host(each)), array))
    namespace(*arrays)
    return arrays


def _user_problem(model: object, data: tuple[ArrayLike, ...]) -> Problem:
    if not (hasattr(model, "solve") and hasattr(model, "residuals")):
        raise TypeError(f"model must be a class of xpcv.geometry or follow xpcv.fit.Model, got {model!r:.60}")
    arrays = [as_array(getattr(each, "xy", each), "data") for each in data]
    if not arrays or any(array.ndim == 0 for array in arrays):
        raise ValueError("data must be one or more arrays with a row for each observation")
    columns = [namespace(x).reshape(x, (x.shape[0], math.prod(x.shape[1:]))) for x in arrays]
    columns = _on_one_device([as_points(each, "data", dimensions=None) for each in columns], data)
    estimator = UserEstimator(cast(Model, model), [array.shape[1:] for array in arrays])
    return Problem(estimator, namespace(*columns).concat(columns, axis=1), [])


@functools.lru_cache(maxsize=64)
def _estimators(model: object, residual: Residual) -> dict[int, Estimator]:
    """A class's estimators by the dimensions of their points; none if it is the caller's own."""
    vertical = choice(residual, "residual", ("perpendicular", "vertical")) == "vertical"
    if model in (Line, Plane):
        size = 2 if model is Line else 3
        return {size: FlatEstimator(size, vertical)}
    if vertical:
        raise ValueError("residual='vertical' needs a Line or a Plane")
    if is_transform(model):
        return {size: transform_estimator(model, size) for size in ((2, 3) if model.generality < 4 else (2,))}
    if model is Ellipse:
        return {2: EllipseEstimator()}
    if model in (Circle, Fundamental):
        return {2: CircleEstimator() if model is Circle else FundamentalEstimator()}
    return {}


def _as_rows(given: ArrayLike, sizes: tuple[int, ...], name: str) -> Array:
    array: Array = given  # type: ignore[assignment]
    if (
        type(array) is HOST_ARRAY
        and array.dtype is HOST_FLOAT
        and array.ndim == 2
        and array.shape[1] in sizes
    ):
        return array
    array = as_coordinates(given, sizes, name)
    if array.ndim != 2 and (array := as_rows(array)).ndim != 2:
        raise ValueError(f"{name} must have shape (N, {array.shape[-1]}), got {array.shape}")
    return array


def pose_problem(
    model: ModelLike, data: tuple[ArrayLike, ...], residual: Residual = "perpendicular"
) -> Problem:
    kind: object = model if isinstance(model, type) else None
    if not (estimators := _estimators(kind, residual)):
        return _user_problem(model, data)
    sizes = tuple(estimators)
    estimator = estimators[sizes[0]]
    if len(data) != estimator.sides:
        names = "points" if estimator.sides == 1 else "source and destination"
        raise TypeError(f"{estimator.name} needs {names}, got {len(data)} arrays")
    first, second = _as_rows(data[0], sizes, "points" if len(data) == 1 else "source"), None
    count, size = first.shape
    if len(data) == 2:
        second = _as_rows(data[1], (size,), "destination")
        if not (type(data[0]) is type(data[1]) is HOST_ARRAY and len(second) == count):
            first, second = _on_one_device([first, second], data)
    estimator = estimators[size]
    points, normalizations = normalize(first, second, shared_unit=estimator.shared_unit)
    return Problem(estimator, points, normalizations)
