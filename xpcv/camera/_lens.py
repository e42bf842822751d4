"""Lens models, on coordinates at unit depth. The number of coefficients tells which.

Five are Brown's (1966), (k1, k2, p1, p2, k3), and eight add a denominator (k4, k5, k6). Four are a fisheye's
(Kannala and Brandt 2006): a polynomial in the angle from the axis.
"""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

from xpcv._typing import Array, DType
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.models import FOLD_ANGLES
from xpcv.backend.primitives import cache_chunks
from xpcv.transform._sampling import project_grid

Lens: TypeAlias = Literal["pinhole", "fisheye"]
COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
FISHEYE_COEFFICIENTS = ("k1", "k2", "k3", "k4")
# Newton's method starts from the centre with steps of limited length, so that it cannot leap over a fold.
# It ends with a step this short.
_NEWTON_STEPS, _MAX_STEP, _TOLERANCE = 30, 0.25, 1e-9


def _radial(r2: Array, coefficients: Array) -> tuple[Array, Array]:
    """The factor on the radius, and twice its derivative by the squared radius."""
    xp, k = namespace(coefficients), namespace(coefficients).unstack(coefficients)
    if len(k) == 4:
        radius = xp.sqrt(r2 + 1e-30)
        angle = xp.atan(radius)
        a2 = angle * angle
        factor = angle / radius * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3]))))
        slope = 1 + a2 * (3 * k[0] + a2 * (5 * k[1] + a2 * (7 * k[2] + a2 * 9 * k[3])))
        return factor, (slope / (1 + r2) - factor) / (r2 + 1e-30)
    factor, rise = 1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4])), 2 * (k[0] + r2 * (2 * k[1] + 3 * r2 * k[4]))
    if len(k) == 5:
        return factor, rise
    below = 1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7]))
    return factor / below, (rise - factor / below * 2 * (k[5] + r2 * (2 * k[6] + 3 * r2 * k[7]))) / below


def _tangential(coefficients: Array) -> tuple[Array | float, Array | float]:
    return (0.0, 0.0) if coefficients.shape[0] == 4 else (coefficients[2, ...], coefficients[3, ...])


def distort(x: Array, y: Array, coefficients: Array) -> tuple[Array, Array]:
    (p1, p2), r2 = _tangential(coefficients), x * x + y * y
    factor = _radial(r2, coefficients)[0] + 2 * (p1 * y + p2 * x)
    return x * factor + p2 * r2, y * factor + p1 * r2


def by_coefficients(
    x: Array, y: Array, coefficients: Array, chosen: Iterable[int]
) -> list[tuple[Array, Array]]:
    """The derivatives of `distort` by each of the chosen coefficients."""
    xp, r2, k = namespace(x), x * x + y * y, namespace(x).unstack(coefficients)
    if len(k) == 4:
        angle = xp.atan(radius := xp.sqrt(r2 + 1e-30))
        return [(x * each, y * each) for each in (angle ** (2 * index + 3) / radius for index in chosen)]
    below = 1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])) if len(k) == 8 else 1.0
    found = []
    for index in chosen:
        if index in (2, 3):
            found.append((2 * x * y, r2 + 2 * y * y) if index == 2 else (r2 + 2 * x * x, 2 * x * y))
            continue
        term = r2 ** (1, 2, 0, 0, 3, 1, 2, 3)[index] / below
        term = term if index < 5 else -term * _radial(r2, coefficients)[0]
        found.append((x * term, y * term))
    return found


def distortion_jacobian(x: Array, y: Array, coefficients: Array) -> tuple[Array, Array, Array]:
    """The xx, xy and yy entries of the Jacobian of `distort`, which is symmetric."""
    (p1, p2), (factor, rise) = _tangential(coefficients), _radial(x * x + y * y, coefficients)
    factor = factor + 2 * (p1 * y + p2 * x)
    return (
        factor + x * (rise * x + 4 * p2),
        rise * x * y + 2 * (p1 * x + p2 * y),
        factor + y * (rise * y + 4 * p1),
    )


def _trough(coefficients: Array) -> Array:
    """The squared radius at which the radial distortion runs backward fastest, if it later recovers."""
    xp = namespace(coefficients)
    if coefficients.shape[0] != 5:
        angles = xp.linspace(0, math.pi / 2, FOLD_ANGLES, dtype=xp.float64, device=device(coefficients))
        factor, rise = _radial(r2 := xp.tan(angles[:-1]) ** 2, coefficients)
        return xp.min(xp.where(factor + rise * r2 > 0, xp.inf, r2))
    k1, k2, _, _, k3 = xp.unstack(coefficients)
    root = xp.sqrt(25 * k2 * k2 - 63 * k1 * k3)
    r2 = xp.where(k2 > 0, -3 * k1 / (root + 5 * k2), (root - 5 * k2) / (21 * k3))
    return xp.where((r2 > 0) & (1 + r2 * (3 * k1 + r2 * (5 * k2 + 7 * r2 * k3)) <= 0), r2, xp.inf)


def is_unfolded(x: Array, y: Array, coefficients: Array) -> Array:
    """Far enough out, a polynomial turns back on itself, as no lens does. It may then turn again."""
    xx, xy, yy = distortion_jacobian(x, y, coefficients)
    return (xx > 0) & (xx * yy > xy * xy) & (x * x + y * y < _trough(coefficients))


def to_pixels(x: Array, y: Array, inner: Array) -> Array:
    """(..., 2) pixels, by a camera's matrix K."""
    return namespace(x).stack(
        [inner[0, 0] * x + inner[0, 1] * y + inner[0, 2], inner[1, 1] * y + inner[1, 2]], axis=-1
    )


@op("lens")
def project_points(points: Array, rotation: Array, shift: Array, inner: Array, coefficients: Array) -> Array:
    """The (..., 2) pixels of (..., 3) points; NaN behind the camera and beyond a fold."""
    xp, seen = namespace(points), points @ rotation.mT + shift
    x, y = seen[..., 0] / seen[..., 2], seen[..., 1] / seen[..., 2]
    x = xp.where((seen[..., 2] > 0) & is_unfolded(x, y, coefficients), x, xp.nan)
    return to_pixels(*distort(x, y, coefficients), inner)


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


@op("lens")
def invert_lens(
    pixels: Array,
    inner: Array,
    coefficients: Array,
    as_pixels: bool,
    steps: int,
    max_step: float,
    tolerance: float,
) -> Array:
    """The (..., 3) points at depth 1 that (..., 2) pixels show, by Newton's method; NaN where there is none.

    With `as_pixels`, their (..., 2) pixels without distortion.
    """
    xp, shape = namespace(pixels), pixels.shape[:-1]
    pixels = xp.reshape(pixels, (-1, 2))
    v = (pixels[:, 1] - inner[1, 2]) / inner[1, 1]
    u = (pixels[:, 0] - inner[0, 2] - inner[0, 1] * v) / inner[0, 0]
    points = xp.stack([u, v, xp.ones_like(u)], axis=1)
    for part in cache_chunks(
        u.shape[0] if coefficients.shape[0] == 4 or xp.any(coefficients != 0) else 0, 4, u
    ):
        x, y = 0 * u[part], 0 * v[part]
        for step in range(steps):
            distorted, (xx, xy, yy) = distort(x, y, coefficients), distortion_jacobian(x, y, coefficients)
            du, dv, determinant = u[part] - distorted[0], v[part] - distorted[1], xx * yy - xy * xy
            dx, dy = (yy * du - xy * dv) / determinant, (xx * dv - xy * du) / determinant
            length, scale = xp.sqrt(dx * dx + dy * dy), 1 + x * x + y * y
            fraction = xp.minimum(max_step * scale / length, 1.0)
            x, y = x + fraction * dx, y + fraction * dy
            if step % 3 == 2 and not xp.any(length > tolerance * scale):
                break
        found = (length <= tolerance * scale) & is_unfolded(x, y, coefficients)
        points[part, 0], points[part, 1] = xp.where(found, x, xp.nan), xp.where(found, y, xp.nan)
    points = xp.reshape(points, (*shape, 3))
    return to_pixels(points[..., 0], points[..., 1], inner) if as_pixels else points


def from_pixels(pixels: Array, inner: Array, coefficients: Array, as_pixels: bool = False) -> Array:
    return invert_lens(pixels, inner, coefficients, as_pixels, _NEWTON_STEPS, _MAX_STEP, _TOLERANCE)
