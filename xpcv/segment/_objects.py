"""Separate things on a plain background, ready to be counted and measured."""

import math
from collections.abc import Iterator
from typing import Literal, TypeAlias

from xpcv import regions
from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.checks import choice, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import gather, host_step, scatter, sum_by_index
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.filters import gradient, median
from xpcv.filters._separable import blur_known
from xpcv.regions._padding import without_padding
from xpcv.segment._jpeg_noise import is_jpeg_noise
from xpcv.segment._scene import Survey, survey
from xpcv.transform import resize

Polarity: TypeAlias = Literal["auto", "bright", "dark"]

_SURVEY_SIDE = 512  # a larger image is surveyed on a grid of its pixels
_OUTSIDE, _INSIDE = 1, 2
# 9π (mean depth)² / area is 1 for a disc, and below this for the cusped gaps between discs.
_ROUND = 0.75
_MIN_HUE = 0.25  # of the brightness; a lamp's tint and JPEG's blotches are less
_NECK = 0.95  # cells that overlap narrow less at their join than hard things that touch


def _without_hot_pixels(gray: Array) -> tuple[Array, Array, float]:
    """Far beyond the image's levels, a lone pixel would blur into an object, and a speck would outshine all.

    Returns the image without the lone pixels, that with the specks dimmed too, and the contrast.
    """
    xp, contrast = namespace(gray), measure_contrast(gray[None, ...])
    low, high, minimum, maximum = (
        float(each[0]) for each in to_numpy((contrast.low, contrast.high, contrast.minimum, contrast.maximum))
    )
    span = high - low
    if minimum >= low - span and maximum <= high + span:
        return gray, gray, span
    wild = (gray > high + span) | (gray < low - span)
    gray = xp.where(wild & ~regions.remove_small(wild, 2), median(gray, 3), gray)
    return gray, xp.where(xp.isfinite(gray), clamp(gray, low - span, high + span), gray), span


def _markers(height: Array, scene: Survey) -> Array:
    """What surely is background, and what surely is object. The outlines lie between."""
    xp, above = namespace(height), height > scene.threshold
    outside = (height < scene.floor) | (regions.distance(~above) > scene.radius / 3 + 2)
    depth = regions.distance(above)
    inside = above & ((depth > 1) | (regions.dilate(depth, 1) == depth))  # thin objects keep their border
    return xp.where(inside, _INSIDE, xp.astype(outside, xp.int32))


def _fill_pale_centers(found: Array, markers: Array) -> Array:
    """Fill holes that are small, round, or hold little sure background. The others may be gaps."""
    xp, holes = namespace(found), regions.label(regions.fill_holes(found) & ~found, connectivity=4)
    count = int(xp.max(holes)) + 1
    areas, empty = (sum_by_index(holes[where], count) for where in (holes > 0, markers == _OUTSIDE))
    # The mean depth of a disc is a third of its radius.
    radius = 3 * float(xp.sum(regions.distance(found))) / max(1, int(xp.count_nonzero(found)))
    inside = holes > 0
    depths = sum_by_index(holes[inside], count, xp.astype(regions.distance(inside)[inside], xp.float64) - 0.5)
    is_round = 9 * math.pi * depths**2 > _ROUND * xp.astype(areas, xp.float64) ** 3
    is_gap = (4 * empty > areas) & (3 * areas > radius * radius) & ~is_round
    return found | (inside & ~gather(is_gap, holes))


def _fill_single_objects(labels: Array) -> Array:
    """Fill the holes that one object surrounds."""
    xp, mask = namespace(labels), labels > 0
    holes = regions.label(regions.fill_holes(mask) & ~mask, connectivity=4)
    count = int(xp.max(holes)) + 1
    lowest, highest = xp.full(count, 2**31 - 1, dtype=xp.int32), xp.zeros(count, dtype=xp.int32)
    for hole, around in (
        (holes[1:], labels[:-1]),
        (holes[:-1], labels[1:]),
        (holes[:, 1:], labels[:, :-1]),
        (holes[:, :-1], labels[:, 1:]),
    ):
        touching = (hole > 0) & (around > 0)
        scatter(lowest, hole[touching], around[touching], "min")
        scatter(highest, hole[touching], around[touching], "max")
    return labels + gather(xp.where(lowest == highest, lowest, 0), holes)


def _without_specks(labels: Array, min_area: float | None) -> Array:
    xp = namespace(labels)
    areas = xp.astype(sum_by_index(xp.reshape(labels, (-1,)), int(xp.max(labels)) + 1), xp.float64)
    areas[0] = 0
    if min_area is None:
        # A geometric mean, weighted by width, so that neither many specks nor one giant sets it.
        widths = xp.sqrt(areas)
        typical = xp.sum(widths * xp.log(xp.maximum(areas, 1.0))) / xp.maximum(xp.sum(widths), 1.0)
        min_area = max(4, math.exp(float(typical)) / 100)
    kept = areas >= max(min_area, 1)
    return gather(xp.where(kept, xp.cumulative_sum(xp.astype(kept, xp.int32), dtype=xp.int32), 0), labels)


@host_step
def _flood_and_split(
    slope: Array, markers: Array, known: Array, split: bool, fill_holes: bool, min_area: float | None
) -> Array:
    """Both floods are sequential, so the image stays on the host between them."""
    in_doubt = known & regions.dilate(markers == 0, 1)  # with the markers beside it, which alone matter
    found = (regions.watershed(slope, markers, mask=in_doubt) == _INSIDE) | (known & (markers == _INSIDE))
    if fill_holes:
        found = _fill_pale_centers(found, markers)
    labels = regions.split_touching(found, neck=_NECK) if split else regions.label(found)
    return _without_specks(_fill_single_objects(labels) if fill_holes else labels, min_area)


def _find(
    gray: Array, pixels: Array, polarity: Polarity, split: bool, fill_holes: bool, min_area: float | None
) -> Array | None:
    xp, known = namespace(gray), namespace(gray).isfinite(gray)
    gray, dimmed, span = _without_hot_pixels(gray)
    smooth = blur_known(dimmed[None, ...], 1.0)[0, ...]
    step = -(-max(gray.shape) // _SURVEY_SIDE)
    sample, smooth_sample = to_numpy((dimmed[::step, ::step], smooth[::step, ::step]))
    scene = survey(sample, smooth_sample, step, span, polarity)
    if scene.is_empty or is_jpeg_noise(sample if step == 1 and dimmed is gray else gray, pixels):
        return None
    background = like(scene.background, gray)
    background = background if step == 1 else resize(background, gray.shape)
    markers = _markers(smooth - background if scene.bright else background - smooth, scene)
    slope = gradient(xp.where(known, gray, background)).magnitude
    return _flood_and_split(slope, markers, known, split, fill_holes, min_area)


def _views(gray: Array, pixels: Array, polarity: Polarity) -> Iterator[Array]:
    """The luminance, and then for objects that differ only in hue, red and blue against green."""
    yield (gray := gray if (field := without_padding(gray)) is None else field)
    xp = namespace(gray)
    for channel in (0, 2) if pixels.shape[2] in (3, 4) and polarity == "auto" else ():
        own, green = (xp.astype(pixels[..., each], xp.float32) for each in (channel, 1))
        hue = xp.where(xp.isfinite(gray), own - green, xp.nan)
        contrast = measure_contrast(xp.stack([hue, green]))
        if contrast.span[0] > _MIN_HUE * contrast.high[1]:
            yield hue


@public
def objects(
    image: ArrayLike,
    *,
    polarity: Polarity = "auto",
    min_area: float | None = None,
    split: bool = True,
    fill_holes: bool = True,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Label the things, such as coins, seeds or cells, that lie on a plain background under uneven light.

    A plane and an opening level the light, a threshold marks the objects, and a watershed moves their
    outlines to the steepest slope. An image of nothing but noise or a glow has no objects.
    The blank rim that a shift or a rotation leaves is taken for missing data.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    polarity : {"auto", "bright", "dark"}
        What the objects are. "auto" takes for background whatever holds nearly all of the image's border or,
        in a crowded image, whatever is plainer.
    min_area : float, optional
        Specks of fewer pixels are dropped. The default is a hundredth of a typical object, and at least 4.
    split : bool
        Cut touching objects apart, as `regions.split_touching` does.
    fill_holes : bool
        Count the holes in an object as part of it. Gaps between touching objects stay background.

    Returns
    -------
    labels : int32 array, shape (..., H, W)
        From 1, with 0 for the background.

    Examples
    --------
    >>> import skimage.data
    >>> int(objects(skimage.data.coins()).max())
    24
    """
    choice(polarity, "polarity", ("auto", "bright", "dark"))
    min_area = None if min_area is None else number(min_area, "min_area", least=0)
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, centered=True)
    xp, stack, labels = namespace(planes), as_stack(image, channel_axis, has_alpha)[0], []
    for index, gray in enumerate(xp.unstack(planes)):
        views = _views(gray, stack[index, ...], polarity)
        tries = (_find(view, stack[index, ...], polarity, split, fill_holes, min_area) for view in views)
        found = next((each for each in tries if each is not None), None)
        labels.append(xp.zeros_like(gray, dtype=xp.int32) if found is None else found)
    return layout.unbatch(xp.stack(labels))
