"""Argument checks. Each error names the argument, what came and what is wanted."""

import math
import operator
import os
from collections.abc import Collection
from typing import SupportsIndex, cast

from xpcv._typing import Array, Shape, T, Tree
from xpcv.backend.arrays import as_array, field_or_self, namespace

LIMITS = {
    "XPCV_MAX_PIXELS": 2**30,  # decoded from one file, or made from a size that the caller names
    "XPCV_MAX_BINS": 2**28,  # in one accumulator or histogram
    "XPCV_MAX_MODEL_BYTES": 2**31,  # in one model file, unpacked
    "XPCV_MAX_WINDOW": 2**14,  # pixels along one side of a filter
    "XPCV_MAX_LINKAGE": 2**14,  # points in agglomerative clustering, which holds all their distances
}
# Made once, since every call of every function passes these checks.
_TEXT, _NAME, _SEQUENCE = (str, bytes), (str, int), (list, tuple)


class FitError(ValueError):
    """The data does not determine a model. The message says why."""


def within_limit(variable: str, amount: float, what: str) -> None:
    """Refuse an `amount` above one of `LIMITS`, which the environment variable of that name raises."""
    if amount < 1000:  # reading the environment would be much of a small call's time
        return
    limit = float(os.environ.get(variable, LIMITS[variable]))
    if amount > limit:
        raise ValueError(
            f"{what} is {amount:,.0f}, above the limit of {limit:,.0f}; set {variable} to raise it"
        )


def number(
    value: object,
    name: str,
    *,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
) -> float:
    """A finite real number, optionally greater than `above` and from `least` to `most`."""
    try:
        if isinstance(value, _TEXT):
            raise TypeError
        result = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a number, got {value!r}") from None
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, got {result}")
    if above is not None and result <= above:
        raise ValueError(f"{name} must be above {above:g}, got {result:g}")
    if least is not None and result < least:
        raise ValueError(f"{name} must be at least {least:g}, got {result:g}")
    if most is not None and result > most:
        raise ValueError(f"{name} must be at most {most:g}, got {result:g}")
    return result


def integer(value: object, name: str, *, least: int = 0, most: int | None = None) -> int:
    if type(value) is int and most is None and least <= value <= 2**63:
        return value
    try:
        result = operator.index(cast(SupportsIndex, value))
    except TypeError:
        raise TypeError(f"{name} must be a whole number, got {value!r}") from None
    if not least <= result <= (2**63 if most is None else most):
        number(result, name, least=least, most=most)
    return result


def choice(value: T, name: str, options: Collection[object]) -> T:
    if not isinstance(value, _NAME) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
    return value


def pair(value: Tree, name: str) -> tuple[Tree, Tree]:
    """Two items, or one to use twice."""
    if not isinstance(value, _SEQUENCE) and getattr(value, "ndim", 0) == 0:
        return value, value
    if len(value) != 2:
        raise ValueError(f"{name} must be one value or two, got {len(value)}")
    return value[0], value[1]


def image_shape(value: Shape, name: str = "shape") -> tuple[int, int]:
    """An (H, W) that the caller asks to have made."""
    if not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError(f"{name} must be (height, width), got {value!r}")
    height, width = value
    height, width = integer(height, name, least=1), integer(width, name, least=1)
    within_limit("XPCV_MAX_PIXELS", height * width, f"the pixel count of {name}")
    return height, width


def as_rows(points: Array) -> Array:
    """OpenCV's (N, 1, D) points as (N, D). Any other shape is left as it is."""
    return points[:, 0, :] if points.ndim == 3 and points.shape[1] == 1 else points


def as_points(given: object, name: str, *, dimensions: Collection[int] | None = (2,)) -> Array:
    """Finite (N, D) float64 points from an array, a list or keypoints. Waits for the device once."""
    points = as_rows(as_array(field_or_self(given, "xy"), name))
    xp = namespace(points)
    if points.shape == (0,) and dimensions:
        points = xp.reshape(points, (0, min(dimensions)))
    if points.ndim != 2 or (dimensions is not None and points.shape[1] not in dimensions):
        wanted = " or ".join(f"(N, {size})" for size in dimensions or "D")
        raise ValueError(f"{name} must have shape {wanted}, got {points.shape}")
    points = xp.astype(points, xp.float64, copy=False)
    if not xp.all(xp.isfinite(points)):
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return points
