"""Histograms of oriented gradients."""

import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.alpha import opaque_pixels
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import integer, within_limit
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_stack
from xpcv.color._gray import gray_planes

_CLIP = 0.2
TIE = 1.0001  # a later channel leads only by more than rounding


def color_or_gray(
    image: ArrayLike, channel_axis: ChannelAxis, has_alpha: HasAlpha, name: str = "image"
) -> tuple[Array, Layout]:
    """A caller's image as a uint8 or float32 stack of one channel or three, NaN where it is transparent."""
    stack, layout = as_stack(image, channel_axis, has_alpha, name)
    xp = namespace(stack)
    if stack.dtype == xp.uint8 and stack.shape[3] in (1, 3):
        return stack, layout
    if stack.shape[3] not in (3, 4):
        return gray_planes(image, channel_axis, has_alpha, centered=True)[0][..., None], layout
    colors = xp.astype(stack[..., :3], xp.float32, copy=False)
    if (shown := opaque_pixels(stack, has_alpha)) is not None:
        colors = xp.where(shown[..., None], colors, xp.nan)
    return colors, layout


def _strongest_gradient(stack: Array, tie: float) -> tuple[Array, Array, Array]:
    """Per pixel, twice the central differences of the channel that changes most, and their squared length."""
    xp, padded = namespace(stack), extend(stack, (1, 1), (1, 1))
    dx = dy = best = xp.zeros_like(stack[..., 0])
    for channel in xp.unstack(padded, axis=3):
        x = shifted(channel, 1, 0, 1) - shifted(channel, 1, 0, -1)
        y = shifted(channel, 1, 1, 0) - shifted(channel, 1, -1, 0)
        square = x * x + y * y
        leads = (square > tie * best) & (square < xp.inf)
        dx, dy, best = xp.where(leads, x, dx), xp.where(leads, y, dy), xp.where(leads, square, best)
    return dx, dy, best


def _pool(values: Array, cell: int) -> Array:
    """Share (B, R × cell, W) rows linearly between the two nearest of R cells, and transpose to (B, W, R)."""
    xp = namespace(values)
    count, height, width = values.shape
    offset = (xp.arange(cell, dtype=xp.float32, device=device(values)) + 0.5) / cell - 0.5
    weights = xp.stack([xp.maximum(-offset, 0.0), 1 - xp.abs(offset), xp.maximum(offset, 0.0)])
    before, own, after = xp.unstack(
        weights @ xp.reshape(values, (count, height // cell, cell, width)), axis=2
    )
    nothing = xp.zeros_like(own[:, :1, :])
    total = (
        own + xp.concat([before[:, 1:, :], nothing], axis=1) + xp.concat([nothing, after[:, :-1, :]], axis=1)
    )
    return xp.matrix_transpose(total)


@op("hog")
def cell_histograms(stack: Array, cell: int, bins: int, signed: bool, tie: float) -> Array:
    """(B, H // cell, W // cell, bins) float32 sums of gradient magnitude, for a stack from `color_or_gray`.

    Each pixel is shared linearly among two bins and four cells. Bin i is centred on (i + ½) / bins of half a
    turn, or of a whole one if `signed`. A missing gradient counts as none. There must be a whole cell.
    """
    xp = namespace(stack)
    height, width = (side // cell * cell for side in stack.shape[1:3])
    dx, dy, square = (
        each[:, :height, :width] for each in _strongest_gradient(xp.astype(stack, xp.float32), tie)
    )
    turns = xp.atan2(dy, dx) / (2 * math.pi if signed else math.pi)
    position, magnitude = (turns - xp.floor(turns)) * bins - 0.5, 0.5 * xp.sqrt(square)
    sums = []
    for center in range(bins):
        distance = xp.abs(position - center)
        weight = xp.maximum(1 - xp.minimum(distance, bins - distance), 0.0)
        sums.append(_pool(_pool(magnitude * weight, cell), cell))
    return xp.stack(sums, axis=3)


@op("hog")
def normalize_blocks(cells: Array, block: int, clip: float) -> Array:
    """Every block × block cells that fit as one vector: made of unit length, clipped, and made so again."""
    xp = namespace(cells)
    rows, columns = cells.shape[1] - block + 1, cells.shape[2] - block + 1
    parts = [cells[:, y : y + rows, x : x + columns, :] for y in range(block) for x in range(block)]
    blocks = xp.concat(parts, axis=3)
    blocks = xp.minimum(blocks, clip * xp.sqrt(xp.sum(blocks * blocks, axis=3, keepdims=True)))
    length = xp.sqrt(xp.sum(blocks * blocks, axis=3, keepdims=True))
    return blocks / xp.where(length > 0, length, 1.0)


@public
def hog(
    image: ArrayLike,
    *,
    cell: int = 8,
    block: int = 2,
    bins: int = 9,
    signed: bool = False,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Compute histograms of oriented gradients (Dalal and Triggs, 2005).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        In colour, each pixel takes the gradient of its strongest channel. Missing pixels add nothing.
    cell : int
        The side of a cell, in pixels.
    block : int
        The side of a block, in cells. There is a block at every cell where one fits.
    bins : int
        The number of directions, which run from +x toward +y.
    signed : bool
        Whether the bins divide a whole turn, or half of one.

    Returns
    -------
    blocks : float array, shape (..., rows, columns, block² × bins)
        Normalised by L2-Hys. A block's values run by cell row, cell column and bin.

    Examples
    --------
    >>> import numpy
    >>> hog(numpy.zeros((128, 64))).shape
    (15, 7, 36)
    """
    stack, layout = color_or_gray(image, channel_axis, has_alpha)
    xp = namespace(stack)
    cell, block = integer(cell, "cell", least=1, most=4096), integer(block, "block", least=1, most=64)
    bins = integer(bins, "bins", least=2, most=360)
    dtype = xp.float64 if layout.dtype == xp.float64 else xp.float32
    rows, columns = (max(0, side // cell - block + 1) for side in stack.shape[1:3])
    within_limit("XPCV_MAX_BINS", rows * columns * block**2 * bins, "the number of HOG values in an image")
    if rows == 0 or columns == 0:
        shape = (*layout.batch, rows, columns, block**2 * bins)
        return xp.zeros(shape, dtype=dtype, device=device(stack))
    blocks = normalize_blocks(cell_histograms(stack, cell, bins, bool(signed), TIE), block, _CLIP)
    return layout.unbatch(xp.astype(blocks, dtype, copy=False))
