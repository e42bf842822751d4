"""Graph-based segmentation. The merges are sequential, and run on the host."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import cache_chunks, on_host
from xpcv.filters._separable import blur_known, blur_planes
from xpcv.filters._taps import checked_sigma
from xpcv.regions._label import connected_components
from xpcv.segment._pixel_features import read_pixels

_NEIGHBORS = (0, 2), (1, 0), (1, 1), (1, 2)  # row and column, in planes with a margin to the left


def _edge_weights(planes: Array) -> Array:
    """(H, W, 4) colour distances to the right, lower left, below and lower right, from (C, H, W) planes."""
    xp, (channels, height, width) = namespace(planes), planes.shape
    padded = xp.full((channels, height + 1, width + 2), xp.nan, dtype=planes.dtype, device=device(planes))
    padded[:, :height, 1:-1] = planes
    weights = xp.empty((height, width, 4), dtype=planes.dtype, device=device(planes))
    for rows in cache_chunks(height, channels * width, planes):
        for index, (y, x) in enumerate(_NEIGHBORS):
            other = padded[:, rows.start + y : rows.stop + y, x : x + width]
            weights[rows, :, index] = xp.sum((other - planes[:, rows, :]) ** 2, axis=0)
    return xp.sqrt(weights)


@public
def felzenszwalb(
    image: ArrayLike,
    *,
    scale: float | None = None,
    sigma: float = 0.8,
    min_area: int | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Join regions whose border is no stronger than their insides (Felzenszwalb and Huttenlocher 2004).

    Neighbouring regions merge if the least difference between them is below, for both, the greatest that
    was needed to hold the region together plus `scale` / its size.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    scale : float, optional
        In the image's units; more gives larger regions. The default is the image's contrast.
    sigma : float
        The standard deviation of the blur beforehand, in pixels.
    min_area : int, optional
        Regions of fewer pixels join a neighbour. The default is 20, or a 4,000th of a large image.

    Returns
    -------
    labels : int32 array, shape (..., H, W)
        From 1, with 0 for missing pixels.

    Examples
    --------
    >>> import numpy
    >>> felzenszwalb(numpy.array([[0, 0, 9, 9, 9, 9]] * 3), sigma=0, min_area=1)[0].tolist()
    [1, 1, 2, 2, 2, 2]
    """
    sigma, scale = checked_sigma(sigma), None if scale is None else number(scale, "scale", least=0)
    pixels = read_pixels(image, channel_axis, has_alpha, mask)
    xp, (_, _, height, width) = namespace(pixels.planes), pixels.planes.shape
    min_size = (
        max(20, height * width // 4000) if min_area is None else integer(min_area, "min_area", most=2**31)
    )
    blur, roots = blur_planes if pixels.valid is None else blur_known, []
    for planes, span in zip(
        xp.unstack((pixels.planes - pixels.low) / pixels.span), xp.unstack(pixels.span), strict=True
    ):
        relative = 1.0 if scale is None else scale / float(span[0, 0, 0])
        roots.append(
            on_host(
                "segment.felzenszwalb.merge_graph", _edge_weights(blur(planes, sigma)), relative, min_size
            )
            + 1
        )
    labels = xp.stack(roots) if pixels.valid is None else xp.where(pixels.valid, xp.stack(roots), 0)
    return pixels.layout.unbatch(connected_components(labels, 8))
