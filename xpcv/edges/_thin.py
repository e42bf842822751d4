"""Thinning by non-maximum suppression."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.dtypes import cast, measurement_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_planes
from xpcv.backend.primitives import cache_chunks

# Strengths within this factor of each other are a tie, which the earlier pixel wins on every back end.
TIE = 1 + 2**-13
# A direction within this tangent of an axis counts as on it. Two nearly tied pixels then compare with each
# other alone, so exactly one survives; interpolated neighbours could suppress both.
MIN_TILT = 2**-5


def on_ridge(
    strength: Array, across_x: Array, across_y: Array, tie: float = TIE, min_tilt: float = MIN_TILT
) -> Array:
    """Where (B, H, W) `strength` peaks along the vector across the edge, between interpolated neighbours."""
    xp = namespace(strength, across_x, across_y)
    padded = extend(strength, (1, 1), (1, 1))
    run, rise = xp.abs(across_x), xp.abs(across_y)
    steep, falling = rise > run, (across_x > 0) == (across_y > 0)
    major, minor = xp.maximum(run, rise), xp.minimum(run, rise)
    minor = xp.where(minor > min_tilt * major, minor, 0.0)

    def neighbour(side: int) -> Array:
        straight = xp.where(steep, shifted(padded, 1, side, 0), shifted(padded, 1, 0, side))
        rising = xp.where(steep, shifted(padded, 1, side, -side), shifted(padded, 1, -side, side))
        return (major - minor) * straight + minor * xp.where(falling, shifted(padded, 1, side, side), rising)

    own = major * strength
    return (own > tie * neighbour(-1)) & (tie * own >= neighbour(1))


@public
def thin(strength: ArrayLike, direction: ArrayLike) -> Array:
    """Thin edges by non-maximum suppression.

    Parameters
    ----------
    strength : array, shape (..., H, W)
        Edge strength, such as a gradient's magnitude.
    direction : array, shape (..., H, W)
        The angle across the edge, in radians from +x toward +y.

    Returns
    -------
    thinned : float array, shape (..., H, W)
        `strength` where it peaks along `direction`, and 0 elsewhere.

    Examples
    --------
    >>> import numpy
    >>> thin(numpy.array([[1.0, 3, 3, 1]]), numpy.zeros((1, 4))).tolist()
    [[0.0, 3.0, 0.0, 0.0]]
    """
    (planes, layout), (angles, _) = as_planes(strength, "strength"), as_planes(direction, "direction")
    xp = namespace(planes, angles)
    if angles.shape != planes.shape:
        raise ValueError(
            f"direction must have the shape of strength, {planes.shape[1:]}; got {angles.shape[1:]}"
        )
    count, height, width = planes.shape
    out = xp.empty(planes.shape, dtype=measurement_dtype(planes), device=device(planes))
    for band in cache_chunks(height, count * width // 4, planes):
        rows = slice(max(band.start - 1, 0), min(band.stop + 1, height))
        near, turned = (cast(each[:, rows, :], out.dtype) for each in (planes, angles))
        thinned = xp.where(on_ridge(near, xp.cos(turned), xp.sin(turned)), near, 0.0)
        out[:, band, :] = thinned[:, band.start - rows.start : band.stop - rows.start, :]
    return layout.unbatch(out)
