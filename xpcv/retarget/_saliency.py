"""Where the eye goes, and cropping to it."""

from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import image_shape
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.filters._integral import window_sums
from xpcv.filters._separable import blur_planes
from xpcv.segment._pixel_features import LEVELS, opponent_colors, read_pixels
from xpcv.transform._resize import resize_stack

_SIDE = 96
_RIM = 3


def _unlike_the_border(colors: Array) -> Array:
    """The Mahalanobis distances of (B, H, W, C) colours from those of the three closest sides, summed."""
    xp, (count, height, width, channels) = namespace(colors), colors.shape
    rows, columns = min(_RIM, height), min(_RIM, width)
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
    return sum(
        xp.sqrt(xp.sum(xp.reshape(step**2, (count, channels, height, width)), axis=1)) for step in steps
    )


def _peak_of_one(planes: Array) -> Array:
    """Maps that hold nothing but rounding errors stay near 0."""
    xp = namespace(planes)
    return planes / xp.maximum(xp.max(planes, axis=(1, 2), keepdims=True), 0.01)


def _saliency(image: Any, channel_axis: ChannelAxis) -> tuple[Array, Any]:
    pixels = read_pixels(image, channel_axis, None)
    xp, (height, width) = namespace(pixels.planes), pixels.planes.shape[2:]
    zoom = min(1.0, _SIDE / max(height, width))
    small = max(1, round(height * zoom)), max(1, round(width * zoom))
    planes = resize_stack(xp.reshape(opponent_colors(pixels), (-1, height, width, 1)), small)
    colors = xp.moveaxis(xp.reshape(planes, (*pixels.planes.shape[:2], *small)), 1, 3)
    colors = xp.astype(colors, xp.float64) / LEVELS
    cues = _peak_of_one(xp.astype(_unlike_the_border(colors), xp.float32)) + _peak_of_one(
        _unlike_the_surround(colors)
    )
    full = resize_stack(blur_planes(cues * cues, 1.0)[..., None], (height, width))[..., 0]
    return _peak_of_one(full if pixels.valid is None else xp.where(pixels.valid, full, 0.0)), pixels.layout


@public
def saliency(image: Any, *, channel_axis: ChannelAxis = "auto") -> Array:
    """How much each pixel stands out, as (..., H, W) float32 in 0–1.

    A colour stands out if it differs from its surroundings (Itti, Koch and Niebur 1998) and from the
    picture's borders, which are mostly background (Zhang et al. 2015).

    >>> import numpy
    >>> found = saliency(numpy.pad(numpy.ones((5, 5)), 10))
    >>> bool(found[12, 12] > 0.9 > 0.1 > found[2, 2])
    True
    """
    planes, layout = _saliency(image, channel_axis)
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
def crop(image: Any, shape: Any, *, channel_axis: ChannelAxis = "auto") -> Array:
    """The window of `shape`, (H, W), that holds the most saliency, centred on it where there is a choice.

    >>> import numpy
    >>> int(crop(numpy.pad(numpy.ones((4, 4)), ((20, 6), (5, 30))), (10, 10)).sum())
    16
    """
    stack, layout = as_stack(image, channel_axis)
    xp, (height, width) = namespace(stack), image_shape(shape)
    if height > stack.shape[1] or width > stack.shape[2]:
        raise ValueError(f"shape must fit in the image, {stack.shape[1:3]}; got {(height, width)}")
    windows = []
    for index, weights in enumerate(xp.unstack(_saliency(stack, -1)[0])):
        top, left = _best_corner(xp.astype(weights, xp.float64), height, width)
        windows.append(stack[index, top : top + height, left : left + width, :])
    return layout.restore(xp.stack(windows), layout.dtype)
