"""Calibration from views of a flat target (Zhang 2000) or of a solid one."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

from xpcv import fit
from xpcv._typing import Array, ArrayLike, Shape
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import FitError, as_points, as_rows, choice, image_shape
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, host_step
from xpcv.backend.records import record
from xpcv.camera._adjustment import CameraState, Views, adjust, reprojection_errors
from xpcv.camera._dlt import as_view, projection_matrix
from xpcv.camera._lens import COEFFICIENTS, FISHEYE_COEFFICIENTS, Lens
from xpcv.camera._pinhole import Camera
from xpcv.geometry import Homography
from xpcv.geometry._matrices import cross, determinant, invert, matrix_of, nearest_rotation, trusted

PerView: TypeAlias = ArrayLike | Sequence[ArrayLike]

# A target this much thinner than it is wide is flat.
_FLAT = 0.02
_MIN_TILT = math.radians(4)
# The focal length must be known to this fraction of itself, with corners no better than this many pixels.
_MAX_UNCERTAINTY, _MIN_NOISE = 0.08, 0.05
# A fisheye is tried if corners lie this far off the axis at depth 1, since nearer to it the models agree. It
# is chosen if it leaves less than this fraction of the pinhole's noise.
_WIDE, _CLEARLY_BETTER = 0.5, 0.9
_ADVICE = "add views in which the target is tilted in different directions and fills more of the frame"


@record
class Calibration:
    """A lens, and the poses of the views that it was found from.

    Attributes
    ----------
    K : array, shape (3, 3)
        The focal lengths and principal point.
    distortion : array, shape (5,), (8,) or (4,)
        The coefficients, as in `Camera`.
    cameras : list of Camera
        The lens in the pose of each view.
    rms : float
        The root mean square reprojection error, in pixels.
    errors : array, shape (V,)
        That of each view.
    uncertainty : dict
        The standard deviation of each parameter that was fitted, by name.
    lens : {"pinhole", "fisheye"}
        The model that was fitted.
    """

    K: Array
    distortion: Array
    cameras: list[Camera]
    rms: float
    errors: Array
    uncertainty: dict[str, float]
    lens: Lens = "pinhole"

    @property
    @public
    def camera(self) -> Camera:
        """This lens at the origin."""
        return Camera(self.K, distortion=self.distortion, shape=self.cameras[0].shape, lens=self.lens)


class _TargetView:
    """One view, about the centre of its points, with the linear map from them to its pixels."""

    def __init__(self, points: Array, pixels: Array) -> None:
        xp = namespace(points)
        if points.shape[0] < 4:
            raise FitError(f"it has {points.shape[0]} points, and needs at least 4")
        self.center, self.pixels = xp.mean(points, axis=0), pixels
        self.points = points - self.center
        variances, axes = xp.linalg.eigh(self.points.mT @ self.points)
        self.is_flat = bool(variances[0] <= _FLAT**2 * variances[1]) or points.shape[0] < 6
        self.axes = xp.asarray([axes[:, 2], axes[:, 1], cross(axes[:, 2], axes[:, 1])])
        if not self.is_flat:
            self.matrix = projection_matrix(self.points, pixels)
        elif found := fit.least_squares(Homography, self.points @ self.axes[:2, :].mT, pixels):
            self.matrix = found.model.matrix
        else:
            raise FitError(found.reason)

    def pose(self, inverse: Array) -> tuple[Array, Array]:
        """Roughly a rotation, and the shift."""
        xp, columns = namespace(inverse), inverse @ self.matrix
        if not self.is_flat:
            columns = columns * xp.where(determinant(columns[:, :3]) > 0, xp.ones_like(columns), -1.0)
            return columns[:, :3], columns[:, 3] / determinant(columns[:, :3]) ** (1 / 3)
        right, down, shift = columns.T / math.sqrt((columns[:, :2] ** 2).sum() / 2)
        return xp.asarray([right, down, cross(right, down)]).T @ self.axes, shift


def target_views(all_points: PerView, all_pixels: PerView) -> list[_TargetView]:
    """Errors name the view, counted from 0."""
    points, pixels = _as_views(all_points, "points"), _as_views(all_pixels, "pixels")
    points = points * len(pixels) if len(points) == 1 else points
    if len(points) != len(pixels) or not pixels:
        raise ValueError(f"points and pixels must list the same views, got {len(points)} and {len(pixels)}")
    if empty := [
        index for index, each in enumerate(pixels) if as_points(each, f"view {index}").shape[0] == 0
    ]:
        raise ValueError(
            f"pixels has no corners for view{'s' * (len(empty) > 1)} {', '.join(map(str, empty))}, "
            "counted from 0; leave out the photos in which no board was found"
        )
    targets = []
    for index, view in enumerate(zip(points, pixels, strict=True)):
        try:
            targets.append(_TargetView(*as_view(*view)))
        except ValueError as error:
            raise type(error)(f"view {index} cannot be used: {error}") from None
    return targets


def _first_lens(targets: list[_TargetView], height: int, width: int) -> Array:
    """From a solid view if there is one; else the focal length that keeps the targets' axes square."""
    for each in targets:
        if not each.is_flat:
            return Camera.from_matrix(each.matrix).K
    size, center, slope, offset = float(max(height, width)), ((width - 1) / 2, (height - 1) / 2), 0.0, 0.0
    for each in targets:
        top, middle, (c, d, _) = each.matrix.tolist()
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
    return like([[focal, 0, center[0]], [0, focal, center[1]], [0, 0, 1]], targets[0].points)


def padded(targets: list[_TargetView]) -> Views:
    xp = namespace(targets[0].points)
    slots = xp.arange(max(each.points.shape[0] for each in targets), device=device(targets[0].points))
    rows = [slots % each.points.shape[0] for each in targets]
    return Views(
        xp.stack([gather(each.points, taken) for each, taken in zip(targets, rows, strict=True)]),
        xp.stack([gather(each.pixels, taken) for each, taken in zip(targets, rows, strict=True)]),
        xp.stack([xp.astype(taken == slots, xp.float64)[:, None] for taken in rows]),
    )


def _as_views(value: PerView, name: str) -> list[ArrayLike]:
    """One array for each view. A lone (N, D) array is one view."""
    if (
        isinstance(value, Sequence)
        and not isinstance(value, str)
        and (not value or as_array(getattr(value[0], "xy", value[0]), name).ndim > 1)
    ):
        return list(value)
    array = as_rows(as_array(value, name))
    return list(namespace(array).unstack(array)) if array.ndim > 2 else [array]


def _check_tilts(targets: list[_TargetView], state: CameraState) -> None:
    xp = namespace(state.inner)
    if all(each.is_flat for each in targets):
        normals = (state.rotations @ xp.stack([each.axes[2, :, None] for each in targets]))[..., 0]
        if not float(xp.min(xp.abs(normals @ normals[0, :]))) < math.cos(_MIN_TILT):
            raise FitError(f"parallel views of a flat target do not determine the focal length; {_ADVICE}")


def _free_names(lens: Lens, distortion: Sequence[str] | None, skew: bool) -> list[str]:
    known = FISHEYE_COEFFICIENTS if lens == "fisheye" else COEFFICIENTS
    if distortion is None:
        distortion = known if lens == "fisheye" else known[:2]
    chosen = [
        choice(name, "distortion", known)
        for name in ([distortion] if isinstance(distortion, str) else distortion)
    ]
    return ["fx", "fy", "cx", "cy"] + ["skew"] * bool(skew) + [name for name in known if name in chosen]


def _fit_lens(
    views: Views,
    start: CameraState,
    lens: Lens | Literal["auto"],
    distortion: Sequence[str] | None,
    skew: bool,
) -> tuple[Lens, CameraState, Array]:
    """The model, its state and its covariance. A pinhole comes first, since it is a start for the others."""
    xp = namespace(start.inner)

    def fitted(
        kind: Lens, state: CameraState, chosen: Sequence[str] | None
    ) -> tuple[Lens, CameraState, Array]:
        names = _free_names(kind, chosen, skew)
        size = 4 if kind == "fisheye" else 8 if names[-1] in COEFFICIENTS[5:] else 5
        return kind, *adjust(views, state._replace(inner=xp.concat([state.inner[:5], xp.zeros(size)])), names)

    def variance(found: tuple[Lens, CameraState, Array]) -> float:
        spare = 2 * float(xp.sum(views.weights)) - 6 * views.points.shape[0] - found[2].shape[0]
        squares = float(xp.sum(reprojection_errors(views, found[1]) ** 2))
        return squares / spare if spare > 0 and math.isfinite(squares) else math.inf

    pinhole = fitted("pinhole", start, None if lens == "fisheye" else distortion)
    if lens == "auto":
        inner = pinhole[1].inner
        is_wide = xp.max(xp.sum(((views.pixels - inner[2:4]) / inner[:2]) ** 2, axis=-1)) > _WIDE**2
        lens = "auto" if distortion is None and is_wide else "pinhole"
    if lens == "pinhole":
        return pinhole
    fisheye = min((fitted("fisheye", each, distortion) for each in (pinhole[1], start)), key=variance)
    is_better = variance(fisheye) + _MIN_NOISE**2 < _CLEARLY_BETTER**2 * variance(pinhole)
    return fisheye if lens == "fisheye" or is_better else pinhole


@host_step
def _calibrate(
    all_points: PerView,
    all_pixels: PerView,
    height: int,
    width: int,
    lens: Lens | Literal["auto"],
    distortion: Sequence[str] | None,
    skew: bool,
) -> Calibration:
    """A few thousand corners and small systems, which a device would only wait for."""
    names = _free_names("fisheye" if lens == "fisheye" else "pinhole", distortion, skew)
    targets = target_views(all_points, all_pixels)
    views, inner = padded(targets), _first_lens(targets, height, width)
    xp, total = namespace(inner), sum(each.points.shape[0] for each in targets)
    if (equations := 2 * total - 6 * len(targets)) < len(names):
        raise FitError(f"{total} points in {len(targets)} views are too few for {len(names)} parameters")

    (fx, skew_entry, cx), (_, fy, cy), _ = inner.tolist()
    inverse = invert(inner)
    rough, shifts = (xp.stack(parts) for parts in zip(*(each.pose(inverse) for each in targets), strict=True))
    start = CameraState(
        like([fx, fy, cx, cy, skew_entry * ("skew" in names), *[0.0] * 5], inner),
        nearest_rotation(rough),
        shifts,
    )
    lens, state, covariance = _fit_lens(views, start, lens, distortion, skew)
    names = _free_names(lens, distortion, skew)
    _check_tilts(targets, state)
    squares = xp.sum(reprojection_errors(views, state) ** 2, axis=(1, 2))
    noise = math.sqrt(float(xp.sum(squares)) / max(equations - len(names), 1))
    deviations = xp.sqrt(xp.linalg.diagonal(covariance)).tolist()
    fx, fy, cx, cy, skew_entry = xp.unstack(state.inner[:5])
    if not all(
        max(noise, _MIN_NOISE) * deviation < _MAX_UNCERTAINTY * min(float(fx), float(fy))
        for deviation in deviations[:4]
    ):
        raise FitError(f"the views do not determine the lens; {_ADVICE}")

    inner, coefficients = (
        matrix_of([[fx, skew_entry, cx], [0 * fx, fy, cy], [0 * fx, 0 * fx, 0 * fx + 1]]),
        state.inner[5:],
    )
    cameras = [
        trusted(
            Camera,
            K=inner,
            R=rotation,
            t=shift - rotation @ each.center,
            distortion=coefficients,
            shape=(height, width),
            lens=lens,
        )
        for each, rotation, shift in zip(
            targets, xp.unstack(state.rotations), xp.unstack(state.shifts), strict=True
        )
    ]
    errors = xp.sqrt(squares / xp.sum(views.weights, axis=(1, 2)))
    uncertainty = {name: noise * deviation for name, deviation in zip(names, deviations, strict=True)}
    return Calibration(
        inner, coefficients, cameras, math.sqrt(float(xp.sum(squares)) / total), errors, uncertainty, lens
    )


@public
def calibrate(
    points: PerView,
    pixels: PerView,
    shape: Shape,
    *,
    lens: Lens | Literal["auto"] = "auto",
    distortion: Sequence[str] | None = None,
    skew: bool = False,
) -> Calibration:
    """The lens and poses with the least reprojection error. Raises `FitError` if the views leave it open.

    Parameters
    ----------
    points, pixels : arrays
        One (N, 3) and one (N, 2) array for each view; one array of points may serve all. A flat target needs
        views at different tilts, and a solid one a single view.
    shape : (int, int)
        The images' (H, W).
    lens : {"auto", "pinhole", "fisheye"}
        "auto" is a pinhole, unless a fisheye fits clearly better and `distortion` is not given.
    distortion : sequence of str, optional
        Which of "k1" to "k6", "p1" and "p2" to fit. The others are 0. By default "k1" and "k2", or a
        fisheye's "k1" to "k4".
    skew : bool
        Whether to fit the skew of the pixel grid too.

    Returns
    -------
    calibration : Calibration
        It is solved on the host, and lies on the device of the input.

    Examples
    --------
    >>> from xpcv.camera import chessboard_points
    >>> board, K = chessboard_points((5, 4)), [[500, 0, 320], [0, 500, 240], [0, 0, 1]]
    >>> angles = [(0.4, 0, 0), (0, 0.5, 0), (-0.3, -0.3, 1)]
    >>> views = [Camera(K, angle, (-2, -1, 8)).project(board) for angle in angles]
    >>> calibrate(board, views, (480, 640)).K[0].round(3).tolist()
    [500.0, 0.0, 320.0]
    """
    lens = choice(lens, "lens", ("auto", "pinhole", "fisheye"))
    return _calibrate(points, pixels, *image_shape(shape), lens, distortion, skew)
