"""Brown's lens model (1966), on coordinates at unit depth. The coefficients are (k1, k2, p1, p2, k3)."""

from xpcv._typing import Array, DType
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import cache_chunks
from xpcv.transform._sampling import project_grid

COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3")
# Newton's method starts from the centre with steps of limited length, so that it cannot leap over a fold.
# It ends with a step this short.
_NEWTON_STEPS, _MAX_STEP, _TOLERANCE = 30, 0.25, 1e-9


def distort(x: Array, y: Array, coefficients: Array) -> tuple[Array, Array]:
    k1, k2, p1, p2, k3 = namespace(coefficients).unstack(coefficients)
    r2 = x * x + y * y
    factor = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
    return x * factor + p2 * r2, y * factor + p1 * r2


def distortion_jacobian(x: Array, y: Array, coefficients: Array) -> tuple[Array, Array, Array]:
    """The xx, xy and yy entries of the Jacobian of `distort`, which is symmetric."""
    k1, k2, p1, p2, k3 = namespace(coefficients).unstack(coefficients)
    r2 = x * x + y * y
    factor = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
    rise = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3))
    return (
        factor + x * (rise * x + 4 * p2),
        rise * x * y + 2 * (p1 * x + p2 * y),
        factor + y * (rise * y + 4 * p1),
    )


def _trough(coefficients: Array) -> Array:
    """The squared radius at which the radial distortion runs backward fastest, if it later recovers."""
    xp = namespace(coefficients)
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
    for part in cache_chunks(u.shape[0] if xp.any(coefficients != 0) else 0, 4, u):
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
