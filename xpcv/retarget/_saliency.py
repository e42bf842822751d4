"""Where the eye goes, and cropping to it."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Shape
from xpcv.backend.arrays import device, namespace, to_numpy
from xpcv.backend.checks import image_shape
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_stack
from xpcv.backend.primitives import host_step
from xpcv.filters._integral import window_sums
from xpcv.filters._separable import blur_planes
from xpcv.segment._pixel_features import LEVELS, opponent_colors, read_pixels
from xpcv.transform._resize import resize_stack

_THUMBNAIL_SIDE = 96
_BORDER = 3  # pixels of the thumbnail
_CROP_SIDE = 512  # the place of a crop is chosen among about this many across


def _unlike_the_border(colors: Array) -> Array:
    """The Mahalanobis distances of (B, H, W, C) colours from those of the three closest sides, summed."""
    xp, (count, height, width, channels) = namespace(colors), colors.shape
    rows, columns = min(_BORDER, height), min(_BORDER, width)
    sides = (
        colors[:, :rows, ...],
        colors[:, -rows:, ...],
        colors[:, :, :columns, :],
        colors[:, :, -columns:, :],
    )
    floor = 0.05**2 * xp.eye(channels, dtype=colors.dtype, device=device(colors))
    distances = []
    for side in (xp.reshape(side, (count, -1, channels)) for side in sides):
        mean = xp.mean(side, axis=1, keepdims=True)
        precision = xp.linalg.inv((side - mean).mT @ (side - mean) / side.shape[1] + floor)
        offsets = xp.reshape(colors, (count, -1, channels)) - mean
        distances.append(xp.sqrt(xp.maximum(xp.sum(offsets @ precision * offsets, axis=2), 0.0)))
    each = xp.stack(distances)
    return xp.reshape(xp.sum(each, axis=0) - xp.max(each, axis=0), (count, height, width))


def _unlike_the_surround(colors: Array) -> Array:
    """Centre-surround differences at three scales."""
    xp, (count, height, width, channels) = namespace(colors), colors.shape
    planes = xp.reshape(xp.moveaxis(colors, 3, 1), (-1, height, width))
    steps = (blur_planes(planes, sigma) - blur_planes(planes, 4 * sigma) for sigma in (0.75, 1.5, 3.0))
    squares = xp.reshape(xp.stack(list(steps)) ** 2, (-1, count, channels, height, width))
    return xp.sum(xp.sqrt(xp.sum(squares, axis=2)), axis=0)


def _peak_of_one(planes: Array) -> Array:
    """Maps that hold nothing but rounding errors stay near 0."""
    xp = namespace(planes)
    return planes / xp.maximum(xp.max(xp.max(planes, axis=2), axis=1)[:, None, None], 0.01)


@host_step
def _cues(thumbnails: Array) -> Array:
    """The (B, H, W) saliency of (B, C, H, W) opponent colours."""
    xp = namespace(thumbnails)
    colors = xp.astype(xp.moveaxis(thumbnails, 1, 3), xp.float64) / LEVELS
    from_border = _peak_of_one(xp.astype(_unlike_the_border(colors), xp.float32))
    return blur_planes((from_border + _peak_of_one(_unlike_the_surround(colors))) ** 2, 1.0)


def _saliency(image: ArrayLike, channel_axis: ChannelAxis, has_alpha: HasAlpha) -> tuple[Array, Layout]:
    pixels = read_pixels(image, channel_axis, has_alpha, None)
    xp, (height, width) = namespace(pixels.planes), pixels.planes.shape[2:]
    zoom = min(1.0, _THUMBNAIL_SIDE / max(height, width))
    small = max(1, round(height * zoom)), max(1, round(width * zoom))
    planes = resize_stack(xp.reshape(opponent_colors(pixels), (-1, height, width, 1)), small)
    cues = _cues(xp.reshape(planes, (*pixels.planes.shape[:2], *small)))
    full = resize_stack(cues[..., None], (height, width))[..., 0]
    return _peak_of_one(full if pixels.valid is None else xp.where(pixels.valid, full, 0.0)), pixels.layout


@public
def saliency(image: ArrayLike, *, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto") -> Array:
    """Measure how much each pixel stands out.

    A colour stands out if it differs from its surroundings (Itti, Koch and Niebur 1998) and from the image's
    borders, which are mostly background (Zhang et al. 2015).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.

    Returns
    -------
    saliency : float32 array, shape (..., H, W)
        From 0 to 1.

    Examples
    --------
    >>> import numpy
    >>> found = saliency(numpy.pad(numpy.ones((5, 5)), 10))
    >>> bool(found[12, 12] > 0.9 > 0.1 > found[2, 2])
    True
    """
    planes, layout = _saliency(image, channel_axis, has_alpha)
    return layout.unbatch(planes)


def _best_corner(weights: Array, height: int, width: int) -> tuple[int, int]:
    """Of the windows that hold nearly the most weight, the one best centred on the fullest one's content."""
    xp = namespace(weights)
    held = window_sums(weights[None, ...], (height, width))[0, ...]
    y, x = (xp.arange(side, dtype=xp.float64, device=device(weights)) for side in weights.shape)
    top, left = divmod(int(xp.argmax(held)), held.shape[1])
    rows, columns = slice(top, top + height), slice(left, left + width)
    content, total = weights[rows, columns], held[top, left]
    if total > 0:
        middle_y, middle_x = xp.sum(content * y[rows, None]) / total, xp.sum(content * x[columns]) / total
    else:
        middle_y, middle_x = y[-1] / 2, x[-1] / 2
    offset = (y[: held.shape[0], None] + (height - 1) / 2 - middle_y) ** 2
    offset = offset + (x[: held.shape[1]] + (width - 1) / 2 - middle_x) ** 2
    return divmod(int(xp.argmin(xp.where(held >= 0.98 * total, offset, 1e300))), held.shape[1])


@public
def crop(
    image: ArrayLike, shape: Shape, *, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto"
) -> Array:
    """Crop to the window that holds the most saliency, centred on it where there is a choice.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    shape : (int, int)
        The window's height and width.

    Returns
    -------
    cropped : array
        Of `shape`, with the channels and dtype of `image`.

    Examples
    --------
    >>> import numpy
    >>> int(crop(numpy.pad(numpy.ones((4, 4)), ((20, 6), (5, 30))), (10, 10)).sum())
    16
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, (height, width) = namespace(stack), image_shape(shape)
    if height > stack.shape[1] or width > stack.shape[2]:
        raise ValueError(f"shape must fit in the image, {stack.shape[1:3]}; got {(height, width)}")
    step, windows = -(-max(stack.shape[1:3]) // _CROP_SIDE), []
    for index, weights in enumerate(to_numpy(_saliency(stack, -1, has_alpha)[0][:, ::step, ::step])):
        top, left = _best_corner(weights.astype("float64"), -(-height // step), -(-width // step))
        top, left = min(step * top, stack.shape[1] - height), min(step * left, stack.shape[2] - width)
        windows.append(stack[index, top : top + height, left : left + width, :])
    return layout.restore(xp.stack(windows), layout.dtype)
