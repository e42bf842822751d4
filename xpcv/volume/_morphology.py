"""Morphology by a ball, which is a pile of discs."""

import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.regions._morphology import extreme_in_disc
from xpcv.volume._axes import Spacing, Triple, as_spacing, as_volumes, slices

_SLACK = 1 + 1e-9  # a voxel on the ball's surface is inside, however the spacing rounds


def ball_reach(radius: float, step: float) -> int:
    return int(radius / step * _SLACK)


def extreme_in_ball(v: Array, radius: float, spacing: Triple, greatest: bool) -> Array:
    """The greatest or least value within `radius` of each voxel, as far as that is inside."""
    xp, (_, depth, height, width), (dz, dy, dx) = namespace(v), v.shape, spacing
    picks = (xp.logical_and, xp.logical_or) if v.dtype == xp.bool else (xp.minimum, xp.maximum)
    pick, result, disc, last = picks[greatest], v, v, None
    for z in range(min(depth - 1, ball_reach(radius, dz)) + 1):
        room = (radius * _SLACK) ** 2 - (z * dz) ** 2
        rows = range(min(height - 1, int(math.sqrt(max(room, 0)) / dy)) + 1)
        reaches = [min(width - 1, int(math.sqrt(max(room - (y * dy) ** 2, 0)) / dx)) for y in rows]
        if reaches != last:
            growth = tuple(inner - outer for inner, outer in zip(reaches, [*reaches[1:], 0], strict=True))
            disc, last = xp.reshape(extreme_in_disc(slices(v), growth, greatest), v.shape), reaches
        if z == 0:
            result = xp.asarray(disc, copy=True)
            continue
        result[:, z:, ...] = pick(result[:, z:, ...], disc[:, :-z, ...])
        result[:, :-z, ...] = pick(result[:, :-z, ...], disc[:, z:, ...])
    return result


def _apply(given: ArrayLike, radius: float, spacing: Spacing, *dilations: bool) -> Array:
    v, layout = as_volumes(given)
    radius, steps = number(radius, "radius", least=0, most=1e30), as_spacing(spacing)
    for greatest in dilations:
        v = extreme_in_ball(v, radius, steps, greatest)
    return layout.unbatch(namespace(v).astype(v, layout.dtype, copy=False))


@public
def erode(v: ArrayLike, radius: float, *, spacing: Spacing = None) -> Array:
    """The least value in a ball around each voxel, which shrinks a mask.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    radius : float
        Of the ball.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    result : array
        In the dtype of `v`.
    """
    return _apply(v, radius, spacing, False)


@public
def dilate(v: ArrayLike, radius: float, *, spacing: Spacing = None) -> Array:
    """The greatest value in a ball around each voxel, which grows a mask.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    radius : float
        Of the ball.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    result : array
        In the dtype of `v`.
    """
    return _apply(v, radius, spacing, True)


@public
def opening(v: ArrayLike, radius: float, *, spacing: Spacing = None) -> Array:
    """Erode and then dilate, which removes bright things that the ball does not fit in.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    radius : float
        Of the ball.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    result : array
        In the dtype of `v`.
    """
    return _apply(v, radius, spacing, False, True)


@public
def closing(v: ArrayLike, radius: float, *, spacing: Spacing = None) -> Array:
    """Dilate and then erode, which fills dark gaps that the ball does not fit in.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    radius : float
        Of the ball.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    result : array
        In the dtype of `v`.
    """
    return _apply(v, radius, spacing, True, False)
