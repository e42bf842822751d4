"""Corners: the peaks of a response, moved to where their edges meet."""

import math
from typing import Literal

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import choice, integer
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import split_rows
from xpcv.backend.primitives import chunks, gather
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features._harris import checked_k, corner_response, min_response, response_power
from xpcv.features._keypoints import Keypoints, no_descriptors
from xpcv.features._peaks import checked_distance, find_peaks, refine_peaks
from xpcv.features._structure_tensor import MIN_GRADIENT
from xpcv.filters._taps import checked_sigma, gaussian_taps

# Edges that miss their junction by this many pixels on average are trusted fully, and not at all.
_SCATTER_LIMITS = (0.8, 1.1)
_MAX_PATCH_RADIUS = 16
# Harris's response with this k is negative where the eigenvalues differ a hundredfold, as along an edge.
_STRAIGHT = 0.01


def _toward_junction(patches: Array, start: Array, sigma: float, limits: tuple[float, float]) -> Array:
    """From `start`, the step to the point nearest to all the edges in (..., S, S) patches (Förstner, 1987).

    `start` is relative to the patches' centres. The step is 0 where the edges do not meet, as in texture.
    """
    xp = namespace(patches)
    falling = patches[..., 1:, 1:] - patches[..., :-1, :-1]
    rising = patches[..., :-1, 1:] - patches[..., 1:, :-1]
    gx, gy = falling + rising, falling - rising
    offsets = xp.arange(gx.shape[-1], dtype=gx.dtype, device=device(gx)) - (gx.shape[-1] - 1) / 2
    x, y = offsets - start[..., 0, None, None], offsets[:, None] - start[..., 1, None, None]
    weight = xp.exp(x * x * (-0.5 / sigma**2)) * xp.exp(y * y * (-0.5 / sigma**2))
    residual, weighted_x, weighted_y = gx * x + gy * y, weight * gx, weight * gy
    xx, xy, yy, pull_x, pull_y, squares = (
        xp.sum(product, axis=(-2, -1))
        for product in (
            *(weighted_x * gx, weighted_x * gy, weighted_y * gy),
            *(weighted_x * residual, weighted_y * residual, weight * residual * residual),
        )
    )
    determinant = xx * yy - xy * xy
    dx, dy = (yy * pull_x - xy * pull_y) / determinant, (xx * pull_y - xy * pull_x) / determinant
    scatter = xp.sqrt(xp.abs(squares - dx * pull_x - dy * pull_y) / (xx + yy))
    trust = clamp((limits[1] - scatter) / (limits[1] - limits[0]), 0.0, 1.0)
    trust *= clamp(sigma + 1 - xp.hypot(dx, dy), 0.0, 1.0)
    step = trust[..., None] * xp.stack([dx, dy], axis=-1)
    return xp.where(xp.isfinite(step), step, 0.0)


@op("corners")
def locate_junctions(
    planes: Array,
    unit: Array,
    response: Array,
    pixels: Array,
    sigma: float,
    radius: int,
    limits: tuple[float, float],
) -> Array:
    """The response peaks inside a corner. This gives the (B, K, 2) tips of the corners at those `pixels`."""
    xp, (images, height, width) = namespace(planes), planes.shape
    xy, pixels = refine_peaks(response, pixels), xp.maximum(pixels, 0)
    x, y = pixels % width, pixels // width
    offsets = xp.arange(-radius, radius + 1, device=device(planes))
    first_row = xp.arange(images, device=device(planes))[:, None, None] * height
    start = xp.astype(xy - xp.astype(xp.stack([x, y], axis=2), xp.float64), xp.float32)
    steps = xp.zeros_like(start)
    for part in chunks(xy.shape[1], images * offsets.shape[0] ** 2, 2**20):
        rows = first_row + clamp(y[:, part, None] + offsets, 0, height - 1)
        columns = clamp(x[:, part, None] + offsets, 0, width - 1)
        patches = gather(xp.reshape(planes, (-1,)), rows[..., None] * width + columns[..., None, :])
        steps[:, part, :] = _toward_junction(
            patches / unit[:, None, None, None], start[:, part, :], sigma, limits
        )
    return xy + xp.astype(steps, xp.float64)


@public
def corners(
    image: ArrayLike,
    *,
    count: int | None = None,
    method: Literal["harris", "shi_tomasi"] = "harris",
    sigma: float = 1.0,
    k: float = 0.04,
    threshold: float | None = None,
    min_distance: int = 3,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Keypoints]:
    """Find corners, at sub-pixel positions.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    count : int, optional
        Keep at most this many.
    method : {"harris", "shi_tomasi"}
        The response of Harris and Stephens (1988), or the lesser eigenvalue (Shi and Tomasi, 1994).
    sigma : float
        The standard deviation of the Gaussian window, in pixels.
    k : float
        Harris's constant, from 0 to 0.25.
    threshold : float, optional
        The least response, in the fourth or second power of the image's units. By default that of a corner
        with 4% of the image's contrast, and more than its noise or a straight edge gives.
    min_distance : int
        A corner's response leads all within this many rows and columns.
    mask : bool array, shape (H, W) or (..., H, W), optional
        True where the image counts. The mask's outline, like the image's, makes no corner.

    Returns
    -------
    corners : Keypoints, or a list of them for a batch
        Strongest first.

    Examples
    --------
    >>> import numpy
    >>> board = numpy.kron(numpy.eye(2), numpy.ones((12, 12)))
    >>> corners(board).xy.round(2).tolist()
    [[11.5, 11.5]]
    """
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, centered=True)
    xp, sigma, k = namespace(planes), checked_sigma(sigma), checked_k(k)
    count = None if count is None else integer(count, "count")
    radius = checked_distance(min_distance, planes)
    harris_k = k if choice(method, "method", ("harris", "shi_tomasi")) == "harris" else None

    unit, taps = measure_contrast(planes, MIN_GRADIENT).threshold, gaussian_taps(sigma)
    response, allowed = corner_response(planes, unit, taps, harris_k), None
    if threshold is None and harris_k is None:
        allowed = corner_response(planes, unit, taps, _STRAIGHT) > 0
    floor = min_response(unit, harris_k, threshold)
    found = find_peaks(response, floor, radius, count, margin=math.ceil(2 * sigma) + 1, allowed=allowed)

    patch_radius = min(_MAX_PATCH_RADIUS, math.ceil(3 * sigma) + 2)
    xy = locate_junctions(planes, unit, response, found.pixels, sigma + 1, patch_radius, _SCATTER_LIMITS)
    strength = found.values * unit[:, None] ** response_power(harris_k)
    scale = xp.full_like(strength, sigma)
    points = Keypoints(xy, scale, xp.zeros_like(scale), strength, no_descriptors(scale))
    return layout.ragged(split_rows(points, found.counts))
