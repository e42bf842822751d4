"""A camera from one view of known points."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import is_array, like, namespace, to_numpy
from xpcv.backend.checks import FitError, as_points
from xpcv.backend.entry import public
from xpcv.backend.primitives import cache_chunks
from xpcv.camera._pinhole import Camera
from xpcv.fit._normalization import normalize
from xpcv.fit._problem import on_host_if_few
from xpcv.geometry._homogeneous import with_ones


def as_view(points: ArrayLike, pixels: ArrayLike) -> tuple[Array, Array]:
    """(N, 3) points, which may come as (N, 2) on the plane z = 0, and their (N, 2) pixels, on one device."""
    listed = not is_array(points)
    points, pixels = as_points(points, "points", dimensions=(2, 3)), as_points(pixels, "pixels")
    points = like(points, pixels) if listed else points
    xp = namespace(points, pixels)
    if points.shape[0] != pixels.shape[0]:
        raise ValueError(
            f"points and pixels must have one length, got {points.shape[0]} and {pixels.shape[0]}"
        )
    return points if points.shape[1] == 3 else xp.concat([points, 0 * points[:, :1]], axis=1), pixels


def projection_matrix(points: Array, pixels: Array) -> Array:
    xp = namespace(points)
    if points.shape[0] < 6:
        raise FitError(f"a camera needs at least 6 points, got {points.shape[0]}")
    (space, (world,)), (image, (sensor,)) = normalize(points), normalize(pixels)
    space = with_ones(space)
    # Each part's equations shrink to 12 with the same sum of squares, without the loss of forming AᵀA.
    parts = []
    for rows in cache_chunks(space.shape[0], 16, space):
        own, seen = space[rows, :], image[rows, :]
        across = xp.concat([own, 0 * own, -seen[:, :1] * own], axis=1)
        down = xp.concat([0 * own, own, -seen[:, 1:] * own], axis=1)
        parts.append(xp.linalg.qr(xp.concat([across, down]))[1])
    _, values, vectors = xp.linalg.svd(xp.concat(parts), full_matrices=False)
    largest, *_, second_smallest, smallest = to_numpy(values).tolist()
    if second_smallest < max(1e-7 * largest, 2 * smallest):
        raise FitError("the points determine no camera: they are coplanar, or do not match the pixels")
    return (
        like(sensor.matrix(inverse=True), space)
        @ xp.reshape(vectors[-1, :], (3, 4))
        @ like(world.matrix(), space)
    )


def _solve(points: Array, pixels: Array) -> Camera:
    return Camera.from_matrix(projection_matrix(points, pixels))


@public
def dlt(points: ArrayLike, pixels: ArrayLike) -> Camera:
    """The camera that sees known points at given pixels, by the normalised direct linear transform.

    It needs six points that are not coplanar, and raises `FitError` otherwise. `calibrate` refines the
    result and adds distortion. (Hartley and Zisserman 2004, section 7.1.)

    Parameters
    ----------
    points : array, shape (N, 3)
        Points of the world.
    pixels : array, shape (N, 2)
        Where they appear.

    Returns
    -------
    camera : Camera
        Without distortion.

    Examples
    --------
    >>> cube = [(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)]
    >>> camera = Camera([[500, 0, 320], [0, 500, 240], [0, 0, 1]], t=(1, 2, 5))
    >>> dlt(cube, camera.project(cube)).center.round(6).tolist()
    [-1.0, -2.0, -5.0]
    """
    points, pixels = as_view(points, pixels)
    return on_host_if_few(_solve, points)(points, pixels)
