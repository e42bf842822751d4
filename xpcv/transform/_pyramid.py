"""Gaussian pyramids."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import integer
from xpcv.backend.dtypes import is_float, round_into
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import copy_in_plan, planned_chain
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.transform._resize import halve
from xpcv.transform._sampling import sampled_form

_MIN_PYRAMID_SIDE = 16


@planned_chain
@public
def pyramid(
    image: ArrayLike,
    *,
    levels: int | None = None,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> list[Array]:
    """Build a Gaussian pyramid (Burt and Adelson 1983).

    Pixel (x, y) of a level lies at (2x, 2y) of the one before, and odd sides round up.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    levels : int, optional
        How many, counting the image itself. By default they end before a side falls below 16.

    Returns
    -------
    levels : list of arrays
        The image, and then its halvings.

    Examples
    --------
    >>> import numpy
    >>> [level.shape for level in pyramid(numpy.zeros((65, 100)))]
    [(65, 100), (33, 50), (17, 25)]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, dtype = namespace(stack), layout.image_dtype(dtype, stack)
    if levels is None:
        levels = max(1, ((min(stack.shape[1:3]) - 1) // (_MIN_PYRAMID_SIDE - 1)).bit_length())
    found = [layout.restore(copy_in_plan(stack), dtype)]
    stack, result, dtype, _ = weigh_by_alpha(stack, layout, dtype)
    level = sampled_form(stack, 1, stack.dtype if dtype != xp.float64 else dtype)
    for _ in range(integer(levels, "levels", least=1, most=32) - 1):
        level = halve(level)
        found.append(result.restore(level if is_float(dtype) else round_into(level, dtype), dtype))
    return found
