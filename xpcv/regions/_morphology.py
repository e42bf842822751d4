"""Morphology by a disc, the pixels with x² + y² ≤ radius², on masks and on grey or colour images."""

import functools
import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import namespace
from xpcv.backend.borders import extend
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.weighting import weigh_by_alpha


@op("morphology")
def extreme_in_disc(stack: Array, growth: tuple[int, ...], greatest: bool) -> Array:
    """The greatest or least value, or NaN, in a symmetric shape round each pixel, as far as it is inside.

    `growth[i]` is how much further the shape's rows ±i reach than its rows ±(i + 1). Widening after each
    pair of rows, as in Horner's rule, costs O(radius) a pixel.
    """
    xp, (_, height, width, _) = namespace(stack), stack.shape
    picks = (xp.logical_and, xp.logical_or) if stack.dtype == xp.bool else (xp.minimum, xp.maximum)
    pick, extent = picks[greatest], len(growth) - 1
    tall, result = extend(stack, (extent, extent), (0, 0), "nearest"), stack
    for row, steps in enumerate(growth):
        above, below = (tall[:, top : top + height, ...] for top in (extent - row, extent + row))
        result = pick(result, pick(above, below))
        wide = extend(result, (0, 0), (steps, steps), "nearest")
        for left in range(2 * steps + 1 if steps else 0):
            result = pick(result, wide[:, :, left : left + width, :])
    return result


@functools.lru_cache(maxsize=64)
def _disc_growth(radius: float, height: int, width: int) -> tuple[int, ...]:
    half_widths = [
        min(width - 1, math.isqrt(int(radius**2) - y * y)) for y in range(min(height, int(radius) + 1))
    ]
    return tuple(inner - outer for inner, outer in zip(half_widths, [*half_widths[1:], 0], strict=True))


def _apply(
    image: ArrayLike, radius: float, channel_axis: ChannelAxis, has_alpha: HasAlpha, *dilations: bool
) -> Array:
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, (_, height, width, _) = namespace(stack), stack.shape
    radius = min(number(radius, "radius", least=0), height + width)
    growth = _disc_growth(radius, height, width)
    stack, result, dtype, _ = weigh_by_alpha(stack, layout, layout.dtype)
    for greatest in dilations:
        stack = extreme_in_disc(stack, growth, greatest)
    return result.restore(stack if stack.dtype == dtype else xp.astype(stack, dtype))


@public
def erode(
    image: ArrayLike, radius: float, *, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto"
) -> Array:
    """Take the minimum over a disc, which shrinks what is bright. The border erodes nothing.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : float
        The disc is the pixels with x² + y² ≤ radius².

    Returns
    -------
    result : array
        Same shape and dtype as `image`.

    Examples
    --------
    >>> import numpy
    >>> erode(numpy.array([[5, 5, 5, 0, 5]]), 1).tolist()
    [[5, 5, 0, 0, 0]]
    """
    return _apply(image, radius, channel_axis, has_alpha, False)


@public
def dilate(
    image: ArrayLike, radius: float, *, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto"
) -> Array:
    """Take the maximum over a disc, which grows what is bright.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : float
        The disc is the pixels with x² + y² ≤ radius².

    Returns
    -------
    result : array
        Same shape and dtype as `image`.

    Examples
    --------
    >>> import numpy
    >>> dilate(numpy.array([[0, 0, 0, 5, 0]]), 1).tolist()
    [[0, 0, 5, 5, 5]]
    """
    return _apply(image, radius, channel_axis, has_alpha, True)


@public
def opening(
    image: ArrayLike, radius: float, *, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto"
) -> Array:
    """Erode and then dilate, which removes the bright things that the disc does not fit into.

    `image - opening(image, radius)` is those things alone, on an even background.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : float
        The disc is the pixels with x² + y² ≤ radius².

    Returns
    -------
    result : array
        Same shape and dtype as `image`.

    Examples
    --------
    >>> import numpy
    >>> opening(numpy.array([[0, 5, 0, 5, 5, 5, 0]]), 1).tolist()
    [[0, 0, 0, 5, 5, 5, 0]]
    """
    return _apply(image, radius, channel_axis, has_alpha, False, True)


@public
def closing(
    image: ArrayLike, radius: float, *, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto"
) -> Array:
    """Dilate and then erode, which fills the dark gaps that the disc does not fit into.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : float
        The disc is the pixels with x² + y² ≤ radius².

    Returns
    -------
    result : array
        Same shape and dtype as `image`.

    Examples
    --------
    >>> import numpy
    >>> closing(numpy.array([[5, 0, 5, 0, 0, 0, 5]]), 1).tolist()
    [[5, 5, 5, 0, 0, 0, 5]]
    """
    return _apply(image, radius, channel_axis, has_alpha, True, False)
