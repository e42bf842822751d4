"""Blobs at their characteristic scale, where the normalised Laplacian is extreme."""

import math
from typing import Literal

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.constants import table
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather
from xpcv.color._contrast import Gains
from xpcv.features._detections import Extrema, as_keypoints, prepare_scene, strongest_first
from xpcv.features._extrema import detect_extrema
from xpcv.features._keypoints import Keypoints
from xpcv.features._scale_space import LAYERS, Grid, first_layer
from xpcv.features._sift import patches_around
from xpcv.features._structure_tensor import ROUNDING

_MIN_CONTRAST = 0.05  # a Gaussian spot's response is half its height
_NOISE_RESPONSE = 5.5 * 0.4  # 5.5 deviations of the normalised Laplacian of unit noise, at σ = 1
# The difference of two layers is this multiple of the normalised Laplacian midway between them.
_LAPLACIAN_PER_DIFFERENCE = LAYERS / math.log(2)
# The finest σ that a doubled image shows is 1. A blur of this variance lifts a spot of σ 0.7 to that.
_EXTRA_VARIANCE = 0.6
_MIN_UNDOUBLED_SIGMA = 2.0


def _curves_one_way(pyramid: Array, grid: Grid, found: Extrema) -> Array:
    """Whether the determinant of the Hessian is positive.

    The Laplacian of a spot has a ring of the other sign, in which noise makes extrema. Those are saddles.
    """
    xp, (planes, frames) = namespace(pyramid), patches_around(grid, found, None, 1.0)
    start, height, width = (planes[:, i, None, None] for i in range(3))
    x, y = (xp.astype(xp.round(frames[:, i, None, None]), xp.int64) for i in range(2))
    offsets = table((-1, 0, 1), "int64", pyramid)
    near = gather(
        pyramid, start + clamp(y + offsets[:, None], 0, height - 1) * width + clamp(x + offsets, 0, width - 1)
    )
    near = xp.astype(near, xp.float64)
    xx, yy = (line[:, 0] + line[:, 2] - 2 * line[:, 1] for line in (near[:, 1, :], near[:, :, 1]))
    return 16 * xx * yy > (near[:, 0, 0] + near[:, 2, 2] - near[:, 0, 2] - near[:, 2, 0]) ** 2


@public
def blobs(
    image: ArrayLike,
    *,
    method: Literal["log", "dog"] = "log",
    polarity: Literal["both", "bright", "dark"] = "both",
    count: int | None = None,
    threshold: float | None = None,
    min_sigma: float = 0.6,
    max_sigma: float | None = None,
    edge_ratio: float = 10.0,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Keypoints]:
    """Find spots and their sizes, as the extrema of σ²∇² over position and scale (Lindeberg, 1998).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    method : {"log", "dog"}
        The Laplacian of Gaussians, or their difference, which is quicker.
    polarity : {"both", "bright", "dark"}
        Which spots to keep.
    count : int, optional
        Keep at most this many.
    threshold : float, optional
        The least response. By default 5% of the image's contrast, and more than its noise gives.
    min_sigma, max_sigma : float
        The scales to report. From a `min_sigma` of 2 the search is four times as quick.
    edge_ratio : float
        Drop extrema whose principal curvatures differ by more than this factor.

    Returns
    -------
    blobs : Keypoints, or a list of them for a batch
        Strongest first. `scale` is the σ of a Gaussian spot, or the radius of a disc over √2. `response` is
        |σ²∇²|, which is half the height of a Gaussian spot.

    Examples
    --------
    >>> import numpy
    >>> y, x = numpy.mgrid[:64, :64]
    >>> found = blobs(numpy.exp(-((x - 30) ** 2 + (y - 25) ** 2) / 32))
    >>> found.xy.round(1).tolist(), found.scale.round().tolist()
    ([[30.0, 25.0]], [4.0])
    """
    choice(method, "method", ("log", "dog"))
    choice(polarity, "polarity", ("both", "bright", "dark"))
    count = None if count is None else integer(count, "count")
    edge_ratio = number(edge_ratio, "edge_ratio", above=1)
    min_sigma = number(min_sigma, "min_sigma", least=0)
    max_sigma = 1e30 if max_sigma is None else number(max_sigma, "max_sigma", least=min_sigma)
    scene = prepare_scene(
        image,
        mask,
        channel_axis,
        has_alpha,
        Gains(_MIN_CONTRAST if threshold is None else 0.0, 0.0, ROUNDING),
    )
    xp, level = namespace(scene.planes), scene.contrast.threshold
    if threshold is not None:
        level = xp.maximum(level, number(threshold, "threshold", least=0))

    doubled, extra = min_sigma < _MIN_UNDOUBLED_SIGMA, _EXTRA_VARIANCE if min_sigma < 1 else 0.0
    gain, shift = (1.0, 1.0) if method == "log" else (_LAPLACIAN_PER_DIFFERENCE, 2 ** (0.5 / LAYERS))
    base, grid = first_layer(scene.planes, doubled, extra), Grid.over(scene.planes, doubled)
    faintest = level * ((1 - extra) / gain)  # the extra blur dims a spot that it lifts to σ = 1 by this much
    pyramid, found, _ = detect_extrema(base, grid, faintest, edge_ratio, None, laplacian=method == "log")

    keep = _curves_one_way(pyramid, grid, found)

    # Noise is judged as it was seen, and the spot as it was before the extra blur.
    seen_scale, seen_value = found.scale * shift, found.value * gain
    scale = xp.sqrt(seen_scale**2 - extra)
    found = found._replace(scale=scale, value=seen_value * (seen_scale / scale) ** 2)
    keep &= (scale >= min_sigma) & (scale <= max_sigma) & (xp.abs(found.value) > xp.take(level, found.image))
    if threshold is None:
        keep &= xp.abs(seen_value) * seen_scale > _NOISE_RESPONSE * xp.take(scene.contrast.noise, found.image)
    if polarity != "both":
        keep &= found.value < 0 if polarity == "bright" else found.value > 0
    found = strongest_first(found._replace(value=xp.where(keep, found.value, 0.0)))
    return as_keypoints(found, found.value != 0, scene, count)
