"""From any image to the grey planes that detectors work on."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha
from xpcv.backend.alpha import hide_transparent
from xpcv.backend.arrays import dtype_name, is_host, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, is_float, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_mask, as_stack
from xpcv.backend.plans import planned
from xpcv.color._contrast import WHOLE_OFFSET

BT601 = (0.299, 0.587, 0.114)
_THOUSANDTHS = tuple(round(1000 * weight) for weight in BT601)


@op("gray")
def mix_channels(
    stack: Array, weights: tuple[float, ...], sum_dtype: str, scale: float, dtype: DType
) -> Array:
    """`scale` times the weighted sum of the first three channels, as (B, H, W) uint8, uint16 or floats."""
    xp = namespace(stack)
    red, green, blue = (xp.astype(stack[..., channel], getattr(xp, sum_dtype)) for channel in range(3))
    total = weights[0] * red + weights[1] * green + weights[2] * blue
    return cast(scale * cast(total, working_dtype(stack)), dtype)


def _mix_rgb(stack: Array, dtype: DType) -> Array:
    """Integers are summed exactly, in thousandths, so that no back end rounds them in its own way."""
    name = dtype_name(stack.dtype)
    if is_float(stack.dtype):
        return mix_channels(stack, BT601, name, 1.0, dtype)
    exact = "int32" if name.endswith("16") else dtype_name(working_dtype(stack))
    return mix_channels(stack, _THOUSANDTHS, exact, 0.001, dtype)


def luminance(stack: Array) -> Array:
    """(B, H, W) brightness, unrounded. Grey keeps its dtype; five or more bands are averaged."""
    xp = namespace(stack)
    if stack.shape[3] <= 2:
        return stack[..., 0]
    if stack.shape[3] <= 4:
        return _mix_rgb(stack, working_dtype(stack))
    return xp.mean(xp.astype(stack, working_dtype(stack)), axis=3)


def gray_planes(
    image: ArrayLike,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
    mask: ArrayLike | None = None,
    *,
    name: str = "image",
    centered: bool = False,
    narrow: bool = False,
) -> tuple[Array, Layout, Array | None]:
    """A caller's image as (B, H, W) float32 luminance that is NaN where masked out or transparent.

    Also returns the layout for results without channels, and which pixels count (None for all).
    `centered` shifts types wider than float32 by a typical value, so that a large offset costs no
    precision; it suits whatever depends on differences within one image only. With `narrow`, a grey
    uint8 or uint16 image on the host in which all pixels count stays as it is.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha, name)
    xp = namespace(stack)
    valid = None if mask is None else as_mask(mask, stack, layout)
    planes, layout = luminance(stack), layout.without_channels()
    if (
        narrow
        and valid is None
        and stack.shape[3] == 1
        and is_host(stack)
        and stack.dtype in (xp.uint8, xp.uint16)
    ):
        return planes, layout, None
    if centered and working_dtype(planes) == xp.float64:
        planes = xp.astype(planes, xp.float64, copy=False)
        offset = WHOLE_OFFSET.get()
        planes = planes - (
            typical_value(planes[:, *sparse_grid(planes.shape[1:])]) if offset is None else offset
        )
    valid, planes = hide_transparent(stack, has_alpha, valid, xp.astype(planes, xp.float32, copy=False))
    return planes, layout, valid


def sparse_grid(shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(None, None, side // 16 + 1) for side in shape)


def typical_value(samples: Array) -> Array:
    """The median of each image's `sparse_grid`, or 0 if that is not far from zero for the grid's spread."""
    xp = namespace(samples)
    grid = xp.reshape(samples, (samples.shape[0], -1))
    ordered = xp.sort(xp.where(xp.isfinite(grid), grid, 0.0), axis=1)
    size = grid.shape[1]
    median, spread = ordered[:, size // 2], ordered[:, size - 1 - size // 8] - ordered[:, size // 8]
    return xp.where(xp.abs(median) > 16 * spread, median, 0.0)[:, None, None]


@planned
@public
def to_gray(
    image: ArrayLike,
    *,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Convert an image to grey, by its BT.601 luminance.

    A second or fourth channel is dropped, and an image of five or more bands gives their mean.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.

    Returns
    -------
    gray : array, shape (..., H, W)
        In the dtype of `image`, unless `dtype` is given.

    Examples
    --------
    >>> import numpy
    >>> to_gray(numpy.array([[[255, 0, 0], [0, 255, 0]]], "uint8")).tolist()
    [[76, 150]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    dtype = layout.image_dtype(dtype, stack)
    if stack.shape[3] in (3, 4) and dtype_name(dtype) in ("uint8", "uint16"):
        gray = _mix_rgb(stack, dtype)
    else:
        gray = namespace(stack).asarray(luminance(stack), copy=stack.shape[3] <= 2)
    return layout.without_channels().restore(gray[..., None], dtype)
