"""The feature channels of the structured forest. Saved forests depend on every detail here."""

import functools
import itertools

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend
from xpcv.backend.dispatch import op
from xpcv.filters._separable import filter_planes, filter_stack
from xpcv.filters._taps import BINOMIAL, CENTRAL, IDENTITY, Taps, gaussian_taps

WINDOW = 16  # the side of a patch's features, at half size
KINDS = 20  # colour, a magnitude with four orientations at each of two scales, and seven of context
DEPTH = 2 * KINDS + 1  # lightly blurred, heavily blurred, and zero
_LEVELS = 4096.0
_GRID = (2, 5, 8, 10, 13)
_XYZ_FROM_RGB = ((0.4125, 0.3576, 0.1804), (0.2127, 0.7152, 0.0722), (0.0193, 0.1192, 0.9503))


def _triangle(radius: int) -> Taps:
    return tuple((radius + 1 - abs(i)) / (radius + 1) ** 2 for i in range(-radius, radius + 1))


@functools.cache
def feature_table() -> tuple[int, ...]:
    """Every feature as the (y, x, channel) of one value and of another to subtract, flattened.

    First come the single values, less the zero channel, and then the pairs on a 5×5 grid.
    """
    singles = [(y, x, c, y, x, DEPTH - 1) for y in range(WINDOW) for x in range(WINDOW) for c in range(KINDS)]
    cells = itertools.combinations(itertools.product(_GRID, _GRID), 2)
    pairs = [(*a, KINDS + c, *b, KINDS + c) for a, b in cells for c in range(KINDS)]
    return tuple(itertools.chain.from_iterable(singles + pairs))


@op("forest_channels")
def mix_luv(colors: Array, matrix: tuple[Taps, ...]) -> Array:
    """(B, 3, H, W) L*u*v* over 270, made positive. Skipping sRGB's curve keeps noise out of shadows."""
    xp = namespace(colors)
    red, green, blue = xp.unstack(colors, axis=1)
    x, y, z = (row[0] * red + row[1] * green + row[2] * blue for row in matrix)
    lightness = xp.where(
        y > 0.008856, 1.16 / 2.7 * xp.exp(xp.log(y + 1e-9) / 3) - 0.16 / 2.7, 9.033 / 2.7 * y
    )
    scale = 13 / (x + 15 * y + 3 * z + 1e-6)
    u, v = lightness * (4 * x * scale - 13 * 0.197833), lightness * (9 * y * scale - 13 * 0.468331)
    return xp.stack([lightness, u + 0.35, v + 0.55], axis=1)


def rough_luv(colors: Array) -> Array:
    return mix_luv(colors, _XYZ_FROM_RGB)


def _block_means(x: Array) -> Array:
    """The means of 2×2 blocks in the last two axes, which are even."""
    rows = x[..., ::2, :] + x[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) * 0.25


@op("forest_channels")
def strongest_gradient(planes: Array) -> Array:
    """The magnitude, and cos and sin of twice the angle, in the steepest of (B, 3, H, W) float32 planes."""
    xp = namespace(planes)
    flat = xp.reshape(planes, (-1, *planes.shape[2:]))
    dx, dy = (
        xp.reshape(filter_planes(flat, *taps), planes.shape)
        for taps in ((IDENTITY, CENTRAL), (CENTRAL, IDENTITY))
    )
    x, y = dx[:, 0, ...], dy[:, 0, ...]
    for channel in (1, 2):
        other_x, other_y = dx[:, channel, ...], dy[:, channel, ...]
        steeper = other_x * other_x + other_y * other_y > x * x + y * y
        x, y = xp.where(steeper, other_x, x), xp.where(steeper, other_y, y)
    square = x * x + y * y
    inverse = 1 / (square + 1e-12)
    return xp.stack([xp.sqrt(square), (x * x - y * y) * inverse, 2 * x * y * inverse], axis=1)


def _oriented_gradients(
    planes: Array, surround: Taps, gain: float, floor: float
) -> tuple[list[Array], Array]:
    """The gradient relative to its surroundings, whole and in four orientations; and its raw magnitude."""
    xp = namespace(planes)
    raw, cos, sin = xp.unstack(strongest_gradient(planes), axis=1)
    magnitude = gain * raw / (filter_planes(raw, surround, surround) + floor)
    oriented = []
    for part in (cos, sin):
        signed = magnitude * part * xp.abs(part)
        oriented.append(xp.maximum(signed, 0.0))
        oriented.append(oriented[-1] - signed)
    return [magnitude, *oriented], raw


def _context(luv: Array, texture: Array, scales: tuple[tuple[Taps, Taps], ...], gains: Taps) -> list[Array]:
    """The amount of texture, and the gradients of lightness, colour and texture at two coarse scales.

    They see beyond the patch, and tell an outline from an edge within a pattern.
    """
    xp = namespace(luv)
    stack, maps = xp.stack([*xp.unstack(luv, axis=1), texture], axis=3), [texture]
    for smooth, differ in scales:
        x = filter_stack(stack, smooth, differ, xp.float32)
        y = filter_stack(stack, differ, smooth, xp.float32)
        lightness, u, v, grain = xp.unstack(x * x + y * y, axis=3)
        maps += [
            gain * xp.sqrt(energy) for gain, energy in zip(gains, (lightness, u + v, grain), strict=True)
        ]
    return maps


@op("forest_channels")
def channels_of_luv(
    luv: Array,
    normalization: tuple[Taps, float, float],
    scales: tuple[tuple[Taps, Taps], ...],
    gains: Taps,
    margin: int,
    blurs: tuple[tuple[Taps, Taps], ...],
) -> Array:
    """All kinds of feature at half size with a `margin`, filtered by each of two `blurs`, as uint16."""
    xp, small = namespace(luv), _block_means(luv)
    fine, magnitude = _oriented_gradients(luv, *normalization)
    coarse, _ = _oriented_gradients(small, *normalization)
    context = _context(small, xp.sqrt(_block_means(magnitude)), scales, gains)
    planes = [*xp.unstack(small, axis=1), *map(_block_means, fine), *coarse, *context]
    stack = extend(xp.stack(planes, axis=3), (margin, margin), (margin, margin), "symmetric")
    channels = xp.zeros((*stack.shape[:3], DEPTH), dtype=xp.uint16, device=device(luv))
    for first, taps in zip((0, KINDS), blurs, strict=True):
        channels[..., first : first + KINDS] = filter_stack(stack, *taps, xp.uint16)
    return channels


# Gradients are divided by their mean under these taps: (taps, gain, floor of the divisor).
_NORMALIZATION = _triangle(4), 0.25, 0.01
_CONTEXT_SCALES = tuple(
    (gaussian_taps(sigma), tuple(sigma * tap for tap in gaussian_taps(sigma, 1))) for sigma in (2.0, 5.0)
)
_CONTEXT_GAINS = 4.0, 8.0, 4.0
_BLURS = tuple((taps, tuple(_LEVELS * tap for tap in taps)) for taps in (BINOMIAL, _triangle(4)))


def feature_channels(colors: Array) -> Array:
    """(B, H/2 + 16, W/2 + 16, DEPTH) uint16 features of (B, 3, H, W) unit colours with even sides."""
    return channels_of_luv(
        rough_luv(colors), _NORMALIZATION, _CONTEXT_SCALES, _CONTEXT_GAINS, WINDOW // 2, _BLURS
    )


def sharpening_colors(colors: Array) -> Array:
    """(B, 3, H + 16, W + 16) uint8 colours, lightly blurred, that the predicted segments snap to."""
    xp = namespace(colors)
    flat = xp.reshape(colors, (-1, *colors.shape[2:], 1))
    smooth = filter_stack(flat, BINOMIAL, tuple(204 * tap for tap in BINOMIAL), xp.uint8)[..., 0]
    padded = extend(smooth, (8, 8), (8, 8), "symmetric")
    return xp.reshape(padded, (-1, 3, *padded.shape[1:]))
