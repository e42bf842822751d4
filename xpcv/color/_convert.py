"""Conversions among sRGB, HSV, CIE XYZ, L*a*b* and L*u*v*, for the D65 white and the 2° observer."""

import functools
import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from xpcv._typing import (
    Array,
    ArrayLike,
    ChannelAxis,
    HasAlpha,
    ValueRange,
)
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import choice
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp, is_float, measurement_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned, tolerate_in_plan
from xpcv.backend.primitives import cache_chunks
from xpcv.color._ranges import FLOAT_LIMIT, absolute_range, checked_range, to_unit

Triple: TypeAlias = tuple[Array, ...]
Matrix: TypeAlias = tuple[tuple[float, ...], ...]

_XYZ_FROM_RGB: Matrix = (
    (0.4124564, 0.3575761, 0.1804375),
    (0.2126729, 0.7151522, 0.0721750),
    (0.0193339, 0.1191920, 0.9503041),
)
_WHITE = tuple(sum(row) for row in _XYZ_FROM_RGB)
_WHITE_U, _WHITE_V = (
    part / (_WHITE[0] + 15 * _WHITE[1] + 3 * _WHITE[2]) for part in (4 * _WHITE[0], 9 * _WHITE[1])
)
_KNEE = 6 / 29  # where CIE lightness turns from a line into a cube root


def _inverse(m: Matrix) -> Matrix:
    cofactors = [
        [m[(r + 1) % 3][(c + 1) % 3] * m[(r + 2) % 3][(c + 2) % 3]
         - m[(r + 1) % 3][(c + 2) % 3] * m[(r + 2) % 3][(c + 1) % 3] for r in range(3)]
        for c in range(3)
    ]  # fmt: skip
    determinant = sum(m[0][c] * cofactors[c][0] for c in range(3))
    return tuple(tuple(value / determinant for value in row) for row in cofactors)


_RGB_FROM_XYZ = _inverse(_XYZ_FROM_RGB)


def _apply(matrix: Matrix, color: Triple) -> Triple:
    return tuple(row[0] * color[0] + row[1] * color[1] + row[2] * color[2] for row in matrix)


def _ratio(a: Array, b: Array) -> Array:
    """a / b, and 0 for black, where b is 0."""
    xp = namespace(a)
    return xp.where(b == 0, 0.0, a / xp.where(b == 0, 1.0, b))


def _rgb_to_xyz(rgb: Triple) -> Triple:
    xp = namespace(rgb[0])
    linear = tuple(xp.where(c > 0.04045, xp.abs((c + 0.055) / 1.055) ** 2.4, c / 12.92) for c in rgb)
    return _apply(_XYZ_FROM_RGB, linear)


def _xyz_to_rgb(xyz: Triple) -> Triple:
    xp = namespace(xyz[0])
    linear = (clamp(c, 0.0, 1.0) for c in _apply(_RGB_FROM_XYZ, xyz))
    return tuple(
        xp.where(c > 0.04045 / 12.92, 1.055 * xp.maximum(c, 1e-3) ** (1 / 2.4) - 0.055, 12.92 * c)
        for c in linear
    )


def _compress(t: Array) -> Array:
    """CIE's cube root less its offset of 4/29, which would swamp dark values in float32."""
    xp = namespace(t)
    return xp.where(t > _KNEE**3, xp.maximum(t, _KNEE**3) ** (1 / 3) - 4 / 29, t / (3 * _KNEE**2))


def _expand(f: Array) -> Array:
    root = f + 4 / 29
    return namespace(f).where(root > _KNEE, root * root * root, 3 * _KNEE**2 * f)


def _xyz_to_lab(xyz: Triple) -> Triple:
    x, y, z = (_compress(c / white) for c, white in zip(xyz, _WHITE, strict=True))
    return 116 * y, 500 * (x - y), 200 * (y - z)


def _lab_to_xyz(lab: Triple) -> Triple:
    y = lab[0] / 116
    return tuple(
        white * _expand(f) for f, white in zip((y + lab[1] / 500, y, y - lab[2] / 200), _WHITE, strict=True)
    )


def _xyz_to_luv(xyz: Triple) -> Triple:
    x, y, z = xyz
    lightness, total = 116 * _compress(y / _WHITE[1]), x + 15 * y + 3 * z
    u, v = _ratio(4 * x, total), _ratio(9 * y, total)
    return lightness, 13 * lightness * (u - _WHITE_U), 13 * lightness * (v - _WHITE_V)


def _luv_to_xyz(luv: Triple) -> Triple:
    u, v = _ratio(luv[1], 13 * luv[0]) + _WHITE_U, _ratio(luv[2], 13 * luv[0]) + _WHITE_V
    y = _WHITE[1] * _expand(luv[0] / 116)
    return _ratio(y * 9 * u, 4 * v), y, _ratio(y * (12 - 3 * u - 20 * v), 4 * v)


def _rgb_to_hsv(rgb: Triple) -> Triple:
    red, green, blue = rgb
    xp = namespace(red)
    value = xp.maximum(xp.maximum(red, green), blue)
    chroma = value - xp.minimum(xp.minimum(red, green), blue)
    others = xp.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = _ratio(xp.where(value == red, green - blue, others), 6 * chroma)
    return hue - xp.floor(hue), _ratio(chroma, value), value


def _hsv_to_rgb(hsv: Triple) -> Triple:
    hue, saturation, value = hsv
    xp = namespace(hue)
    hues = (hue + offset - xp.floor(hue + offset) for offset in (1.0, 2 / 3, 1 / 3))
    return tuple(value * (1 - saturation * clamp(2 - xp.abs(6 * each - 3), 0.0, 1.0)) for each in hues)


# The spaces form a tree: hsv - rgb - xyz - (lab, luv).
_PARENTS = {"hsv": "rgb", "rgb": "xyz", "lab": "xyz", "luv": "xyz"}
# From each of those to its parent, and back. Kernels take a step as its position here.
_STEPS: tuple[Callable[[Triple], Triple], ...] = (
    _hsv_to_rgb, _rgb_to_hsv, _rgb_to_xyz, _xyz_to_rgb, _lab_to_xyz, _xyz_to_lab, _luv_to_xyz, _xyz_to_luv,
)  # fmt: skip


class Route(NamedTuple):
    """The `steps` between two spaces, and the (0, 1) of the input and of the result in their own units."""

    steps: tuple[int, ...]
    given: tuple[float, float] = (0.0, 1.0)
    wanted: tuple[float, float] = (0.0, 1.0)
    # For kernels: both matrices, the white, and its chromaticity.
    constants: tuple[float, ...] = (*sum(_XYZ_FROM_RGB + _RGB_FROM_XYZ, ()), *_WHITE, _WHITE_U, _WHITE_V)


def _lineage(space: str) -> list[int]:
    return [] if space == "xyz" else [list(_PARENTS).index(space), *_lineage(_PARENTS[space])]


@functools.cache
def steps_between(source: str, target: str) -> tuple[int, ...]:
    up, down = _lineage(source), _lineage(target)
    return (*(2 * i for i in up if i not in down), *(2 * i + 1 for i in reversed(down) if i not in up))


@op("convert")
def convert_pixels(pixels: Array, route: Route) -> Array:
    """(N, C) grey or coloured pixels, perhaps with alpha, as (N, 3) or (N, 4) floats in another space."""
    xp, (count, channels), dtype = namespace(pixels), pixels.shape, measurement_dtype(pixels)
    result = xp.empty((count, 4 - channels % 2), dtype=dtype, device=device(pixels))
    black, white = route.wanted
    for part in cache_chunks(count, 1, pixels):
        values = xp.unstack(xp.astype(to_unit(pixels[part, :], route.given), dtype, copy=False), axis=1)
        values = (values[0], values[0], *values) if channels < 3 else values
        color = functools.reduce(lambda color, step: _STEPS[step](color), route.steps, values[:3])
        for index, channel in enumerate([*color, *values[3:]]):
            result[part, index] = channel * (white - black) + black
    return result


@op("convert")
def convert_and_measure(pixels: Array, route: Route) -> tuple[Array, Array]:
    """`convert_pixels` of floats, and their greatest value, which may be NaN if one of them is."""
    return convert_pixels(pixels, route), namespace(pixels).max(pixels)


def from_hsv(hue: Array, saturation: Array, value: Array) -> Array:
    """(..., 3) RGB floats in 0–255."""
    xp = namespace(hue)
    hsv = xp.reshape(xp.stack([hue, saturation, value], axis=-1), (math.prod(hue.shape), 3))
    return xp.reshape(
        convert_pixels(hsv, Route(steps_between("hsv", "rgb"), wanted=(0.0, 255.0))), (*hue.shape, 3)
    )


@planned
@public
def convert(
    image: ArrayLike,
    source: Literal["rgb", "hsv", "xyz", "lab", "luv"],
    target: Literal["rgb", "hsv", "xyz", "lab", "luv"],
    *,
    value_range: ValueRange = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Convert an image from one colour space to another.

    Hue is in turns, 0–1, and L in 0–100. Colours that sRGB cannot show are clipped to it. Grey counts as RGB
    with equal channels, and alpha comes along, in 0–1 outside RGB.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    source, target : {"rgb", "hsv", "xyz", "lab", "luv"}
        The space of the image, and that of the result.
    value_range : (float, float), optional
        Black and white of the RGB side, input or output. By default an integer image spans its dtype and
        floats span 0–1.

    Returns
    -------
    converted : array, shape (..., H, W, 3 or 4)
        float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> convert(numpy.array([[[200, 100, 50]]], "uint8"), "rgb", "lab").round().tolist()
    [[[54.0, 36.0, 45.0]]]
    """
    for name, space in (("source", source), ("target", target)):
        choice(space, name, ("rgb", "hsv", "xyz", "lab", "luv"))
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp = namespace(stack)
    if stack.shape[3] > 4 or (stack.shape[3] < 3 and source != "rgb"):
        raise ValueError(
            f"image must have the 3 channels of {source}, and perhaps alpha; got {stack.shape[3]}"
        )
    # Floats are taken to span 0–1, and that is checked on the way, which spares reading them twice.
    presumed = source == "rgb" and value_range is None and is_float(stack.dtype)
    route = Route(
        steps_between(source, target),
        absolute_range(stack, value_range) if source == "rgb" and not presumed else (0.0, 1.0),
        checked_range(value_range) if target == "rgb" and value_range is not None else (0.0, 1.0),
    )
    pixels = xp.reshape(stack, (-1, stack.shape[3]))
    result, greatest = convert_and_measure(pixels, route) if presumed else (convert_pixels(pixels, route), 0)
    tolerate_in_plan(FLOAT_LIMIT)
    if not greatest <= FLOAT_LIMIT:
        absolute_range(stack, None)
    result = xp.reshape(result, (*stack.shape[:3], -1))
    if layout.channel_axis is None:
        layout = layout._replace(channel_axis=len(layout.batch) + 2)
    return layout.restore(result)
