"""What lies beyond the edge of an image."""

import struct

import numpy as np

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, dtype_name, is_host, like, namespace
from xpcv.backend.checks import choice
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dtypes import cast, clamp
from xpcv.backend.plans import decline_plan

# Kernels take a border as its position in this tuple.
INDEX_BORDERS = ("mirror", "symmetric", "nearest", "wrap")
BORDERS = (*INDEX_BORDERS, "constant", "mean")


def border_index(index: Array, size: int, border: str) -> Array:
    """Integer positions of any value, folded into 0..size-1 by one of `INDEX_BORDERS`."""
    xp = namespace(index)
    if border == "nearest" or size == 1:
        return clamp(index, 0, size - 1)
    if border == "wrap":
        return index % size
    period = 2 * size - 2 if border == "mirror" else 2 * size
    index = index % period
    return xp.minimum(index, (period if border == "mirror" else period - 1) - index)


def border_fill(stack: Array, border: str, fill: ArrayLike) -> Array:
    """The (B or 1, 1, 1, C) value, in its dtype, that "constant" or "mean" puts around a stack. Read only."""
    xp = namespace(stack)
    if border == "mean":
        decline_plan()
        values = xp.astype(stack, xp.uint8) if stack.dtype == xp.bool else stack
        known = xp.isfinite(values)
        # Down first, since sums along the long rows vectorise and those over a few channels do not.
        total, count = (
            xp.sum(xp.sum(each, axis=1, keepdims=True, dtype=xp.float64), axis=2, keepdims=True)
            for each in (xp.where(known, values, 0), xp.astype(known, xp.uint8))
        )
        return cast(total / count, stack.dtype)
    if type(fill) is int:  # the default
        return _constant_fill(stack, struct.pack("d", fill), stack.shape[3], dtype_name(stack.dtype))
    channels, values = stack.shape[3], as_array(fill, "fill")
    if values.shape not in ((), (channels,)):
        raise ValueError(f"fill must be a number or one per channel ({channels}), got shape {values.shape}")
    if is_host(values):
        return _constant_fill(stack, values.astype("float64").tobytes(), channels, dtype_name(stack.dtype))
    return xp.broadcast_to(cast(like(values, stack), stack.dtype), (1, 1, 1, channels))


@cached_on_device
def _constant_fill(reference: Array, packed: bytes, channels: int, dtype: str) -> Array:
    """The values come as bytes, since NaN would never find its entry in the cache."""
    values = np.broadcast_to(np.frombuffer(packed), (1, 1, 1, channels))
    return like(cast(values, np.dtype(dtype)), reference)


@cached_on_device
def _folded_positions(reference: Array, size: int, before: int, after: int, border: str) -> Array:
    return like(border_index(np.arange(-before, size + after), size, border), reference)


def margins(side: int) -> tuple[int, int]:
    """How far a window reaches before and after its pixel, which is element `side // 2`."""
    return side // 2, (side - 1) // 2


def _copy_with_margins(x: Array, rows: tuple[int, int], columns: tuple[int, int], border: str) -> Array:
    """One plain copy, and then the margins: a CPU picks single pixels slowly, where a GPU counts launches."""
    if not any((*rows, *columns)):
        return x
    xp, (count, height, width, *channels) = namespace(x), x.shape
    padded = xp.empty((count, height + sum(rows), width + sum(columns), *channels), dtype=x.dtype)
    band = padded[:, rows[0] : rows[0] + height]
    band[:, :, columns[0] : columns[0] + width] = x
    for lines, size, (before, after) in ((band.swapaxes(1, 2), width, columns), (padded, height, rows)):
        if before or after:
            margin = xp.concat([xp.arange(-before, 0), xp.arange(size, size + after)])
            lines[:, before + margin] = lines[:, before + border_index(margin, size, border)]
    return padded


def extend(
    x: Array, rows: tuple[int, int], columns: tuple[int, int], border: str = "mirror", fill: ArrayLike = 0
) -> Array:
    """Add (before, after) `rows` and `columns` to (B, H, W) planes or a (B, H, W, C) stack."""
    xp = namespace(x)
    choice(border, "border", BORDERS)
    if border in INDEX_BORDERS and is_host(x) and x.shape[2] > 64:
        return _copy_with_margins(x, rows, columns, border)
    if border in INDEX_BORDERS:
        for axis, (before, after) in ((1, rows), (2, columns)):
            if before or after:
                x = xp.take(x, _folded_positions(x, x.shape[axis], before, after, border), axis=axis)
        return x
    stack = x if x.ndim == 4 else x[..., None]
    count, height, width, channels = stack.shape
    shape = (count, height + sum(rows), width + sum(columns), channels)
    padded = xp.empty(shape, dtype=x.dtype, device=device(x))
    value = border_fill(stack, border, fill)
    # A CPU copies whole rows far faster than it repeats a few channels.
    padded[...] = value.repeat(shape[2], axis=2) if is_host(x) and channels > 1 else value
    padded[:, rows[0] : rows[0] + height, columns[0] : columns[0] + width, :] = stack
    return padded if x.ndim == 4 else padded[..., 0]


def shifted(padded: Array, margin: int, down: int, right: int) -> Array:
    """Each pixel's neighbour at (`right`, `down`), from an array extended by `margin` all round."""
    height, width = padded.shape[1] - margin, padded.shape[2] - margin
    return padded[:, margin + down : height + down, margin + right : width + right, ...]
