"""Calibration from views of a flat target (Zhang 2000) or of a solid one."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from xpcv import fit
from xpcv._typing import Array
from xpcv.backend.arrays import as_array, device, is_array, like, namespace, to_numpy
from xpcv.backend.checks import FitError, as_points, choice, image_shape
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather
from xpcv.camera._adjustment import State, Views, adjust, reprojection_errors
from xpcv.camera._dlt import as_view, projection_matrix
from xpcv.camera._lens import COEFFICIENTS
from xpcv.camera._pinhole import Camera
from xpcv.geometry import Homography
from xpcv.geometry._matrices import cross, determinant, invert, matrix_of, nearest_rotation, trusted

# A target this much thinner than it is wide is flat.
_FLAT = 0.02
_LEAST_TILT = math.radians(4)
# The focal length must be known to this share of itself, with corners no better than this many pixels.
_MOST_DOUBT, _LEAST_NOISE = 0.08, 0.05
_ADVICE = "add views in which the target is tilted in different directions and fills more of the frame"


@dataclasses.dataclass(frozen=True, eq=False)
class Calibration:
    """The lens, and one of `cameras` for each view. `rms` and the views' `errors` are distances in pixels.

    `uncertainty` has the standard deviation of each parameter that was fitted, by name.
    """

    K: Array
    distortion: Array
    cameras: list[Camera]
    rms: float
    errors: Array
    uncertainty: dict[str, float]

    @property
    def camera(self) -> Camera:
        """This lens at the origin."""
        return Camera(self.K, distortion=self.distortion)


class _Sighting:
    """One view, about the centre of its points, with the linear map from them to its pixels."""

    def __init__(self, points: Array, pixels: Array) -> None:
        xp = namespace(points)
        if points.shape[0] < 4:
            raise FitError(f"it has {points.shape[0]} points, and needs at least 4")
        self.center, self.pixels = xp.mean(points, axis=0), pixels
        self.points = points - self.center
        variances, axes = xp.linalg.eigh(self.points.mT @ self.points)
        self.is_flat = bool(variances[0] <= _FLAT**2 * variances[1]) or points.shape[0] < 6
        self.axes = xp.stack([axes[:, 2], axes[:, 1], cross(axes[:, 2], axes[:, 1])])
        if not self.is_flat:
            self.matrix = projection_matrix(self.points, pixels)
        elif found := fit.least_squares(Homography, self.points @ self.axes[:2, :].mT, pixels):
            self.matrix = found.model.matrix
        else:
            raise FitError(found.reason)

    def pose(self, inner: Array) -> tuple[Array, Array]:
        xp, columns = namespace(inner), invert(inner) @ self.matrix
        if not self.is_flat:
            columns = columns * xp.where(determinant(columns[:, :3]) > 0, xp.ones_like(columns), -1.0)
            return nearest_rotation(columns[:, :3]), columns[:, 3] / determinant(columns[:, :3]) ** (1 / 3)
        right, down, shift = xp.unstack(columns / xp.sqrt(xp.sum(columns[:, :2] ** 2) / 2), axis=1)
        return nearest_rotation(xp.stack([right, down, cross(right, down)], axis=1)) @ self.axes, shift


def _sightings(points: list[Any], pixels: list[Any]) -> list[_Sighting]:
    """Errors name the view, counted from 0."""
    if empty := [
        index for index, each in enumerate(pixels) if as_points(each, f"view {index}").shape[0] == 0
    ]:
        raise ValueError(
            f"pixels has no corners for view{'s' * (len(empty) > 1)} {', '.join(map(str, empty))}, "
            "counted from 0; leave out the photos in which no board was found"
        )
    sightings = []
    for index, view in enumerate(zip(points, pixels, strict=True)):
        try:
            sightings.append(_Sighting(*as_view(*view)))
        except ValueError as error:
            raise type(error)(f"view {index} cannot be used: {error}") from None
    return sightings


def _first_lens(sightings: list[_Sighting], height: int, width: int) -> Array:
    """From a solid view if there is one; else the focal length that keeps the targets' axes square."""
    for each in sightings:
        if not each.is_flat:
            return Camera.from_matrix(each.matrix).K
    size, center, slope, offset = float(max(height, width)), ((width - 1) / 2, (height - 1) / 2), 0.0, 0.0
    for each in sightings:
        top, middle, (c, d, _) = to_numpy(each.matrix).tolist()
        a, b = (
            complex(top[i] - center[0] * z, middle[i] - center[1] * z) / size for i, z in enumerate((c, d))
        )
        scale = (abs(a) ** 2 + abs(b) ** 2) ** -2
        for flat, deep in (
            (2 * (a * b.conjugate()).real, 2 * c * d),
            (abs(a) ** 2 - abs(b) ** 2, c * c - d * d),
        ):
            slope, offset = slope + scale * deep * deep, offset - scale * deep * flat
    focal = size * (math.sqrt(offset / slope) if 0.01 * slope < offset < 1e4 * slope else 1.0)
    return like([[focal, 0, center[0]], [0, focal, center[1]], [0, 0, 1]], sightings[0].points)


def _padded(sightings: list[_Sighting]) -> Views:
    xp = namespace(sightings[0].points)
    slots = xp.arange(max(each.points.shape[0] for each in sightings), device=device(sightings[0].points))
    rows = [slots % each.points.shape[0] for each in sightings]
    return Views(
        xp.stack([gather(each.points, taken) for each, taken in zip(sightings, rows, strict=True)]),
        xp.stack([gather(each.pixels, taken) for each, taken in zip(sightings, rows, strict=True)]),
        xp.stack([xp.astype(taken == slots, xp.float64)[:, None] for taken in rows]),
    )


def _as_views(value: Any, name: str) -> list[Any]:
    """One array for each view. A lone (N, D) array is one view."""
    if (
        isinstance(value, Sequence)
        and not isinstance(value, str)
        and (not value or as_array(getattr(value[0], "xy", value[0]), name).ndim > 1)
    ):
        return list(value)
    array = as_array(value, name)
    return list(namespace(array).unstack(array)) if array.ndim > 2 else [array if is_array(value) else value]


def _check_tilts(sightings: list[_Sighting], state: State) -> None:
    xp = namespace(state.inner)
    if all(each.is_flat for each in sightings):
        normals = (state.rotations @ xp.stack([each.axes[2, :, None] for each in sightings]))[..., 0]
        if not float(xp.min(xp.abs(normals @ normals[0, :]))) < math.cos(_LEAST_TILT):
            raise FitError(f"parallel views of a flat target do not determine the focal length; {_ADVICE}")


@public
def calibrate(
    points: Any, pixels: Any, shape: Any, *, distortion: Sequence[str] = ("k1", "k2"), skew: bool = False
) -> Calibration:
    """The lens and poses with the least reprojection error. Raises `FitError` if the views leave it open.

    Parameters
    ----------
    points, pixels
        One (N, 3) and one (N, 2) array for each view; one array of points may serve all. A flat target
        needs views at different tilts, and a solid one a single view.
    shape
        The images' (H, W).
    distortion
        Which of "k1", "k2", "p1", "p2" and "k3" to fit. The others are 0.

    >>> from xpcv.camera import chessboard_points
    >>> board, K = chessboard_points((5, 4)), [[500, 0, 320], [0, 500, 240], [0, 0, 1]]
    >>> turns = [(0.4, 0, 0), (0, 0.5, 0), (-0.3, -0.3, 1)]
    >>> views = [Camera(K, turn, (-2, -1, 8)).project(board) for turn in turns]
    >>> calibrate(board, views, (480, 640)).K[0].round(3).tolist()
    [500.0, 0.0, 320.0]
    """
    points, pixels, (height, width) = (
        _as_views(points, "points"),
        _as_views(pixels, "pixels"),
        image_shape(shape),
    )
    points = points * len(pixels) if len(points) == 1 else points
    if len(points) != len(pixels) or not pixels:
        raise ValueError(f"points and pixels must list the same views, got {len(points)} and {len(pixels)}")
    chosen = {
        choice(name, "distortion", COEFFICIENTS)
        for name in ([distortion] if isinstance(distortion, str) else distortion)
    }
    names = [
        "fx",
        "fy",
        "cx",
        "cy",
        *["skew"] * bool(skew),
        *(name for name in COEFFICIENTS if name in chosen),
    ]
    sightings = _sightings(points, pixels)
    views, inner = _padded(sightings), _first_lens(sightings, height, width)
    xp, total = namespace(inner), sum(each.points.shape[0] for each in sightings)
    if (spare := 2 * total - 6 * len(sightings) - len(names)) < 0:
        raise FitError(f"{total} points in {len(sightings)} views are too few for {len(names)} parameters")

    (fx, slant, cx), (_, fy, cy), _ = to_numpy(inner).tolist()
    poses = (xp.stack(parts) for parts in zip(*(each.pose(inner) for each in sightings), strict=True))
    start = State(like([fx, fy, cx, cy, slant * bool(skew), *[0.0] * 5], inner), *poses)
    state, covariance = adjust(views, start, names)
    _check_tilts(sightings, state)
    squares = xp.sum(reprojection_errors(views, state) ** 2, axis=(1, 2))
    noise = math.sqrt(float(xp.sum(squares)) / max(spare, 1))
    doubts = to_numpy(xp.sqrt(xp.linalg.diagonal(covariance))).tolist()
    fx, fy, cx, cy, slant = xp.unstack(state.inner[:5])
    if not all(
        max(noise, _LEAST_NOISE) * doubt < _MOST_DOUBT * min(float(fx), float(fy)) for doubt in doubts[:4]
    ):
        raise FitError(f"the views do not determine the lens; {_ADVICE}")

    inner, coefficients = (
        matrix_of([[fx, slant, cx], [0 * fx, fy, cy], [0 * fx, 0 * fx, 0 * fx + 1]]),
        state.inner[5:],
    )
    cameras = [
        trusted(Camera, K=inner, R=rotation, t=shift - rotation @ each.center, distortion=coefficients)
        for each, rotation, shift in zip(
            sightings, xp.unstack(state.rotations), xp.unstack(state.shifts), strict=True
        )
    ]
    errors = xp.sqrt(squares / xp.sum(views.weights, axis=(1, 2)))
    uncertainty = {name: noise * doubt for name, doubt in zip(names, doubts, strict=True)}
    return Calibration(
        inner, coefficients, cameras, math.sqrt(float(xp.sum(squares)) / total), errors, uncertainty
    )
