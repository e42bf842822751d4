"""What known cameras tell about a scene."""

import dataclasses
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, device, like, map_arrays, namespace, to_numpy
from xpcv.backend.checks import FitError, as_points, image_shape, number
from xpcv.backend.dtypes import cast, measurement_dtype, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_mask, as_planes
from xpcv.backend.primitives import cache_chunks, true_positions
from xpcv.camera._pinhole import Camera, as_camera
from xpcv.geometry import Homography
from xpcv.geometry._homogeneous import with_ones
from xpcv.geometry._matrices import cross, identity, invert


@public
def triangulate(cameras: Any, pixels: Any) -> Array:
    """The (N, 3) points that two or more cameras, or 3×4 matrices, see at one (N, 2) array of pixels each.

    They minimise the reprojection error. A point whose rays are parallel is NaN.

    >>> K = [[100, 0, 0], [0, 100, 0], [0, 0, 1]]
    >>> triangulate([Camera(K), Camera(K, t=(-1, 0, 0))], [[(10, 20)], [(-10, 20)]]).round(9).tolist()
    [[0.5, 1.0, 5.0]]
    """
    if not isinstance(pixels, list | tuple):
        pixels = namespace(as_array(pixels, "pixels")).unstack(as_array(pixels, "pixels"))
    pixels, cameras = [as_points(each, "pixels") for each in pixels], [as_camera(each) for each in cameras]
    if len(cameras) < 2 or len(cameras) != len(pixels) or len({each.shape for each in pixels}) > 1:
        raise ValueError(
            "pixels must be one (N, 2) array for each of two or more cameras, "
            f"got {len(cameras)} cameras and shapes {[each.shape for each in pixels]}"
        )
    xp, place = namespace(*pixels), pixels[0]
    centers = xp.stack([like(camera.center, place) for camera in cameras])
    origin = xp.mean(centers, axis=0)
    if not xp.max(xp.abs(centers - origin)) > 1e-14 * xp.max(xp.abs(centers)):
        raise FitError("the cameras share one centre, so their rays do not determine depth")
    seen = [camera.normalize(each) for camera, each in zip(cameras, pixels, strict=True)]
    views = [
        (like(camera.R, place), like(camera.K, place)[:2, :2], center)
        for camera, center in zip(cameras, xp.unstack(centers - origin), strict=True)
    ]

    points = xp.empty((place.shape[0], 3), dtype=xp.float64, device=device(place))
    for part in cache_chunks(place.shape[0], 4, place):
        points[part, :] = _intersect(views, [toward[part, :].mT for toward in seen]).mT + origin
    return points


def _solve(normal: Array, target: Array) -> tuple[Array, Array]:
    """The (3, N) solutions of symmetric (3, 3, N) systems by Cramer's rule, and their determinants."""
    xp, turns = namespace(normal), ((1, 2), (2, 0), (0, 1))
    cofactors = xp.stack(
        [
            xp.stack(
                [normal[a, c, :] * normal[b, d, :] - normal[a, d, :] * normal[b, c, :] for c, d in turns]
            )
            for a, b in turns
        ]
    )
    volume = xp.sum(normal[0, ...] * cofactors[0, ...], axis=0)
    return xp.sum(cofactors * target, axis=1) / volume, volume


def _intersect(views: list[tuple[Array, Array, Array]], seen: list[Array]) -> Array:
    """First the point nearest to all rays, and then Gauss-Newton steps. Points run along the last axis."""
    xp, normal, target = namespace(*seen), 0.0, 0.0
    for (rotation, _, center), toward in zip(views, seen, strict=True):
        ray = rotation.mT @ toward / xp.linalg.vector_norm(toward, axis=0)
        across = identity(3, ray)[..., None] - ray[:, None, :] * ray
        normal, target = normal + across, target + center[:, None] - ray * (center @ ray)
    points, volume = _solve(normal, target)
    points = xp.where(volume > 1e-14, points, xp.nan)
    for _ in range(4):
        normal = target = 0.0
        for (rotation, sensor, center), toward in zip(views, seen, strict=True):
            local = rotation @ (points - center[:, None])
            landed = sensor @ local[:2, :] / local[2, :]
            slopes = (
                (sensor @ rotation[:2, :])[..., None] - landed[:, None, :] * rotation[2, :, None]
            ) / local[2, :]
            for slope, miss in zip(
                xp.unstack(slopes), xp.unstack(sensor @ toward[:2, :] - landed), strict=True
            ):
                normal, target = normal + slope[:, None, :] * slope, target + slope * miss
        step = _solve(normal, target)[0]
        points = points + xp.where(xp.isfinite(step), step, 0.0)
    return points


@dataclasses.dataclass(frozen=True, eq=False)
class RectifiedPair:
    """Two `cameras` that share `K` and `R`, and `homographies` to them from the undistorted `originals`."""

    cameras: tuple[Camera, Camera]
    homographies: tuple[Homography, Homography]
    originals: tuple[Camera, Camera]
    focal: float
    baseline: float

    def apply(self, left: Any, right: Any, **options: Any) -> tuple[Array, Array]:
        """The two photos undistorted and rectified. The options are those of `Camera.undistort`."""
        first, second = (
            camera.undistort(image, transform=homography, **options)
            for camera, homography, image in zip(
                self.originals, self.homographies, (left, right), strict=True
            )
        )
        return first, second


@public
def rectify_pair(left: Any, right: Any, shape: Any) -> RectifiedPair:
    """Turn two cameras about their centres so that each point lies on one row in both (Fusiello et al. 2000).

    The new x axis runs from `left` to `right`, so disparities are positive. `shape` is the images' (H, W).

    >>> K = [[100, 0, 50], [0, 100, 40], [0, 0, 1]]
    >>> pair = rectify_pair(Camera(K), Camera(K, (0, 0.1, 0.05), (-2, 0, 0)), (80, 100))
    >>> first, second = (camera.project([1, 1, 9]) for camera in pair.cameras)
    >>> bool(abs(first[1] - second[1]) < 1e-9), round(pair.baseline, 6)
    (True, 2.0)
    """
    originals, (height, width) = (as_camera(left), as_camera(right)), image_shape(shape)
    left, right = hosted = to_numpy(originals)
    xp, along = namespace(left.K), right.center - left.center
    baseline = float(xp.linalg.vector_norm(along))
    if not baseline > 1e-14 * xp.max(xp.abs(left.center)):
        raise FitError("the cameras share one centre, so they cannot be rectified")
    down = cross(left.R[2, :] + right.R[2, :], along / baseline)
    down = down / xp.linalg.vector_norm(down)
    rotation = xp.stack([along / baseline, down, cross(along / baseline, down)])
    turns = [rotation @ invert(camera.K @ camera.R) for camera in hosted]
    frame = with_ones(
        xp.asarray([(0.5, 0.5), (0, 0), (1, 0), (0, 1), (1, 1)]) * xp.asarray([width - 1, height - 1])
    )
    landed = xp.stack([frame @ turn.mT for turn in turns])
    if not xp.all(landed[..., 2] > 0):
        raise FitError("one camera lies nearly ahead of the other, so no homography can rectify them")
    focal = float(sum(camera.K[0, 0] + camera.K[1, 1] for camera in hosted)) / 4
    cx, cy = frame[0, :2] - focal * xp.mean(landed[:, 0, :2] / landed[:, 0, 2:], axis=0)
    inner = xp.asarray([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
    made = (
        tuple(Camera(inner, rotation, -(rotation @ camera.center)) for camera in hosted),
        tuple(Homography(inner @ turn) for turn in turns),
    )
    cameras, homographies = map_arrays(lambda array: like(array, originals[0].K), made)
    return RectifiedPair(cameras, homographies, originals, focal, baseline)


@public
def depth(disparity: Any, focal: float, baseline: float) -> Array:
    """focal · baseline / disparity, in the baseline's units: infinite at 0, and NaN below that.

    >>> depth([10.0, 0.0], 500, 0.1).tolist()
    [5.0, inf]
    """
    values = as_array(disparity.values if hasattr(disparity, "valid") else disparity, "disparity")
    xp, values = namespace(values), cast(values, measurement_dtype(values))
    product = number(focal, "focal", above=0) * number(baseline, "baseline", above=0)
    return xp.where(values >= 0, product / xp.abs(values), xp.nan)


@public
def point_cloud(depth: Any, camera: Any, *, mask: Any = None) -> Array:
    """The (N, 3) world points of an (H, W) map of depths along the camera's axis, in raster order.

    Pixels whose depth is not finite and positive, or that are false in `mask`, are left out.

    >>> point_cloud([[0, 4]], Camera([[2, 0, 0], [0, 2, 0], [0, 0, 1]])).tolist()
    [[2.0, 0.0, 4.0]]
    """
    depth, camera = as_array(depth, "depth"), as_camera(camera)
    if depth.ndim != 2:
        raise ValueError(f"depth must have shape (H, W), got {depth.shape}")
    xp, depth = namespace(depth), cast(depth, working_dtype(depth))
    known = xp.isfinite(depth) & (depth > 0)
    if mask is not None:
        known = known & as_mask(mask, *as_planes(depth, "depth"))[0, ...]
    pixels, depths, width = true_positions(known), xp.reshape(depth, (-1,)), depth.shape[1]
    points, to_world = (
        xp.empty((pixels.shape[0], 3), dtype=xp.float64, device=device(depth)),
        camera.pose.inverse,
    )
    for part in cache_chunks(pixels.shape[0], 1, depth):
        seen = camera.normalize(xp.stack([pixels[part] % width, pixels[part] // width], axis=1))
        points[part, :] = to_world(seen * xp.take(depths, pixels[part])[:, None])
    return points
