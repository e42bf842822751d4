"""The axes of an image. Algorithms see every image as a stack: (batch, height, width, channels)."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha, PerImage, T, Tree
from xpcv.backend.alpha import KnownAlpha
from xpcv.backend.arrays import as_array, dtype_name, is_array, like, map_arrays, namespace
from xpcv.backend.checks import integer
from xpcv.backend.dtypes import cast, resolve_dtype


def _reshaped(x: Array, shape: tuple[int, ...]) -> Array:
    """NumPy's method is several times quicker than its function, and every call comes this way twice."""
    return x.reshape(shape) if type(x) is np.ndarray else namespace(x).reshape(x, shape)


class Layout(NamedTuple):
    """How the caller arranged an image, so that results can be arranged the same way."""

    batch: tuple[int, ...]
    channel_axis: int | None
    dtype: DType
    has_alpha: HasAlpha = "auto"

    def image_dtype(self, dtype: DType | None, reference: Array) -> DType:
        """The dtype of an image made from this image, given the caller's `dtype=`."""
        return self.dtype if dtype is None else resolve_dtype(dtype, reference)

    def restore(self, stack: Array, dtype: DType | None = None) -> Array:
        """A (B, H, W, C) result with the caller's axes, rounded to `dtype` if that is given."""
        if dtype is not None and dtype is not stack.dtype:
            stack = cast(stack, dtype)
        if self.channel_axis is None:
            return _reshaped(stack, self.batch + stack.shape[1:3])
        image = _reshaped(stack, self.batch + stack.shape[1:])
        return (
            image
            if self.channel_axis == image.ndim - 1
            else namespace(image).moveaxis(image, -1, self.channel_axis)
        )

    def without_channels(self) -> "Layout":
        return self if self.channel_axis is None else Layout(self.batch, None, self.dtype, self.has_alpha)

    def unbatch(self, result: Array) -> Array:
        """A (B, ...) result with the caller's leading axes."""
        return _reshaped(result, self.batch + result.shape[1:])

    def ragged(self, results: Sequence[T]) -> PerImage[T]:
        """One result per image: itself for a single image, otherwise lists nested as the batch is."""

        def nest(items: Sequence[T], shape: tuple[int, ...]) -> Tree:
            if not shape:
                return items[0]
            size = math.prod(shape[1:])
            return [nest(items[i * size : (i + 1) * size], shape[1:]) for i in range(shape[0])]

        return nest(results, self.batch)


def find_channel_axis(shape: tuple[int, ...], channel_axis: ChannelAxis, name: str = "image") -> int | None:
    if len(shape) < 2:
        raise ValueError(f"{name} must have shape (..., H, W) or (..., H, W, C), got {shape}")
    if channel_axis is None:
        return None
    if channel_axis != "auto":
        if len(shape) < 3:
            raise ValueError(f"channel_axis={channel_axis!r} needs three axes, but {name} has shape {shape}")
        return integer(channel_axis, "channel_axis", least=-len(shape), most=len(shape) - 1) % len(shape)
    if len(shape) == 2:
        return None
    if shape[-1] <= 4:
        return len(shape) - 1
    if shape[-2] > 4 * shape[-1]:
        raise ValueError(
            f"{name} of shape {shape} could be one image with {shape[-1]} channels or a batch of narrow "
            "images; pass channel_axis=-1 or channel_axis=None"
        )
    return None


def as_stack(
    image: ArrayLike, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto", name: str = "image"
) -> tuple[Array, Layout]:
    """A caller's image as (B, H, W, C), and the layout that undoes it. float16 becomes float32."""
    image = as_array(image, name)
    axis = find_channel_axis(shape := image.shape, channel_axis, name)
    if 0 in shape:
        raise ValueError(f"{name} must not be empty, got shape {shape}")
    if axis is not None and axis != image.ndim - 1:
        image = namespace(image).moveaxis(image, axis, -1)
    shape = (*shape, 1) if axis is None else image.shape
    if shape[-3] * shape[-2] >= 2**31:
        raise ValueError(f"{name} must have fewer than 2**31 pixels, got {shape[-3:-1]}; tile it with Dask")
    if has_alpha not in ("auto", True, False) and not isinstance(has_alpha, KnownAlpha):
        raise ValueError(f"has_alpha must be True, False or 'auto', got {has_alpha!r}")
    layout = Layout(shape[:-3], axis, image.dtype, has_alpha)
    if dtype_name(image.dtype) == "float16":
        image = cast(image, namespace(image).float32)
    return _reshaped(image, (-1, *shape[-3:])), layout


def as_planes(image: ArrayLike, name: str) -> tuple[Array, Layout]:
    """A map that has no channels (a mask, a response, labels) as (B, H, W)."""
    image = as_array(image, name)
    if image.ndim > 2 and 1 < image.shape[-1] <= 4 < image.shape[-2]:
        raise ValueError(f"{name} must have one value per pixel, but shape {image.shape} has channels")
    stack, layout = as_stack(image, -1 if image.ndim > 2 and image.shape[-1] == 1 else None, False, name)
    return stack[..., 0], layout.without_channels()


def as_binary(image: ArrayLike, name: str) -> tuple[Array, Layout]:
    """A map as (B, H, W) bool: true where it is neither zero nor NaN."""
    planes, layout = as_planes(image, name)
    return _truth(planes), layout


def _truth(x: Array) -> Array:
    return x if x.dtype == namespace(x).bool else (x > 0) | (x < 0)


def as_mask(mask: ArrayLike, stack: Array, layout: Layout, name: str = "mask") -> Array:
    """A caller's (H, W) or per-image mask as (B, H, W) bool, for a stack or planes."""
    mask = as_array(mask, name) if is_array(mask) else like(as_array(mask, name), stack)
    xp = namespace(stack, mask)
    size = tuple(stack.shape[1:3])
    if mask.shape not in (size, (*layout.batch, *size)):
        raise ValueError(f"{name} must have the image's shape {(*layout.batch, *size)}, got {mask.shape}")
    return xp.broadcast_to(xp.reshape(_truth(mask), (-1, *size)), (stack.shape[0], *size))


def per_image(value: ArrayLike, stack: Array, layout: Layout, name: str) -> Array:
    """One number, or one for each image, as (B,) float64 on the stack's device."""
    xp = namespace(stack)
    values = like(as_array(value, name), stack, xp.float64)
    if values.shape not in ((), layout.batch):
        raise ValueError(
            f"{name} must be a number, or one per image {layout.batch}; got shape {values.shape}"
        )
    return xp.broadcast_to(xp.reshape(values, (-1,)), (stack.shape[0],))


def split_rows(record: T, counts: list[int]) -> list[T]:
    """Cut (B, K, ...) arrays, alone or in a record, into one result of `counts[b]` rows per image."""
    return [map_arrays(_prefix(image, count), record) for image, count in enumerate(counts)]


def _prefix(image: int, count: int) -> Callable[[Array], Array]:
    return lambda column: column[image, :count, ...]
