"""Resizing and halving: one separable resampler, with different tables of weights."""

import functools
import math
import operator
from collections.abc import Callable
from typing import TypeAlias

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha, Shape
from xpcv.backend.arrays import dtype_name, host_namespace, like, namespace
from xpcv.backend.borders import border_index
from xpcv.backend.checks import choice, image_shape
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.transform._sampling import ORDERS, cubic_weight, sampled_form

# For each pixel along an axis of the result, the (N, K) int32 pixels it draws on, and their weights.
Table: TypeAlias = tuple[Array, Array]


def _weigh_axis(values: Array, table: Table, axis: int) -> Array:
    xp, (indices, weights) = namespace(values), table

    def term(tap: int) -> Array:
        weight = xp.reshape(weights[:, tap], (-1, 1, 1) if axis == 1 else (-1, 1))
        return weight * cast(xp.take(values, indices[:, tap], axis=axis), weight.dtype)

    return functools.reduce(operator.add, map(term, range(indices.shape[1])))


@op("resize")
def resample(stack: Array, rows: Table, columns: Table, dtype: DType) -> Array:
    """Weighted sums down and then across, taken in the weights' float type, and then rounded to `dtype`."""
    return cast(_weigh_axis(_weigh_axis(stack, rows, 1), columns, 2), dtype)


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
def _placed_tables(
    reference: Array, make: Callable[..., Table], work: str, *axes: tuple[int, ...]
) -> list[Table]:
    tables = (make(*sizes) for sizes in axes)
    return [(like(indices, reference), like(weights, reference, work)) for indices, weights in tables]


@cached_on_device
def _nearest_pixels(reference: Array, size: int, wanted: int) -> Array:
    return like((2 * host_namespace.arange(wanted) + 1) * size // (2 * wanted), reference)


def resize_stack(stack: Array, shape: tuple[int, ...], order: int = 1) -> Array:
    """`resize` for a (B, H, W, C) stack, which must be uint8, uint16 or float unless `order` is 0."""
    xp, work = namespace(stack), dtype_name(working_dtype(stack))
    if order:
        axes = (stack.shape[1], shape[0], order), (stack.shape[2], shape[1], order)
        rows, columns = _placed_tables(stack, _resizing_table, work, *axes)
        return resample(stack, rows, columns, stack.dtype)
    for axis in (1, 2):
        stack = xp.take(stack, _nearest_pixels(stack, stack.shape[axis], shape[axis - 1]), axis=axis)
    return stack


def halve(stack: Array) -> Array:
    """The next level of a pyramid of (B, H, W, C) stacks, as floats, whose (x, y) lies at (2x, 2y) here."""
    work, (_, height, width, _) = working_dtype(stack), stack.shape
    rows, columns = _placed_tables(stack, _halving_table, dtype_name(work), (height,), (width,))
    return resample(stack, rows, columns, work)


@planned
@public
def resize(
    image: ArrayLike,
    shape: Shape,
    *,
    order: int = 1,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Resize an image, so that the outer edges of the two images coincide.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    shape : (int, int)
        The height and width of the result.
    order : {0, 1, 3}
        Nearest pixel, linear, or Keys' cubic interpolation. Orders 1 and 3 average when they shrink, so fine
        detail does not alias. Order 0 suits labels.

    Returns
    -------
    resized : array
        In the dtype of `image`, unless `dtype` is given.

    Examples
    --------
    >>> import numpy
    >>> resize(numpy.arange(9)[None], (1, 3), order=0).tolist()
    [[1, 4, 7]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    shape, dtype = image_shape(shape), layout.image_dtype(dtype, stack)
    if not choice(order, "order", ORDERS):
        return layout.restore(resize_stack(stack, shape, order), dtype)
    stack, result, dtype, _ = weigh_by_alpha(stack, layout, dtype)
    return result.restore(resize_stack(sampled_form(stack, order, dtype), shape, order), dtype)
