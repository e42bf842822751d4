"""Separate things on a plain background, ready to be counted and measured."""

import math

from xpcv._typing import Array, ArrayLike, ChannelAxis
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import choice, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, sum_by_index
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.filters import gradient, median
from xpcv.filters._separable import blur_known
from xpcv.regions import (
    dilate,
    distance,
    fill_holes,
    label,
    opening,
    remove_small,
    split_touching,
    threshold,
    watershed,
)
from xpcv.transform import resize


def _mean(values: Array, where: Array) -> Array:
    xp = namespace(values)
    return xp.sum(xp.where(where, values, 0.0), dtype=xp.float64) / max(1, int(xp.count_nonzero(where)))


def _without_lone_pixels(gray: Array) -> Array:
    """A hot or dead pixel, far beyond the image's levels, would blur into an object."""
    xp, contrast = namespace(gray), measure_contrast(gray[None, ...])
    wild = (gray > contrast.high[0] + contrast.span[0]) | (gray < contrast.low[0] - contrast.span[0])
    if not xp.any(wild):
        return gray
    lone = wild & ~remove_small(wild, 2)
    return xp.where(lone, median(gray, 3), gray)


def _tilt(smooth: Array) -> Array:
    """The plane with the mean of the gentle slopes, which are the light's and not the objects'."""
    xp, contrast = namespace(smooth), measure_contrast(smooth[None, ...])
    plane = xp.zeros_like(smooth)
    for axis, slopes in enumerate((smooth[1:, :] - smooth[:-1, :], smooth[:, 1:] - smooth[:, :-1])):
        slope = float(_mean(slopes, xp.abs(slopes) < contrast.span[0] / 32 + 4 * contrast.noise[0]))
        steps = xp.arange(smooth.shape[axis], dtype=smooth.dtype, device=device(smooth))
        plane += slope * xp.expand_dims(steps, axis=1 - axis)
    return plane


def _are_bright(gray: Array) -> bool:
    """The background is whichever class holds most of the border."""
    xp = namespace(gray)
    votes = xp.astype(xp.isfinite(gray), xp.int8) - 2 * xp.astype(threshold(gray), xp.int8)
    return bool(xp.sum(xp.concat([votes[0, :], votes[-1, :], votes[:, 0], votes[:, -1]])) >= 0)


def _background(gray: Array, radius: float) -> Array:
    """An opening. A large disc is slid over a sample of the pixels, so that its size costs nothing."""
    step = max(1, int(radius / 32))
    opened = opening(gray[::step, ::step], radius / step)
    return opened if step == 1 else resize(opened, gray.shape, order=0)


def _find(gray: Array, polarity: str) -> Array:
    xp, known = namespace(gray), namespace(gray).isfinite(gray)
    smooth = blur_known(gray[None, ...], 1.0)[0, ...]
    smooth = smooth - _tilt(smooth)
    if polarity == "dark" or (polarity == "auto" and not _are_bright(smooth)):
        smooth = -smooth
    sure = threshold(smooth)
    # A disc too large for any object slides beneath them all, and so traces the background. The first
    # guess at their size may include a bright part of the background, so it is made twice.
    for _ in range(2):
        depth = min(float(xp.max(distance(fill_holes(sure)))), sum(gray.shape))
        height = smooth - _background(xp.where(known, smooth, xp.inf), 1.5 * depth + 4)
        sure = threshold(height)
    ground, level = (float(_mean(height, where)) for where in (known & ~sure, sure))
    contrast = measure_contrast(gray[None, ...])
    if (
        level - ground <= contrast.noise[0] + contrast.span[0] / 50
    ):  # only noise, or what is left of the light
        return xp.zeros_like(sure)
    # Between what surely is object and surely is not, the outline goes where the image is steepest.
    outside = (height < ground + (level - ground) / 6) | (distance(~sure) > depth / 3 + 2)
    inward = distance(sure)
    inside = sure & (
        (inward > 1) | (dilate(inward, 1) == inward)
    )  # less its rim, unless that is all there is
    markers = xp.astype(outside, xp.int32) + 2 * xp.astype(inside, xp.int32)
    filled = xp.where(known, gray, float(_mean(gray, known & ~sure)))
    return fill_holes(watershed(gradient(filled).magnitude, markers, mask=known) == 2)


def _without_specks(labels: Array, least: float | None) -> Array:
    xp = namespace(labels)
    areas = xp.astype(sum_by_index(xp.reshape(labels, (-1,)), int(xp.max(labels)) + 1), xp.float64)
    areas[0] = 0
    if least is None:
        # A geometric mean, weighted by width, so that neither many specks nor one giant sets it.
        widths = xp.sqrt(areas)
        typical = xp.sum(widths * xp.log(xp.maximum(areas, 1.0))) / xp.maximum(xp.sum(widths), 1.0)
        least = max(4, math.exp(float(typical)) / 100)
    kept = areas >= max(least, 1)
    return gather(xp.where(kept, xp.cumulative_sum(xp.astype(kept, xp.int32), dtype=xp.int32), 0), labels)


@public
def objects(
    image: ArrayLike,
    *,
    polarity: str = "auto",
    min_area: float | None = None,
    split: bool = True,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Label the things, such as coins, seeds or cells, that lie on a plain background under uneven light.

    A plane and an opening level the light, Otsu's threshold marks the objects, a watershed moves their
    outlines to the steepest slope, and holes are filled. The background gets 0.

    Parameters
    ----------
    polarity
        Whether the objects are "bright" or "dark". "auto" takes most of the border to be background.
    min_area
        Specks of fewer pixels are dropped. The default is a hundredth of a typical object, and at least 4.
    split
        Cut touching objects apart, as `regions.split_touching` does.

    >>> import skimage.data
    >>> int(objects(skimage.data.coins()).max())
    24
    """
    choice(polarity, "polarity", ("auto", "bright", "dark"))
    least = None if min_area is None else number(min_area, "min_area", least=0)
    planes, layout, _ = gray_planes(image, channel_axis, mask, centered=True)
    xp, results = namespace(planes), []
    for gray in xp.unstack(planes):
        found = _find(_without_lone_pixels(gray), polarity)
        labels = split_touching(found) if split else label(found)
        results.append(_without_specks(labels, least))
    return layout.unbatch(xp.stack(results))
