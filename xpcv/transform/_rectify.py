"""Seeing a photographed rectangle from the front."""

import cmath
import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha
from xpcv.backend.arrays import host_namespace, namespace, to_numpy
from xpcv.backend.checks import as_points, number
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.geometry._matrices import invert
from xpcv.transform._warp import warp

# The proportions of cameras' frames, and how far their sensors stray from them. Any other photo was cropped.
_FRAMES = {4 / 3: 0.004, 3 / 2: 0.004} | dict.fromkeys((1, 5 / 4, 16 / 10, 16 / 9, 2, 13 / 6, 20 / 9), 0.0)
# Straight from a camera, whose sides are whole blocks of 4 to 16 pixels, frames have these proportions too.
_SENSORS = *_FRAMES, 6 / 5, 11 / 9, 5 / 3, 17 / 9, 256 / 135, 18.5 / 9, 19 / 9, 21 / 9
_MIN_BLOCK, _MAX_BLOCK, _MIN_SENSOR = 4, 16, 480
# Corners are off by a pixel, or this fraction of a small photo's diagonal. A lens leaves so large a cosine.
_CORNER_ERROR, _LENS_SKEW = 1 / 800, 0.003
_MAX_MISFIT = 8.0  # deviations of the skew, beyond which a photo cannot be whole
# The deviation of a crop's middle from the lens's axis, in focal lengths; and the usual focal length, in the
# crop's diagonals, with the deviation of its logarithm.
_CROP_OFFSET, _CROP_FOCAL, _CROP_FOCAL_SPREAD = 0.17, 1.3, 0.35
_NORMAL_FOCALS = 0.5, 1.15  # in diagonals of a whole photo
_CLEAR_PERSPECTIVE = 100  # the weight of the corners in a focal length, over that of the normal lens
_SKEW_NOISE = 0.02  # the cosine that errors of the corners leave between the sides
_MAX_DOUBT = 0.045  # the deviation of the aspect, as a fraction of itself


def _cross(a: complex, b: complex) -> float:
    return (a.conjugate() * b).imag


def _sides(corners: list[complex]) -> list[complex]:
    return [corners[i - 3] - corners[i] for i in range(4)]


def _clockwise(corners: list[complex]) -> list[complex]:
    """Four corners from the top left, so that the first side is the one that best points along +x."""
    middle = sum(corners) / 4
    corners = sorted(corners, key=lambda corner: cmath.phase(corner - middle))
    sides = _sides(corners)
    if min(_cross(sides[i - 1], sides[i]) for i in range(4)) <= 1e-9 * sum(abs(x) * abs(x) for x in sides):
        raise ValueError("corners must form a convex quadrilateral, with no three on a line")
    first = max(range(4), key=lambda i: (sides[i] - sides[i - 2]).real / abs(sides[i] - sides[i - 2]))
    return corners[first:] + corners[:first]


def _from_unit_square(corners: list[complex]) -> Array:
    """The homography (Heckbert 1989)."""
    origin, right, far, down = corners
    skew, area = origin - right + far - down, _cross(right - far, down - far)
    g, h = _cross(skew, down - far) / area, _cross(right - far, skew) / area
    columns = right - origin + g * right, down - origin + h * down, origin
    return host_namespace.asarray([[x.real for x in columns], [x.imag for x in columns], [g, h, 1.0]])


def _aspect_in_crop(flat: Array, depth: Array, diagonal: float) -> tuple[float, float]:
    """The aspect's logarithm and its deviation, over all axes and focal lengths.

    Each is as likely as it keeps the sides perpendicular.
    """
    xp = namespace(flat)
    x, y, z = (each.ravel() for each in xp.meshgrid(*[xp.linspace(-2.5, 2.5, 21)] * 3))
    focals = _CROP_FOCAL * xp.exp(_CROP_FOCAL_SPREAD * z)
    offsets = _CROP_OFFSET * focals[:, None] * xp.stack([x, y], axis=1)
    sides = xp.concat([flat / diagonal - offsets[..., None] * depth, focals[:, None, None] * depth], axis=1)
    lengths = xp.linalg.vector_norm(sides, axis=1)
    cosines = xp.sum(sides[..., 0] * sides[..., 1], axis=1) / xp.prod(lengths, axis=1)
    costs = x**2 + y**2 + z**2 + (cosines / _SKEW_NOISE) ** 2
    weights, logs = xp.exp((costs.min() - costs) / 2), xp.log(lengths[:, 0] / lengths[:, 1])
    mean = weights @ logs / weights.sum()
    return float(mean), math.sqrt(weights @ (logs - mean) ** 2 / weights.sum())


def _has_frame_of_camera(height: int, width: int) -> bool:
    short, long, block = min(height, width), max(height, width), math.gcd(height, width, _MAX_BLOCK)
    return any(abs(long / short / frame - 1) < stray + 0.6 / short for frame, stray in _FRAMES.items()) or (
        block >= _MIN_BLOCK
        and short >= _MIN_SENSOR
        and any(abs(short - long / frame) <= 0.7 * block for frame in _SENSORS)
    )


def _true_aspect(square: Array, height: int, width: int) -> float:
    """A rectangle's width over its height, seen by a camera that looks at the centre of a whole photo.

    Its sides are perpendicular at one focal length only (Zhang and He 2007). Where two sides look nearly
    parallel that says little, and the estimate leans toward a normal lens.
    """
    (a, b, _), (c, d, _), (g, h, _) = square.tolist()
    center, normal = complex(width - 1, height - 1) / 2, 0.64 * (width**2 + height**2)
    across, down = complex(a, c) - center * g, complex(b, d) - center * h
    depths, skew = g * h, (across.conjugate() * down).real
    diagonal, is_whole = math.hypot(height, width), _has_frame_of_camera(height, width)
    # That of the sides' dot product in space. A crop's estimate is checked against another instead.
    variance = (_LENS_SKEW * abs(across * down)) ** 2
    if is_whole:
        gain = abs(across) ** 2 + abs(down) ** 2 + 4 * normal**2 * (abs(g / down) ** 2 + abs(h / across) ** 2)
        variance += gain * min(1, _CORNER_ERROR * diagonal) ** 2
    prior_weight = variance / normal**2
    focal_squared = (prior_weight * normal - depths * skew) / (prior_weight + depths**2)
    is_normal = _NORMAL_FOCALS[0] ** 2 < focal_squared / diagonal**2 < _NORMAL_FOCALS[1] ** 2
    is_clear = depths**2 > _CLEAR_PERSPECTIVE * prior_weight
    focal = math.sqrt(min(max(focal_squared, normal / 9), 25 * normal))
    centered = math.log(math.hypot(abs(across), focal * g) / math.hypot(abs(down), focal * h))
    if is_whole and (
        focal_squared > normal / 9 or (skew + depths * normal / 9) ** 2 < _MAX_MISFIT**2 * variance
    ):
        return math.exp(centered)
    flat = host_namespace.asarray([[across.real, down.real], [across.imag, down.imag]])
    mean, doubt = _aspect_in_crop(flat, square[2, :2], diagonal)
    # A normal lens that fits may show a whole photo of odd proportions, or be chance. Both must agree.
    if is_normal and is_clear:
        mean, doubt = centered, abs(centered - mean)
    if doubt > _MAX_DOUBT:
        raise ValueError(
            "the image seems to be a cropped photo, so its perspective tells the rectangle's proportions "
            f"only as {math.exp(mean):.2f} ± {doubt:.0%}; pass aspect=, or the whole photo"
        )
    return math.exp(mean)


@planned
@public
def rectify(
    image: ArrayLike,
    corners: ArrayLike,
    *,
    aspect: float | None = None,
    order: int = 1,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Show a photographed rectangle as if from the front.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    corners : array, shape (4, 2)
        The rectangle's corners as (x, y), in any order.
    aspect : float, optional
        Its width over its height. By default that is worked out from the perspective. If a cropped photo
        leaves it in doubt, `ValueError` is raised.
    order : {0, 1, 3}
        Nearest pixel, linear, or Keys' cubic interpolation.

    Returns
    -------
    rectified : array
        The rectangle, about as sharp as its nearest side.

    Examples
    --------
    >>> import numpy
    >>> rectify(numpy.zeros((50, 50)), [(40, 30), (10, 10), (10, 30), (40, 10)]).shape
    (20, 30)
    """
    size = as_stack(image, channel_axis, has_alpha)[0].shape[1:3]
    corners = to_numpy(as_points(corners, "corners"))
    if corners.shape[0] != 4:
        raise ValueError(f"corners must be four points, got {corners.shape[0]}")
    ring = _clockwise([complex(x, y) for x, y in corners.tolist()])
    square = _from_unit_square(ring)
    aspect = _true_aspect(square, *size) if aspect is None else number(aspect, "aspect", above=0)
    top, right, bottom, left = map(abs, _sides(ring))
    height = max(left, right, max(top, bottom) / aspect)
    rows, columns = max(1, round(height)), max(1, round(height * aspect))
    to_pixels = host_namespace.asarray([[columns, 0, -0.5], [0, rows, -0.5], [0, 0, 1]])
    matrix = to_pixels @ invert(square)
    return warp(
        image,
        matrix,
        shape=(rows, columns),
        order=order,
        dtype=dtype,
        channel_axis=channel_axis,
        has_alpha=has_alpha,
    )
