"""Resizing and pyramids: one separable resampler, with different tables of weights."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import dtype_name, host_namespace, like, namespace
from xpcv.backend.borders import border_index
from xpcv.backend.checks import choice, image_shape, integer
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.transform._sampling import ORDERS, cubic_weight, sampled_form

_MIN_PYRAMID_SIDE = 16

# For each pixel along an axis of the result, the (N, K) int32 pixels it draws on, and their weights.
Table: TypeAlias = tuple[Array, Array]


def _weigh_axis(values: Array, table: Table, axis: int) -> Array:
    xp, total, (indices, weights) = namespace(values), 0.0, table
    for tap in range(indices.shape[1]):
        weight = xp.reshape(weights[:, tap], (-1, 1, 1) if axis == 1 else (-1, 1))
        total = total + weight * cast(xp.take(values, indices[:, tap], axis=axis), weight.dtype)
    return total


@op("resize")
def resample(stack: Array, rows: Table, columns: Table) -> Array:
    """Weighted sums down and then across, taken in the weights' float type and returned in the stack's."""
    return cast(_weigh_axis(_weigh_axis(stack, rows, 1), columns, 2), stack.dtype)


def _resizing_table(size: int, wanted: int, order: int) -> Table:
    """The interpolating kernel, widened by as much as the axis shrinks, and cut off at the image's ends."""
    xp, step = host_namespace, size / wanted
    stretch = max(step, 1.0)
    radius = stretch * (order + 1) / 2
    centers = (xp.arange(wanted, dtype=xp.float64)[:, None] + 0.5) * step - 0.5
    indices = xp.maximum(xp.floor(centers - radius) + 1, 0) + xp.arange(min(size, math.ceil(2 * radius)))
    distance = xp.abs(indices - centers) / stretch
    weights = cubic_weight(distance) if order == 3 else xp.maximum(1 - distance, 0.0)
    used = (indices < size) & (xp.abs(weights) > 1e-9)
    taps = int(xp.max(xp.nonzero(used)[1])) + 1
    # An idle tap points at the nearest pixel, so that it brings in no NaN from outside the kernel.
    indices = xp.where(used, indices, clamp(xp.round(centers), 0, size - 1))[:, :taps]
    weights = xp.where(used, weights, 0.0)[:, :taps]
    return xp.astype(indices, xp.int32), weights / xp.sum(weights, axis=1, keepdims=True)


def _halving_table(size: int) -> Table:
    xp = host_namespace
    indices = border_index(xp.arange(0, size, 2)[:, None] + xp.arange(-2, 3), size, "mirror")
    weights = xp.broadcast_to(xp.asarray([1, 4, 6, 4, 1]) / 16, indices.shape)
    return xp.astype(indices, xp.int32), weights


@cached_on_device
def _placed_table(reference: Array, make: Callable[..., Table], work: str, *sizes: int) -> Table:
    indices, weights = make(*sizes)
    return like(indices, reference), like(weights, reference, work)


@cached_on_device
def _nearest_pixels(reference: Array, size: int, wanted: int) -> Array:
    return like((2 * host_namespace.arange(wanted) + 1) * size // (2 * wanted), reference)


def resize_stack(stack: Array, shape: tuple[int, ...], order: int = 1) -> Array:
    """`resize` for a (B, H, W, C) stack, which must be uint8, uint16 or float unless `order` is 0."""
    xp, work = namespace(stack), dtype_name(working_dtype(stack))
    if order:
        rows, columns = (
            _placed_table(stack, _resizing_table, work, *sizes, order)
            for sizes in zip(stack.shape[1:3], shape, strict=True)
        )
        return resample(stack, rows, columns)
    for axis in (1, 2):
        stack = xp.take(stack, _nearest_pixels(stack, stack.shape[axis], shape[axis - 1]), axis=axis)
    return stack


def halve(stack: Array) -> Array:
    """The next level of a pyramid of (B, H, W, C) stacks. Its pixel (x, y) lies at (2x, 2y) of this one."""
    work = dtype_name(working_dtype(stack))
    rows, columns = (_placed_table(stack, _halving_table, work, size) for size in stack.shape[1:3])
    return resample(stack, rows, columns)


@public
def resize(
    image: Any, shape: Any, *, order: int = 1, dtype: Any = None, channel_axis: ChannelAxis = "auto"
) -> Array:
    """Stretch to `shape`, (H, W), so that the outer edges of the two images coincide.

    Orders 1 and 3 average when they shrink, so fine detail does not alias. Order 0 only picks pixels,
    which suits labels.

    >>> import numpy
    >>> resize(numpy.arange(9)[None], (1, 3), order=0).tolist()
    [[1, 4, 7]]
    """
    stack, layout = as_stack(image, channel_axis)
    shape, dtype = image_shape(shape), layout.picture_dtype(dtype, stack)
    if choice(order, "order", ORDERS):
        stack = sampled_form(stack, order, dtype)
    return layout.restore(resize_stack(stack, shape, order), dtype)


@public
def pyramid(
    image: Any, *, levels: int | None = None, dtype: Any = None, channel_axis: ChannelAxis = "auto"
) -> list[Array]:
    """A Gaussian pyramid (Burt and Adelson 1983): the image, and then `levels` - 1 halvings of it.

    Pixel (x, y) of a level lies at (2x, 2y) of the one before, and odd sides round up. By default the
    levels end before a side falls below 16.

    >>> import numpy
    >>> [level.shape for level in pyramid(numpy.zeros((65, 100)))]
    [(65, 100), (33, 50), (17, 25)]
    """
    stack, layout = as_stack(image, channel_axis)
    xp, dtype = namespace(stack), layout.picture_dtype(dtype, stack)
    if levels is None:
        levels = max(1, ((min(stack.shape[1:3]) - 1) // (_MIN_PYRAMID_SIDE - 1)).bit_length())
    found = [layout.restore(xp.asarray(stack, copy=True), dtype)]
    level = cast(stack, xp.float64 if dtype == xp.float64 else working_dtype(stack))
    for _ in range(integer(levels, "levels", least=1, most=32) - 1):
        level = halve(level)
        found.append(layout.restore(level, dtype))
    return found
