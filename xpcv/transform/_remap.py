"""Warps by a map of positions."""

from xpcv._typing import (
    Array,
    ArrayLike,
    Border,
    ChannelAxis,
    DType,
    HasAlpha,
)
from xpcv.backend.arrays import as_array, is_array, like, namespace
from xpcv.backend.dtypes import cast, measurement_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.transform._sampling import (
    prepare,
    sample_at,
)


@public
def remap(
    image: ArrayLike,
    xy: ArrayLike,
    *,
    order: int = 1,
    border: Border = "constant",
    fill: ArrayLike = 0,
    dtype: DType | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Read an image at given positions.

    Each pixel is one interpolated sample, so blur first if the map shrinks the image by much.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    xy : array, shape (h, w, 2) or (..., h, w, 2)
        The source position of each pixel of the result. One that is not finite gives `fill`.
    order : {0, 1, 3}
        Nearest pixel, linear, or Keys' cubic interpolation.

    Returns
    -------
    remapped : array
        h by w, in the dtype of `image` unless `dtype` is given.

    Examples
    --------
    >>> import numpy
    >>> remap(numpy.array([[10.0, 20.0]]), [[(0.25, 0), (5, 0)]]).tolist()
    [[12.5, 0.0]]
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xy = as_array(xy, "xy") if is_array(xy) else like(as_array(xy, "xy"), stack)
    xp, dtype = namespace(stack, xy), layout.image_dtype(dtype, stack)
    if xy.ndim < 3 or xy.shape[-1] != 2 or xy.shape[:-3] not in ((), layout.batch) or 0 in xy.shape:
        raise ValueError(f"xy must have shape (H, W, 2), or that for each image; got {xy.shape}")
    xy = xp.reshape(cast(xy, measurement_dtype(xy)), (-1, *xy.shape[-3:]))
    layout = layout if order else layout._replace(has_alpha=False)  # the nearest pixel mixes nothing
    stack, result, dtype, fill = weigh_by_alpha(stack, layout, dtype, border, fill, blends_fill=False)
    stack, edge, fills = prepare(stack, order, border, fill, dtype)
    return result.restore(sample_at(stack, xy, order, edge, fills), dtype)
