"""Sobel's edge detector."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import namespace
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.color._gray import gray_planes
from xpcv.edges._canny import default_high, gradient_magnitude
from xpcv.edges._hysteresis import (
    Threshold,
    as_threshold,
    per_plane,
)
from xpcv.filters._separable import sobel_pair


@op("sobel")
def steep_pixels(planes: Array, level: Threshold) -> Array:
    """Where Sobel's gradient of `gray_planes` is finite and above `level`."""
    magnitude = gradient_magnitude(*sobel_pair(planes))
    return (magnitude > per_plane(level)) & namespace(planes).isfinite(magnitude)


@public
def sobel(
    image: ArrayLike,
    *,
    threshold: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Find edges by thresholding the Sobel gradient of the luminance. They are not thinned.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    threshold : float or array of shape (...), optional
        In the image's units per pixel. The default follows its contrast and noise, as `auto_thresholds` does.

    Returns
    -------
    edges : bool array, shape (..., H, W)
        True on the edges.

    Examples
    --------
    >>> import numpy
    >>> sobel(numpy.array([[0, 0, 0, 9, 9, 9]]), threshold=4).astype(int).tolist()
    [[0, 0, 1, 1, 0, 0]]
    """
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, centered=True, narrow=True)
    if threshold is None:
        level: Threshold = 1.0, default_high(planes, 0.0)
    else:
        level = as_threshold(threshold, planes, layout, "threshold")
    return layout.unbatch(steep_pixels(planes, level))
