"""From a caller's model and data to an estimator and well-conditioned rows."""

import math
from typing import Any, NamedTuple

from xpcv.backend.arrays import Array, as_array, is_array, like, namespace, to_numpy
from xpcv.backend.checks import as_points, choice
from xpcv.fit.closed_forms import CircleEstimator, FlatEstimator, TransformEstimator
from xpcv.fit.estimator import Estimator, Frame, UserEstimator
from xpcv.fit.projective import FundamentalEstimator, HomographyEstimator
from xpcv.fit.result import Fit
from xpcv.geometry import Circle, Fundamental, Line, Plane, Transform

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


def find_frames(points: Array, sides: int, shared_unit: bool = False) -> list[Frame]:
    """Frames for arrays that lie side by side. Quantiles keep a wild point from shrinking the others."""
    xp, (count, width) = namespace(points), points.shape
    size = width // sides
    if count == 0:
        return [Frame([0.0] * size, 1.0)] * sides
    ordered = to_numpy(xp.sort(points[:: count // 128 + 1, :], axis=0, stable=False))
    tenth = ordered.shape[0] // 10
    low, center, high = (ordered[row].tolist() for row in (tenth, ordered.shape[0] // 2, -1 - tenth))
    parts = [slice(start, start + size) for start in range(0, width, size)]
    widths = [
        1.25 * max(top - bottom for top, bottom in zip(high[part], low[part], strict=True)) for part in parts
    ]
    if min(widths) == 0:
        widths = [float(xp.max(xp.abs(points[:, part] - points[:1, part]))) or EXTENT for part in parts]
    if shared_unit:
        widths = [max(widths)] * sides
    return [Frame(center[part], each / EXTENT) for part, each in zip(parts, widths, strict=True)]


def transform_estimator(kind: Any, dimensions: int) -> TransformEstimator:
    return HomographyEstimator() if kind.generality == 4 else TransformEstimator(kind, dimensions)


def is_transform(model: Any) -> bool:
    return isinstance(model, type) and issubclass(model, Transform)


def _beside(arrays: list[Array], given: tuple[Any, ...]) -> Array:
    """The arrays' columns in one. Those given as lists join the others' device."""
    if len({array.shape[0] for array in arrays}) > 1:
        raise ValueError(f"the data must have one length, got {[array.shape[0] for array in arrays]}")
    place = next((array for array, each in zip(arrays, given, strict=True) if is_array(each)), arrays[0])
    arrays = [
        like(x, place) if isinstance(each, list | tuple) else x for x, each in zip(arrays, given, strict=True)
    ]
    return namespace(*arrays).concat(arrays, axis=1)


def _user_problem(model: Any, data: tuple[Any, ...]) -> Problem:
    if not (hasattr(model, "solve") and hasattr(model, "residuals")):
        raise TypeError(f"model must be a class of xpcv.geometry or follow xpcv.fit.Model, got {model!r}")
    arrays = [as_array(getattr(each, "xy", each), "data") for each in data]
    if not arrays or any(array.ndim == 0 for array in arrays):
        raise ValueError("data must be one or more arrays with a row for each observation")
    columns = [namespace(x).reshape(x, (x.shape[0], math.prod(x.shape[1:]))) for x in arrays]
    points = _beside([as_points(each, "data", dimensions=None) for each in columns], data)
    return Problem(UserEstimator(model, [array.shape[1:] for array in arrays]), points, [])


def pose_problem(model: Any, data: tuple[Any, ...], residual: str = "perpendicular") -> Problem:
    vertical = choice(residual, "residual", ("perpendicular", "vertical")) == "vertical"
    if vertical and model not in (Line, Plane):
        raise ValueError("residual='vertical' needs a Line or a Plane")
    if not is_transform(model) and model not in (Line, Plane, Circle, Fundamental):
        return _user_problem(model, data)
    names = ("points",) if model in (Line, Plane, Circle) else ("source", "destination")
    if len(data) != len(names):
        raise TypeError(f"{model.__name__} needs {' and '.join(names)}, got {len(data)} arrays")
    sizes: tuple[int, ...] = (
        (3,) if model is Plane else (2, 3) if getattr(model, "generality", 4) < 4 else (2,)
    )
    arrays = []
    for each, name in zip(data, names, strict=True):
        arrays.append(as_points(each, name, dimensions=sizes))
        sizes = arrays[0].shape[1:]
    estimator: Estimator
    if is_transform(model):
        estimator = transform_estimator(model, sizes[0])
    elif model in (Line, Plane):
        estimator = FlatEstimator(sizes[0], vertical)
    else:
        estimator = CircleEstimator() if model is Circle else FundamentalEstimator()
    points = _beside(arrays, data)
    frames = find_frames(points, len(arrays), estimator.shared_unit)
    center = like([value for frame in frames for value in frame.center], points)
    units = like([frame.unit for frame in frames for _ in frame.center], points)
    return Problem(estimator, (points - center) / units, frames)
