"""Launchers for the feature channels of the structured forest."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import Argument, blocks, empty, launch, launch_each
from xpcv.backend.cuda.filters.separable import correlate_into

Taps = tuple[float, ...]
_KINDS = 20


def _over_pixels(kernel: str, shape: tuple[int, ...], *arguments: Argument) -> None:
    tiles = shape[0] * blocks(shape[-2], 8) * blocks(shape[-1], 32)
    launch(f"edges.forest_channels.{kernel}", tiles, (32, 8), *arguments)


def _filter_into(out: Array, planes: Array, taps_y: Taps, taps_x: Taps) -> Array:
    stack = namespace(planes).reshape(planes, (-1, *planes.shape[-2:], 1))
    return correlate_into(out, stack, taps_y, taps_x, "mirror")


def mix_luv(colors: Array, matrix: tuple[Taps, ...]) -> Array:
    out, pixels = empty(colors.shape, "float32", colors), math.prod(colors.shape[2:])
    total = colors.shape[0] * pixels
    launch_each("edges.forest_channels.luv_pixels", total, colors, out, total, pixels, sum(matrix, ()))
    return out


def strongest_gradient(planes: Array) -> Array:
    out = empty(planes.shape, "float32", planes)
    _over_pixels("steepest_pixels", planes.shape, planes, out, *planes.shape[2:])
    return out


def _gradient_and_surround(planes: Array, taps: Taps) -> tuple[Array, Array]:
    gradient = strongest_gradient(planes)
    magnitude = gradient[:, 0, ...]
    return gradient, _filter_into(empty(magnitude.shape, "float32", planes), magnitude, taps, taps)


def channels_of_luv(
    luv: Array,
    normalization: tuple[Taps, float, float],
    scales: tuple[tuple[Taps, Taps], ...],
    gains: Taps,
    margin: int,
    blurs: tuple[tuple[Taps, Taps], ...],
) -> Array:
    count, height, width = luv.shape[0], luv.shape[2] // 2, luv.shape[3] // 2
    surround, gain, floor = normalization
    fine = _gradient_and_surround(luv, surround)
    small, context = (empty((count, planes, height, width), "float32", luv) for planes in (3, 4))
    _over_pixels("halve_pixels", small.shape, luv, fine[0], small, context, height, width)
    coarse = _gradient_and_surround(small, surround)

    derivatives = empty((2, 2, *context.shape), "float32", luv)
    for scale, (smooth, differ) in enumerate(scales):
        _filter_into(derivatives[scale, 0, ...], context, smooth, differ)
        _filter_into(derivatives[scale, 1, ...], context, differ, smooth)
    rows, columns = height + 2 * margin, width + 2 * margin
    kinds = empty((count, _KINDS, rows, columns), "float32", luv)
    inputs = context, *fine, *coarse, derivatives
    _over_pixels(
        "gather_kinds", kinds.shape, *inputs, kinds, count, height, width, margin, gain, floor, gains
    )

    blurred = empty((2, *kinds.shape), "uint16", luv)
    for index, taps in enumerate(blurs):
        _filter_into(blurred[index, ...], kinds, *taps)
    out = empty((count, rows, columns, 2 * _KINDS + 1), "uint16", luv)
    total = math.prod(out.shape)
    launch_each(
        "edges.forest_channels.interleave_kinds", total, blurred, out, total, count, rows * columns, _KINDS
    )
    return out
