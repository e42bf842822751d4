"""Morphology by a disc or any footprint, on masks and on grey or colour images."""

import functools
import itertools
import math
from collections.abc import Callable

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import as_array, device, namespace, to_numpy
from xpcv.backend.borders import extend, margins
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import integer_limits, is_float
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.filters._taps import checked_window


def _picker(stack: Array, greatest: bool) -> Callable[[Array, Array], Array]:
    xp = namespace(stack)
    return ((xp.logical_and, xp.logical_or) if stack.dtype == xp.bool else (xp.minimum, xp.maximum))[greatest]


@op("morphology")
def extreme_in_disc(stack: Array, growth: tuple[int, ...], greatest: bool) -> Array:
    """The greatest or least value, or NaN, in a symmetric shape round each pixel, as far as it is inside.

    `growth[i]` is how much further the shape's rows ±i reach than its rows ±(i + 1). Widening after each
    pair of rows, as in Horner's rule, costs O(radius) a pixel.
    """
    _, height, width, _ = stack.shape
    pick, extent = _picker(stack, greatest), len(growth) - 1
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


def _footprint_rows(footprint: ArrayLike) -> list[list[bool]]:
    given = to_numpy(as_array(footprint, "footprint"))
    if given.shape == (2,):
        height, width = checked_window(given.tolist(), "footprint")
        return [[True] * width] * height
    if given.ndim != 2 or not given.any():
        raise ValueError(
            f"footprint must be (height, width), or a 2-D array with a true element; got shape {given.shape}"
        )
    checked_window(given.shape, "footprint")
    return (given != 0).tolist()


def _growth_of(rows: list[list[bool]]) -> tuple[int, ...] | None:
    """The `growth` of a footprint that `extreme_in_disc` can take, such as a box, a diamond or a cross."""
    middle, halves = len(rows[0]) // 2, [sum(row) // 2 for row in rows[len(rows) // 2 :]]
    growth = tuple(inner - outer for inner, outer in itertools.pairwise([*halves, 0]))
    ideal = [
        [False] * (middle - half) + [True] * (2 * half + 1) + [False] * (middle - half) for half in halves
    ]
    return growth if min(growth) >= 0 and rows == ideal[:0:-1] + ideal else None


def _extreme_in_footprint(stack: Array, rows: list[list[bool]], greatest: bool) -> Array:
    """Each run of a row is two overlapping runs whose length is a power of two. Dilation reflects."""
    xp, (count, height, width, channels) = namespace(stack), stack.shape
    pick = _picker(stack, greatest)
    limits = (
        (-math.inf, math.inf)
        if is_float(stack.dtype)
        else (False, True)
        if stack.dtype == xp.bool
        else integer_limits(stack.dtype)
    )
    top, left = margins(len(rows))[greatest], margins(len(rows[0]))[greatest]
    runs: dict[int, list[tuple[int, int]]] = {}
    for y, row in enumerate([row[::-1] for row in rows[::-1]] if greatest else rows):
        ends = [x for x, (a, b) in enumerate(itertools.pairwise([False, *row, False])) if a != b]
        for first, stop in zip(ends[::2], ends[1::2], strict=True):
            power = (stop - first).bit_length() - 1
            runs.setdefault(power, []).extend((y, x) for x in {first, stop - 2**power})
    shape = count, height + len(rows) - 1, width + len(rows[0]) - 1, channels
    spans = xp.full(shape, limits[not greatest], dtype=stack.dtype, device=device(stack))
    spans[:, top : top + height, left : left + width, :] = stack
    result = xp.full_like(stack, limits[not greatest])
    for power in range(max(runs) + 1):
        if step := 2**power // 2:
            spans = pick(spans[:, :, :-step, :], spans[:, :, step:, :])
        for y, x in runs.get(power, ()):
            result = pick(result, spans[:, y : y + height, x : x + width, :])
    return result


def _apply(
    image: ArrayLike,
    radius: float | None,
    footprint: ArrayLike | None,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
    *dilations: bool,
) -> Array:
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, (_, height, width, _) = namespace(stack), stack.shape
    if (radius is None) == (footprint is None):
        raise ValueError("exactly one of radius and footprint must be given")
    rows = [] if footprint is None else _footprint_rows(footprint)
    growth = (
        _growth_of(rows)
        if rows
        else _disc_growth(min(number(radius, "radius", least=0), height + width), height, width)
    )
    stack, result, dtype, _ = weigh_by_alpha(stack, layout, layout.dtype)
    for greatest in dilations:
        stack = (
            extreme_in_disc(stack, growth, greatest)
            if growth
            else _extreme_in_footprint(stack, rows, greatest)
        )
    return result.restore(stack if stack.dtype == dtype else xp.astype(stack, dtype))


@planned
@public
def erode(
    image: ArrayLike,
    radius: float | None = None,
    *,
    footprint: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Take the minimum over a disc, which shrinks what is bright. The border erodes nothing.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : float, optional
        The disc is the pixels with x² + y² ≤ radius².
    footprint : 2-D bool array or (int, int), optional
        In place of a disc, any shape, or the height and width of a box. Element `side // 2` is its origin.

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
    return _apply(image, radius, footprint, channel_axis, has_alpha, False)


@planned
@public
def dilate(
    image: ArrayLike,
    radius: float | None = None,
    *,
    footprint: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Take the maximum over a disc, which grows what is bright.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : float, optional
        The disc is the pixels with x² + y² ≤ radius².
    footprint : 2-D bool array or (int, int), optional
        In place of a disc, any shape, or the height and width of a box. Element `side // 2` is its origin.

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
    return _apply(image, radius, footprint, channel_axis, has_alpha, True)


@public
def opening(
    image: ArrayLike,
    radius: float | None = None,
    *,
    footprint: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Erode and then dilate, which removes the bright things that the disc does not fit into.

    `image - opening(image, radius)` is those things alone, on an even background.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : float, optional
        The disc is the pixels with x² + y² ≤ radius².
    footprint : 2-D bool array or (int, int), optional
        In place of a disc, any shape, or the height and width of a box. Element `side // 2` is its origin.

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
    return _apply(image, radius, footprint, channel_axis, has_alpha, False, True)


@public
def closing(
    image: ArrayLike,
    radius: float | None = None,
    *,
    footprint: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Dilate and then erode, which fills the dark gaps that the disc does not fit into.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : float, optional
        The disc is the pixels with x² + y² ≤ radius².
    footprint : 2-D bool array or (int, int), optional
        In place of a disc, any shape, or the height and width of a box. Element `side // 2` is its origin.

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
    return _apply(image, radius, footprint, channel_axis, has_alpha, True, False)
