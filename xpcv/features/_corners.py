"""Corners as points."""

import math
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import split_rows
from xpcv.backend.primitives import chunks, gather
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features._harris import checked_k, corner_response, least_gradient
from xpcv.features._keypoints import Keypoints
from xpcv.features._peaks import Peaks, local_maxima, refine_peaks, row_counts, strongest
from xpcv.filters._taps import checked_sigma, gaussian_taps

# Edges that miss their junction by this many pixels on average are trusted fully, and not at all.
_SHARP, _VAGUE = 0.8, 1.1
# Harris's response with this k is negative where the eigenvalues differ a hundredfold, as along an edge.
_STRAIGHT = 0.01


def away_from_border(chosen: Array, margin: int) -> Array:
    """Clear the outer `margin` pixels of (B, H, W) bools, in place."""
    _, height, width = chosen.shape
    rows, columns = min(margin, height), min(margin, width)
    chosen[:, :rows, :] = chosen[:, height - rows :, :] = False
    chosen[:, :, :columns] = chosen[:, :, width - columns :] = False
    return chosen


def _toward_junction(patches: Array, start: Array, sigma: float) -> Array:
    """From `start`, the step to the point nearest to all the edges in (..., S, S) patches (Förstner, 1987).

    `start` is relative to the patches' centres. The step is 0 where the edges do not meet, as in texture.
    """
    xp = namespace(patches)
    falling, rising = (
        patches[..., 1:, 1:] - patches[..., :-1, :-1],
        patches[..., :-1, 1:] - patches[..., 1:, :-1],
    )
    gx, gy = falling + rising, falling - rising
    offsets = xp.arange(gx.shape[-1], dtype=gx.dtype, device=device(gx)) - (gx.shape[-1] - 1) / 2
    x, y = offsets - start[..., 0, None, None], offsets[:, None] - start[..., 1, None, None]
    weight = xp.exp(x * x * (-0.5 / sigma**2)) * xp.exp(y * y * (-0.5 / sigma**2))
    miss, weighted_x, weighted_y = gx * x + gy * y, weight * gx, weight * gy
    xx, xy, yy, pull_x, pull_y, misses = (
        xp.sum(product, axis=(-2, -1))
        for product in (
            *(weighted_x * gx, weighted_x * gy, weighted_y * gy),
            *(weighted_x * miss, weighted_y * miss, weight * miss * miss),
        )
    )
    determinant = xx * yy - xy * xy
    dx, dy = (yy * pull_x - xy * pull_y) / determinant, (xx * pull_y - xy * pull_x) / determinant
    scatter = xp.sqrt(xp.abs(misses - dx * pull_x - dy * pull_y) / (xx + yy))
    trust = clamp((_VAGUE - scatter) / (_VAGUE - _SHARP), 0.0, 1.0) * clamp(
        sigma + 1 - xp.hypot(dx, dy), 0.0, 1.0
    )
    step = trust[..., None] * xp.stack([dx, dy], axis=-1)
    return xp.where(xp.isfinite(step), step, 0.0)


def _junctions(planes: Array, gain: Array, found: Peaks, xy: Array, sigma: float) -> Array:
    """The response peaks inside a corner; this moves the (B, K, 2) peaks `xy` out to its tip."""
    xp = namespace(planes)
    images, height, width = planes.shape
    reach = min(16, math.ceil(3 * sigma) + 2)
    offsets = xp.arange(-reach, reach + 1, device=device(planes))
    first_row = xp.arange(images, device=device(planes))[:, None, None] * height
    start = xp.astype(xy - xp.astype(xp.stack([found.x, found.y], axis=2), xp.float64), xp.float32)
    steps = xp.zeros_like(start)
    for part in chunks(xy.shape[1], images * offsets.shape[0] ** 2, 2**20):
        rows = first_row + clamp(found.y[:, part, None] + offsets, 0, height - 1)
        columns = clamp(found.x[:, part, None] + offsets, 0, width - 1)
        patches = gather(xp.reshape(planes, (-1,)), rows[..., None] * width + columns[..., None, :])
        steps[:, part, :] = _toward_junction(
            patches * gain[:, None, None, None], start[:, part, :], sigma + 1
        )
    return xy + xp.astype(steps, xp.float64)


@public
def corners(
    image: Any,
    *,
    count: int | None = None,
    method: str = "harris",
    sigma: float = 1.0,
    k: float = 0.04,
    threshold: float | None = None,
    min_distance: int = 3,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Any:
    """Corners as `Keypoints`, strongest first, at sub-pixel positions.

    Parameters
    ----------
    count
        Keep at most this many.
    method
        "harris" (Harris and Stephens, 1988), or "shi_tomasi", the lesser eigenvalue (Shi and Tomasi, 1994).
    threshold
        The least response, in the fourth or second power of the image's units. By default that of a corner
        with 4% of the picture's contrast, and more than its noise or a straight edge gives.
    min_distance
        A corner's response leads all within this many rows and columns.
    mask
        True where the image counts. The mask's outline, like the image's, makes no corner.

    >>> import numpy
    >>> board = numpy.kron(numpy.eye(2), numpy.ones((12, 12)))
    >>> corners(board).xy.round(2).tolist()
    [[11.5, 11.5]]
    """
    planes, layout, _ = gray_planes(image, channel_axis, mask, centered=True)
    xp, sigma, k = namespace(planes), checked_sigma(sigma), checked_k(k)
    count = None if count is None else integer(count, "count")
    radius = min(max(1, integer(min_distance, "min_distance")), max(planes.shape[1:]))
    is_harris = choice(method, "method", ("harris", "shi_tomasi")) == "harris"

    # Responses are taken in units of the least gradient, since a fourth power can leave float32's range.
    unit = least_gradient(measure_contrast(planes))
    gain = 1 / xp.where(unit > 0, unit, 1.0)
    to_image_units = xp.astype(gain, xp.float64) ** (-4 if is_harris else -2)
    if threshold is None:
        floor = xp.full_like(gain, 1 - 4 * k if is_harris else 1.0)
    else:
        floor = xp.astype(number(threshold, "threshold", least=0) / to_image_units, xp.float32)
    response = corner_response(planes, gain, gaussian_taps(sigma), k if is_harris else None)
    chosen = away_from_border(local_maxima(response, floor, radius), math.ceil(2 * sigma) + 1)
    if threshold is None and not is_harris:
        chosen &= corner_response(planes, gain, gaussian_taps(sigma), _STRAIGHT) > 0
    found = strongest(response, chosen, count)

    xy = _junctions(planes, gain, found, refine_peaks(response, found), sigma)
    strength = xp.astype(xp.astype(found.value, xp.float64) * to_image_units[:, None], xp.float32)
    nothing = xp.zeros_like(strength)
    points = Keypoints(xy, nothing + sigma, nothing, strength, nothing[..., None][..., :0])
    return layout.ragged(split_rows(points, row_counts(found.real)))
