"""From disparity to depth, and from depth to points."""

import math
from collections.abc import Callable

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, host_namespace, like, namespace, to_numpy
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, measurement_dtype, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_mask, as_planes
from xpcv.backend.primitives import by_rows, cache_chunks, true_positions
from xpcv.camera._disparity import Disparity
from xpcv.camera._pinhole import Camera, as_camera, check_size
from xpcv.geometry._homogeneous import with_ones


@public
def depth(disparity: Disparity | ArrayLike, focal: float, baseline: float) -> Array:
    """Find depth as focal · baseline / disparity.

    Parameters
    ----------
    disparity : array or Disparity
        In pixels.
    focal : float
        The rectified cameras' focal length, in pixels.
    baseline : float
        The distance between them.

    Returns
    -------
    depth : array
        In the baseline's units: infinite for a disparity of 0, and NaN below that.

    Examples
    --------
    >>> depth([10.0, 0.0], 500, 0.1).tolist()
    [5.0, inf]
    """
    values = as_array(disparity.values if isinstance(disparity, Disparity) else disparity, "disparity")
    xp, values = namespace(values), cast(values, measurement_dtype(values))
    product = number(focal, "focal", above=0) * number(baseline, "baseline", above=0)
    column = xp.reshape(values, (1, math.prod(values.shape), 1))
    (depths,) = by_rows(lambda part: (xp.where(part >= 0, product / xp.abs(part), xp.nan),), column)
    return xp.reshape(depths, values.shape)


def _lift(depth: Array, rays: Callable[[Array], Array], to_world: Array) -> Array:
    """`rays` takes (N, 2) pixels to (N, 3). `to_world` is (4, 3), and multiplies rows."""
    xp, width = namespace(depth), depth.shape[1]
    pixels, depths = true_positions(xp.isfinite(depth) & (depth > 0)), xp.reshape(depth, (-1,))
    points = xp.empty((pixels.shape[0], 3), dtype=xp.float64, device=device(depth))
    for part in cache_chunks(pixels.shape[0], 1, depth):
        xy = xp.astype(xp.stack([pixels[part] % width, pixels[part] // width], axis=1), xp.float64)
        points[part, :] = (rays(xy) * xp.take(depths, pixels[part])[:, None]) @ to_world[:3, :] + to_world[
            3, :
        ]
    return points


@op("depth")
def lift_depths(depth: Array, matrix: Array) -> Array:
    """For the finite, positive depths z of an (H, W) map: a 3×4 matrix times (x z, y z, z, 1), as (N, 3)."""
    return _lift(depth, with_ones, matrix.mT)


@public
def point_cloud(depth: ArrayLike, camera: Camera | ArrayLike, *, mask: ArrayLike | None = None) -> Array:
    """Turn a map of depths into points.

    Parameters
    ----------
    depth : array, shape (H, W)
        Distances along the camera's axis. Those that are not finite and positive are left out.
    camera : Camera, or array of shape (3, 4)
        The camera, or its projection matrix.
    mask : bool array, shape (H, W), optional
        The pixels to use.

    Returns
    -------
    points : array, shape (N, 3)
        In the world's coordinates, in raster order.

    Examples
    --------
    >>> point_cloud([[0, 4]], Camera([[2, 0, 0], [0, 2, 0], [0, 0, 1]])).tolist()
    [[2.0, 0.0, 4.0]]
    """
    depth, camera = as_array(depth, "depth"), as_camera(camera)
    if depth.ndim != 2:
        raise ValueError(f"depth must have shape (H, W), got {depth.shape}")
    check_size(camera, depth.shape, "depth")
    xp, depth = namespace(depth), cast(depth, working_dtype(depth))
    if mask is not None:
        depth = xp.where(as_mask(mask, *as_planes(depth, "depth"))[0, ...], depth, 0.0)
    lens = to_numpy(camera)
    turn = host_namespace.linalg.inv(lens.R)
    center, is_ideal = -turn @ lens.t, lens.lens == "pinhole" and not lens.distortion.any()
    if is_ideal:
        matrix = host_namespace.column_stack([turn @ host_namespace.linalg.inv(lens.K), center])
        return lift_depths(depth, like(matrix, depth))
    to_world = like(host_namespace.vstack([turn.T, center]), depth)
    return _lift(depth, camera.normalize, to_world)
