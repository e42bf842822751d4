"""Homogeneous coordinates."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, host_namespace, namespace
from xpcv.backend.entry import public


def as_coordinates(points: ArrayLike, sizes: tuple[int, ...], name: str = "points") -> Array:
    """(..., D) float64 coordinates, or those of keypoints. NaN passes, so nothing waits for the device."""
    points = as_array(getattr(points, "xy", points), name)
    xp, shape = namespace(points), points.shape
    if shape == (0,):
        points = xp.reshape(points, (0, sizes[0]))
    elif not shape or shape[-1] not in sizes:
        wanted = " or ".join(f"(..., {size})" for size in sizes)
        raise ValueError(f"{name} must have shape {wanted}, got {shape}")
    return points if points.dtype == xp.float64 else xp.astype(points, xp.float64)


def with_ones(points: Array) -> Array:
    xp = namespace(points)
    if type(points) is not host_namespace.ndarray:
        return xp.concat([points, xp.ones_like(points[..., :1])], axis=-1)
    out = host_namespace.empty((*points.shape[:-1], points.shape[-1] + 1), points.dtype)
    for axis in range(points.shape[-1]):  # NumPy is slow at joining short rows
        out[..., axis] = points[..., axis]
    out[..., -1] = 1
    return out


@public
def to_homogeneous(points: ArrayLike) -> Array:
    """Append a coordinate of 1.

    Parameters
    ----------
    points : array, shape (..., D)
        Points in 2-D or 3-D.

    Returns
    -------
    points : array, shape (..., D + 1)
        The same, ending in 1.

    Examples
    --------
    >>> to_homogeneous([[3, 4]]).tolist()
    [[3.0, 4.0, 1.0]]
    """
    return with_ones(as_coordinates(points, (2, 3)))


@public
def from_homogeneous(points: ArrayLike) -> Array:
    """Divide by the last coordinate, and drop it.

    Parameters
    ----------
    points : array, shape (..., D + 1)
        Homogeneous points in 2-D or 3-D.

    Returns
    -------
    points : array, shape (..., D)
        Those at infinity are not finite.

    Examples
    --------
    >>> from_homogeneous([[6, 8, 2]]).tolist()
    [[3.0, 4.0]]
    """
    points = as_coordinates(points, (3, 4))
    return points[..., :-1] / points[..., -1:]
