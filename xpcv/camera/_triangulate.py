"""Points from their pixels in known cameras."""

from collections.abc import Sequence

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, host_namespace, is_host, like, namespace, to_numpy
from xpcv.backend.checks import FitError, as_points
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import cache_chunks
from xpcv.camera._pinhole import Camera, as_camera
from xpcv.geometry._matrices import identity

_GAUSS_NEWTON_STEPS = 4  # from so near, each doubles the correct digits
_MIN_DETERMINANT = 1e-14  # below which rays are parallel


def _solve(normal: Array, target: Array) -> tuple[Array, Array]:
    """The (3, N) solutions of symmetric (3, 3, N) systems by Cramer's rule, and their determinants."""
    xp = namespace(normal)
    m = xp.concat([normal[1:, ...], normal[:2, ...]])
    m = xp.concat([m[:, 1:, :], m[:, :2, :]], axis=1)
    cofactors = m[:3, :3, :] * m[1:, 1:, :] - m[:3, 1:, :] * m[1:, :3, :]
    determinant = xp.sum(normal[0, ...] * cofactors[0, ...], axis=0)
    return xp.sum(cofactors * target, axis=1) / determinant, determinant


def _intersect(
    seen: Array, rotations: Array, sensors: Array, centers: Array, steps: int, min_determinant: float
) -> Array:
    xp, views = namespace(seen), seen.shape[0]
    rays = rotations.mT @ seen / xp.sqrt(xp.sum(seen * seen, axis=1, keepdims=True))
    normal = views * identity(3, rays)[..., None] - xp.sum(rays[:, :, None, :] * rays[:, None, :, :], axis=0)
    points, determinant = _solve(normal, xp.sum(centers - rays * (centers.mT @ rays), axis=0))
    points = xp.where(determinant > min_determinant, points, xp.nan)
    observed, to_pixels = sensors @ seen[:, :2, :], (sensors @ rotations[:, :2, :])[..., None]
    for _ in range(steps):
        local = rotations @ (points - centers)
        projected = sensors @ local[:, :2, :] / local[:, 2:, :]
        jacobian = (to_pixels - projected[:, :, None, :] * rotations[:, 2:, :, None]) / local[:, 2:, None, :]
        jacobian = xp.reshape(jacobian, (2 * views, 3, -1))
        residuals = xp.reshape(observed - projected, (2 * views, 1, -1))
        normal = xp.sum(jacobian[:, :, None, :] * jacobian[:, None, :, :], axis=0)
        step = _solve(normal, xp.sum(jacobian * residuals, axis=0))[0]
        points = points + xp.where(xp.isfinite(step), step, 0.0)
    return xp.where(xp.all(rotations[:, 2:, :] @ (points - centers) > 0, axis=0), points, xp.nan)


@op("triangulate")
def intersect_rays(
    seen: Array, rotations: Array, sensors: Array, centers: Array, steps: int, min_determinant: float
) -> Array:
    """(N, 3) points from (V, N, 3) ones at depth 1: the nearest to all rays, and then Gauss-Newton steps.

    `sensors` are the cameras' K[:2, :2], and `centers` are (V, 3, 1). Points behind any camera are NaN.
    """
    xp, (views, count, _) = namespace(seen), seen.shape
    points = xp.empty((count, 3), dtype=xp.float64, device=device(seen))
    for part in cache_chunks(count, 8 * views, seen):
        points[part, :] = _intersect(
            seen[:, part, :].mT, rotations, sensors, centers, steps, min_determinant
        ).mT
    return points


@public
def triangulate(cameras: Sequence[Camera | ArrayLike], pixels: ArrayLike | Sequence[ArrayLike]) -> Array:
    """Find the points with the least reprojection error in several views.

    Parameters
    ----------
    cameras : sequence of Camera, or of arrays of shape (3, 4)
        Two or more cameras, or their projection matrices.
    pixels : array, shape (V, N, 2), or a list of V arrays
        Where each camera sees each point.

    Returns
    -------
    points : array, shape (N, 3)
        NaN where the rays are parallel, or meet behind a camera.

    Examples
    --------
    >>> K = [[100, 0, 0], [0, 100, 0], [0, 0, 1]]
    >>> triangulate([Camera(K), Camera(K, t=(-1, 0, 0))], [[(10, 20)], [(-10, 20)]]).round(9).tolist()
    [[0.5, 1.0, 5.0]]
    """
    if not isinstance(pixels, list | tuple):
        pixels = namespace(as_array(pixels, "pixels")).unstack(as_array(pixels, "pixels"))
    views, rig = [as_points(each, "pixels") for each in pixels], [as_camera(each) for each in cameras]
    if len(rig) < 2 or len(rig) != len(views) or len({each.shape for each in views}) > 1:
        raise ValueError(
            "pixels must be one (N, 2) array for each of two or more cameras, "
            f"got {len(rig)} cameras and shapes {[each.shape for each in views]}"
        )
    xp, reference, on_host = (
        namespace(*views),
        views[0],
        rig if all(is_host(each.K) for each in rig) else to_numpy(rig),
    )
    centers = -host_namespace.linalg.solve(
        [each.R for each in on_host], [each.t[:, None] for each in on_host]
    )[..., 0]
    origin = centers.mean(axis=0)
    if not abs(centers - origin).max() > 1e-14 * abs(centers).max():
        raise FitError("the cameras share one centre, so their rays do not determine depth")
    parts = [each.R for each in on_host], [each.K[:2, :2] for each in on_host], (centers - origin)[..., None]
    rotations, sensors, offsets, origin = (like(part, reference) for part in (*parts, origin))
    seen = xp.stack([camera.normalize(each) for camera, each in zip(rig, views, strict=True)])
    return intersect_rays(seen, rotations, sensors, offsets, _GAUSS_NEWTON_STEPS, _MIN_DETERMINANT) + origin
