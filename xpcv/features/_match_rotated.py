"""Rotation-free correlation: the template is rotated to each window's dominant orientation."""

import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.borders import extend
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import split_rows
from xpcv.backend.primitives import chunks, gather, scatter, true_positions
from xpcv.backend.records import Rows, record
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features._match_template import prepare_template, standardize
from xpcv.features._peaks import find_peaks, refine_peaks, values_at
from xpcv.features._structure_tensor import MIN_GRADIENT, StructureTensor
from xpcv.filters import correlate, gradient
from xpcv.transform import remap

_ANGLES = 90  # rotated copies over half a turn
_SIDES = (7, 256)  # the work grows with the template's area


@record
class Placements(Rows):
    """Matches of a template, best first.

    Attributes
    ----------
    xy : float64 array, shape (N, 2)
        Where the template's centre lies.
    angle : float64 array, shape (N,)
        Its rotation, from −π to π.
    score : float32 array, shape (N,)
        The correlation coefficient.
    """

    xy: Array
    angle: Array
    score: Array


@op("match_rotated")
def correlate_rotated(padded: Array, choices: Array, bank: Array) -> Array:
    """(B, H, W, 2) coefficients of float32 planes, padded for S × S windows, with each pixel's own templates.

    `bank` is (K, 3, S, S) float32: two templates of sum 0 and length 1, and 1 where they count. `choices` is
    (B, H, W) int32, with −1 for a pixel to skip, which scores 0.
    """
    xp, side = namespace(padded, choices, bank), bank.shape[2]
    _, height, width = choices.shape
    extent = xp.arange(side, device=device(padded))
    window = xp.reshape(extent[:, None] * padded.shape[2] + extent, (-1,))
    chosen = true_positions(choices >= 0)
    scores = xp.zeros((math.prod(choices.shape), 2), dtype=xp.float32, device=device(padded))
    for part in chunks(chosen.shape[0], side * side, 2**18):
        pixel = chosen[part]
        row = pixel // (height * width) * padded.shape[1] + pixel // width % height
        values = gather(xp.reshape(padded, (-1,)), (row * padded.shape[2] + pixel % width)[:, None] + window)
        own = xp.reshape(gather(bank, xp.take(xp.reshape(choices, (-1,)), pixel)), (-1, 3, side * side))
        # Brightness would cost precision.
        values = xp.where(own[:, 2, :] > 0, values - values[:, side * side // 2, None], 0.0)
        sums = (own @ values[..., None])[..., 0]
        spread = xp.sum(values * values, axis=1) - sums[:, 2] ** 2 / xp.sum(own[:, 2, :], axis=1)
        scatter(
            scores, pixel, xp.where(spread[:, None] > 0, sums[:, :2] / xp.sqrt(spread)[:, None], 0.0), "set"
        )
    return xp.reshape(scores, (*choices.shape, 2))


def _window_tensor(planes: Array, radius: int) -> StructureTensor:
    """The structure tensor over round windows, which see the same pixels however the template is rotated."""
    xp, offsets = namespace(planes), range(-radius, radius + 1)
    disc = [[max(0.0, 1 - (x * x + y * y) / radius**2) for x in offsets] for y in offsets]
    weights = like(disc, planes, xp.float32) / math.fsum(map(math.fsum, disc))
    derivatives = gradient(planes[..., None], border="nearest")
    x, y = (xp.where(xp.isfinite(each), each, 0.0) for each in (derivatives.x, derivatives.y))
    xx, xy, yy = (correlate(each, weights)[..., 0] for each in (x * x, x * y, y * y))
    return StructureTensor(xx, xy, yy, (measure_contrast(planes, MIN_GRADIENT).threshold / 4) ** 2)


def _rotated_bank(template: Array, extent: int) -> Array:
    xp = namespace(template)
    angle = xp.arange(_ANGLES, dtype=xp.float64)[:, None, None] * (math.pi / _ANGLES)
    u = xp.arange(-extent, extent + 1, dtype=xp.float64)
    x, y = u * xp.cos(angle) + u[:, None] * xp.sin(angle), u[:, None] * xp.cos(angle) - u * xp.sin(angle)
    middle_y, middle_x = (side // 2 for side in template.shape)
    positions = xp.reshape(xp.stack([x + middle_x, y + middle_y], axis=-1), (-1, u.shape[0], 2))
    rotated = xp.reshape(remap(template, positions, border="nearest"), x.shape)
    counts = (xp.abs(x) < middle_x + 0.25) & (xp.abs(y) < middle_y + 0.25) & xp.isfinite(rotated)
    counts &= xp.flip(counts, axis=(1, 2))
    rotated = standardize(xp.where(counts, rotated, xp.nan))
    parts = rotated, xp.flip(rotated, axis=(1, 2)), counts
    return xp.stack([xp.astype(part, xp.float32) for part in parts], axis=1)


@public
def match_rotated(
    image: ArrayLike,
    template: ArrayLike,
    *,
    count: int | None = None,
    threshold: float = 0.7,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Placements]:
    """Find a template at any angle, by one correlation for each window and sense.

    The template is rotated so that its dominant orientation is the window's, and windows with no edge are
    skipped. So it needs one leading direction around its centre, as a key or a letter has and a cross lacks.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    template : array, shape (h, w) or (h, w, C)
        Its sides are 7 to 256 pixels.
    count : int, optional
        Keep at most this many.
    threshold : float
        The least score. Pass 0 for the best `count` however poor.

    Returns
    -------
    placements : Placements, or a list of them for a batch
        Best first.

    Examples
    --------
    >>> import numpy
    >>> image = numpy.zeros((40, 40)); image[10:21, 14:17] = image[10:12, 14:20] = 1
    >>> found = match_rotated(image, numpy.rot90(image[8:23, 8:23]), count=1)
    >>> found.xy.round().tolist(), round(float(found.angle[0]), 1)
    ([[15.0, 15.0]], 1.6)
    """
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, centered=True)
    xp, gray = namespace(planes), prepare_template(template, planes, channel_axis, has_alpha)
    if min(gray.shape) < _SIDES[0] or max(gray.shape) > _SIDES[1]:
        raise ValueError(
            f"template must have sides of {_SIDES[0]} to {_SIDES[1]}, got {gray.shape}; resize both"
        )
    count = None if count is None else integer(count, "count")
    threshold = number(threshold, "threshold", least=0, most=1)

    # The template turns about a pixel, which is half a pixel short of the centre of an even side.
    down, right = ((side - 1) // 2 for side in gray.shape)
    beyond_y, beyond_x = ((side - 1) / 2 % 1 for side in gray.shape)
    gray = gray[: 2 * down + 1, : 2 * right + 1]
    radius, extent = min(down, right) - 1, math.ceil(math.hypot(down, right))
    windows = _window_tensor(planes, radius)
    own = _window_tensor(like(standardize(gray) + 0 * gray, gray, "float32")[None, ...], radius)
    rotation = (windows.orientation - float(own.orientation[0, down, right])) / math.pi
    rotation = rotation - xp.floor(rotation + 0.5 / _ANGLES)
    has_edge = (windows.xx + windows.yy > windows.floor[:, None, None]) & xp.isfinite(rotation)
    choices = xp.astype(xp.where(has_edge, xp.round(rotation * _ANGLES), -1.0), xp.int32)
    choices = xp.minimum(choices, _ANGLES - 1)

    padded = extend(planes, (extent, extent), (extent, extent), "nearest")
    senses = correlate_rotated(padded, choices, like(_rotated_bank(gray, extent), planes))
    scores = xp.minimum(xp.maximum(senses[..., 0], senses[..., 1]), 1.0)
    found = find_peaks(scores, xp.full_like(windows.floor, threshold), radius + 1, count)
    forward, backward, rotation = (
        values_at(each, found.pixels) for each in (senses[..., 0], senses[..., 1], rotation)
    )
    angle = xp.astype(math.pi * xp.where(backward > forward, rotation - 1, rotation), xp.float64)
    cos, sin = xp.cos(angle), xp.sin(angle)
    shift = xp.stack([beyond_x * cos - beyond_y * sin, beyond_x * sin + beyond_y * cos], axis=-1)
    placements = Placements(refine_peaks(scores, found.pixels) + shift, xp.atan2(sin, cos), found.values)
    return layout.ragged(split_rows(placements, found.counts))
