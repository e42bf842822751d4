"""The pose of a known camera, from the pixels of known points."""

from xpcv._typing import Array, ArrayLike, Rng
from xpcv.backend.arrays import host_namespace as xp
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import as_points, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import host_step
from xpcv.camera._pinhole import Camera, as_camera, posed
from xpcv.camera._pose_estimator import (
    OPTIMIZATION,
    PoseEstimator,
    gauss_newton,
    join,
    linearized,
    packed,
    split,
    turns,
)
from xpcv.fit._estimator import SearchOptions, Support, finite
from xpcv.fit._normalization import Normalization, normalize
from xpcv.fit._problem import Problem
from xpcv.fit._ransac import fit_problem
from xpcv.fit._ransac_loop import sampling_key
from xpcv.fit._result import Fit
from xpcv.geometry._matrices import cross

# A row holds the pixel, the point, the pixel's ray to depth 1, and the derivatives of the pixel by that.
_POINT, _SEEN, _SCALE = slice(2, 5), slice(5, 8), slice(8, 12)


def _product(p: Array, q: Array) -> Array:
    """Of two (3, M) quadratics, whose constant terms come first."""
    product = xp.zeros((5, p.shape[1]))
    for power in range(3):
        product[power : power + 3] += p[power] * q
    return product


def _frames(triangles: Array) -> Array:
    """Orthonormal rows that move with (..., 3, 3) triangles."""
    along = triangles[..., 1, :] - triangles[..., 0, :]
    normal = cross(along, triangles[..., 2, :] - triangles[..., 0, :])
    axes = xp.stack([along, cross(normal, along), normal], axis=-2)
    return axes / xp.linalg.vector_norm(axes, axis=-1, keepdims=True)


def three_point(points: Array, rays: Array) -> tuple[Array, Array]:
    """The four poses, or NaN, that put each of (M, 3, 3) triangles on its unit rays (Grunert 1841)."""
    a, b, c = xp.sum((points[:, [1, 0, 0]] - points[:, [2, 2, 1]]) ** 2, axis=2).T
    p, q, r = 2 * xp.sum(rays[:, [1, 0, 0]] * rays[:, [2, 2, 1]], axis=2).T
    # With depths s (1, u, v), the law of cosines makes u the ratio of two polynomials in v.
    side = xp.stack([1 + 0 * q, -q, 1 + 0 * q])
    above, below = side * (a - c) / b + xp.asarray([[1], [0], [-1]]), xp.stack([r, -p, 0 * p])
    rest = xp.asarray([[1], [0], [0]]) - side * c / b
    quartic = _product(above, above - r * below) + _product(_product(below, below), rest)
    companion = xp.tile(xp.eye(4, k=-1), (len(a), 1, 1))
    companion[..., 3] = finite(-quartic[:4] / quartic[4]).T
    roots = xp.linalg.eigvals(companion).T
    # Noise splits a double root into a complex pair, whose real part still nearly fits.
    v = xp.where((roots.imag >= 0) & (roots.imag < 0.01), roots.real, xp.nan)
    u = (above[0] + v * (above[1] + v * above[2])) / (r - p * v)
    depths = xp.stack([1 + 0 * u, u, v], axis=-1) * xp.sqrt(b / (1 + v * (v - q)))[..., None]
    seen = xp.where(depths > 0, depths, xp.nan)[..., None] * rays
    rotations = _frames(seen).mT @ _frames(points)
    return rotations, seen[..., 0, :] - (rotations @ points[:, 0, :, None])[..., 0]


def _view(points: Array, models: Array) -> tuple[Array, Array, Array]:
    """The (M, N) coordinates at depth 1, and the inverse depths, which are NaN behind the camera."""
    x, y, z = (models[:, 3 * i : 3 * i + 3] @ points[:, _POINT].mT + models[:, 9 + i, None] for i in range(3))
    nearness = namespace(points).where(z > 0, 1 / z, xp.nan)
    return x * nearness, y * nearness, nearness


@op("locate")
def pose_errors(points: Array, models: Array) -> Array:
    """(M, N) squared reprojection errors."""
    (x, y, _), (a, b, c, d) = _view(points, models), namespace(points).unstack(points[:, _SCALE], axis=1)
    x, y = x - points[:, 5], y - points[:, 6]
    return (a * x + b * y) ** 2 + (c * x + d * y) ** 2


@op("locate")
def pose_rows(points: Array, models: Array) -> Array:
    """(M, 7, 2 N): the derivatives of the errors in x and y by a turn and a shift, and the errors."""
    xp, (x, y, near) = namespace(points), _view(points, models)
    a, b, c, d = xp.unstack(points[:, _SCALE], axis=1)
    across = xp.stack([-x * y, 1 + x * x, -y, near, 0 * x, -x * near, x - points[:, 5]], axis=1)
    down = xp.stack([-1 - y * y, x * y, x, 0 * x, near, -y * near, y - points[:, 6]], axis=1)
    return xp.concat([a * across + b * down, c * across + d * down], axis=2)


class AbsolutePoseEstimator(PoseEstimator):
    """P3P, and Gauss-Newton steps on the reprojection error."""

    name, codimension = "camera pose", 2
    sample_size = min_points = 3

    def __init__(self, camera: Camera) -> None:
        self.camera = camera

    def solve_minimal(self, samples: Array) -> Array:
        rays = samples[..., _SEEN] / xp.linalg.vector_norm(samples[..., _SEEN], axis=-1, keepdims=True)
        return packed(join(*three_point(samples[..., _POINT], rays)), len(samples))

    def squared_residuals(self, models: Array, points: Array) -> Array:
        return pose_errors(points, models)

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        step = gauss_newton(pose_rows(points, models), xp.concat([weights, weights], axis=1))
        rotations, shifts = split(models)
        turn = turns(step[:, :3])
        return join(turn @ rotations, (turn @ shifts[..., None])[..., 0] + step[:, 3:])

    def build(self, model: Array, normalizations: list[Normalization]) -> Camera:
        (center, unit), rotation = normalizations[0], model[:9].reshape(3, 3)
        return posed(self.camera, rotation, unit * model[9:] - rotation @ center)

    def is_degenerate(
        self, points: Array, support: Support, threshold: float, options: SearchOptions
    ) -> bool:
        return self.is_too_thin(points[:, :2], support.inliers, support.squares / support.size)


@host_step
def _locate(given: ArrayLike, seen_at: ArrayLike, camera: Camera, threshold: float, key: int) -> Fit:
    points, pixels = as_points(given, "points", dimensions=(3,)), as_points(seen_at, "pixels")
    if len(points) != len(pixels):
        raise ValueError(f"points and pixels must have one length, got {len(points)} and {len(pixels)}")
    (points, (world,)), (scaled, (image,)) = normalize(points), normalize(pixels)
    seen, jacobian = linearized(camera, pixels)
    rows = xp.concat([scaled, points, seen, jacobian.reshape(-1, 4) / image.unit], axis=1)
    return fit_problem(
        Problem(AbsolutePoseEstimator(camera), xp.asfortranarray(rows), [world, image]),
        threshold,
        key,
        OPTIMIZATION,
    )


@public
def locate(
    points: ArrayLike, pixels: ArrayLike, camera: Camera | ArrayLike, *, threshold: float = 2.0, rng: Rng = 0
) -> Fit:
    """Find where a camera stood, from the pixels at which it saw known points, by RANSAC with P3P.

    Parameters
    ----------
    points : array, shape (N, 3)
        Four or more points of the world. They may lie on a plane.
    pixels : array, shape (N, 2)
        Where each appears. Many may be false.
    camera : Camera
        The lens. Its pose is not used.
    threshold : float
        An inlier's greatest reprojection error, in pixels.

    Returns
    -------
    fit : Fit
        Its model is that `Camera`, posed. It is solved on the host.

    Examples
    --------
    >>> lens = Camera([[500, 0, 320], [0, 500, 240], [0, 0, 1]])
    >>> square = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0)]
    >>> pixels = Camera(lens.K, (0.3, 0.1, 0), (1, -1, 5)).project(square)
    >>> locate(square, pixels, lens).model.t.round(6).tolist()
    [1.0, -1.0, 5.0]
    """
    threshold = number(threshold, "threshold", above=0)
    return _locate(points, pixels, as_camera(camera), threshold, sampling_key(rng))
