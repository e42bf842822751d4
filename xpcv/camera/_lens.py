"""Brown's lens model (1966), on coordinates at unit depth. The coefficients are (k1, k2, p1, p2, k3)."""

import math

from xpcv._typing import Array, DType
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import cache_chunks
from xpcv.transform._sampling import project_grid

COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3")
_NEWTON_STEPS, _LONGEST_STEP = 30, 0.25


def distort(x: Array, y: Array, coefficients: Array) -> tuple[Array, Array]:
    k1, k2, p1, p2, k3 = namespace(coefficients).unstack(coefficients)
    r2 = x * x + y * y
    gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
    return x * gain + p2 * r2, y * gain + p1 * r2


def distortion_slopes(x: Array, y: Array, coefficients: Array) -> tuple[Array, Array, Array]:
    """The xx, xy and yy entries of the Jacobian of `distort`, which is symmetric."""
    k1, k2, p1, p2, k3 = namespace(coefficients).unstack(coefficients)
    r2 = x * x + y * y
    gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
    rise = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3))
    return (
        gain + x * (rise * x + 4 * p2),
        rise * x * y + 2 * (p1 * x + p2 * y),
        gain + y * (rise * y + 4 * p1),
    )


def is_unfolded(x: Array, y: Array, coefficients: Array) -> Array:
    """Far enough out, a polynomial turns back on itself, as no lens does."""
    xx, xy, yy = distortion_slopes(x, y, coefficients)
    return (xx > 0) & (xx * yy > xy * xy)


def to_pixels(x: Array, y: Array, inner: Array) -> Array:
    """(..., 2) pixels, by a camera's matrix K."""
    return namespace(x).stack(
        [inner[0, 0] * x + inner[0, 1] * y + inner[0, 2], inner[1, 1] * y + inner[1, 2]], axis=-1
    )


@op("lens")
def distorted_grid(
    backward: Array, coefficients: Array, inner: Array, shape: tuple[int, int], dtype: DType
) -> Array:
    """The (H, W, 2) pixels that a lens makes of a grid moved by a 3×3 matrix; NaN beyond a fold."""
    xp = namespace(backward, coefficients, inner)
    xy = xp.empty((*shape, 2), dtype=dtype, device=device(backward))
    for rows in cache_chunks(*shape, backward):
        x, y = (each[0, ...] for each in project_grid(backward[None, ...], shape, rows))
        x = xp.where(is_unfolded(x, y, coefficients), x, xp.nan)
        xy[rows, ...] = xp.astype(to_pixels(*distort(x, y, coefficients), inner), dtype, copy=False)
    return xy


def undistort(u: Array, v: Array, coefficients: Array) -> tuple[Array, Array]:
    """The inverse of `distort`; NaN where there is none."""
    xp = namespace(u)
    given = xp.reshape(xp.stack([u, v]), (2, math.prod(u.shape)))
    found = xp.empty_like(given)
    for part in cache_chunks(given.shape[1], 4, u):
        found[0, part], found[1, part] = _newton(given[0, part], given[1, part], coefficients)
    return xp.reshape(found[0, :], u.shape), xp.reshape(found[1, :], u.shape)


def _newton(u: Array, v: Array, coefficients: Array) -> tuple[Array, Array]:
    """It starts from the centre with steps of limited length, so that it cannot leap over a fold."""
    xp, x, y = namespace(u), 0 * u, 0 * v
    for step in range(_NEWTON_STEPS):
        landed, (xx, xy, yy) = distort(x, y, coefficients), distortion_slopes(x, y, coefficients)
        du, dv, determinant = u - landed[0], v - landed[1], xx * yy - xy * xy
        dx, dy = (yy * du - xy * dv) / determinant, (xx * dv - xy * du) / determinant
        length, reach = xp.sqrt(dx * dx + dy * dy), _LONGEST_STEP * (1 + x * x + y * y)
        share = reach / xp.maximum(length, reach)
        x, y = x + share * dx, y + share * dy
        if step % 3 == 2 and not xp.any(length > 1e-9):
            break
    found = (length < 1e-7 * reach) & is_unfolded(x, y, coefficients)
    return xp.where(found, x, xp.nan), xp.where(found, y, xp.nan)
