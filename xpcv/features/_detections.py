"""What the detectors in the scale space share: their input, and the way from detections to keypoints."""

from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import namespace, to_numpy
from xpcv.backend.dtypes import clamp
from xpcv.backend.images import Layout
from xpcv.backend.primitives import gather, sum_by_index, true_positions
from xpcv.color._contrast import Contrast, Gains, measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features._keypoints import Keypoints, no_descriptors
from xpcv.filters._fill import fill_smoothly
from xpcv.filters._integral import integral_image

_MAX_MISSING = 0.05  # of the pixels within 2σ of a detection


class Scene(NamedTuple):
    """An image ready for the scale space. `missing` is None if every pixel counts."""

    planes: Array
    layout: Layout
    contrast: Contrast
    missing: Array | None


class Extrema(NamedTuple):
    """A batch's rows of int64 `image`, float64 `xy`, and float32 `scale` and signed `value`."""

    image: Array
    xy: Array
    scale: Array
    value: Array

    def take(self, rows: Array) -> "Extrema":
        return Extrema(*(gather(column, rows) for column in self))


def prepare_scene(
    image: ArrayLike, mask: ArrayLike | None, channel_axis: ChannelAxis, has_alpha: HasAlpha, gains: Gains
) -> Scene:
    """Missing pixels are filled smoothly, or one NaN would spoil the whole of the coarser octaves."""
    planes, layout, valid = gray_planes(image, channel_axis, has_alpha, mask, centered=True)
    xp, contrast = namespace(planes), measure_contrast(planes, gains)
    if valid is None and not xp.isdtype(layout.dtype, "real floating"):
        return Scene(planes, layout, contrast, None)
    known = xp.isfinite(planes)
    if xp.all(known):
        return Scene(planes, layout, contrast, None)
    return Scene(fill_smoothly(planes[..., None], known)[..., 0], layout, contrast, ~known)


def strongest_first(found: Extrema) -> Extrema:
    """By image and then by strength. Ties keep their order."""
    xp = namespace(found.xy)
    order = xp.argsort(xp.abs(found.value), descending=True)
    return found.take(xp.take(order, xp.argsort(xp.take(found.image, order))))


def on_known_pixels(found: Extrema, missing: Array) -> Array:
    """Whether a detection's own pixel is known, and nearly all within 2σ, so that no outline made it."""
    xp, (_, height, width) = namespace(missing), missing.shape
    sums = xp.reshape(integral_image(xp.astype(missing, xp.int32)), (-1,))
    x, y = xp.unstack(xp.astype(xp.round(found.xy), xp.int64), axis=1)

    def within(radius: Array | int) -> Array:
        left, right = clamp(x - radius, 0, width), clamp(x + radius + 1, 0, width)
        top, bottom = (
            (found.image * (height + 1) + clamp(row, 0, height)) * (width + 1)
            for row in (y - radius, y + radius + 1)
        )
        total = xp.take(sums, bottom + right) - xp.take(sums, bottom + left)
        return xp.astype(total - xp.take(sums, top + right) + xp.take(sums, top + left), xp.float64)

    radius = xp.astype(xp.ceil(2 * found.scale), xp.int64)
    return (within(0) == 0) & (within(radius) < _MAX_MISSING * xp.astype(2 * radius + 1, xp.float64) ** 2)


def counts_by_image(image: Array, images: int) -> list[int]:
    """One host sync for a batch."""
    return [image.shape[0]] if images == 1 else to_numpy(sum_by_index(image, images)).tolist()


def split_by_image(
    points: Keypoints, counts: list[int], layout: Layout, count: int | None
) -> PerImage[Keypoints]:
    """One result for each image, of at most `count` of its points."""
    results, start = [], 0
    for total in counts:
        results.append(points[start : start + (total if count is None else min(count, total))])
        start += total
    return layout.ragged(results)


def as_keypoints(found: Extrema, keep: Array, scene: Scene, count: int | None) -> PerImage[Keypoints]:
    """The detections to `keep`, which are in order, as the caller's result. Waits for the device."""
    xp = namespace(keep)
    found = found.take(
        true_positions(keep if scene.missing is None else keep & on_known_pixels(found, scene.missing))
    )
    scale, response = found.scale, xp.astype(xp.abs(found.value), xp.float32, copy=False)
    points = Keypoints(found.xy, scale, xp.zeros_like(scale), response, no_descriptors(scale))
    return split_by_image(points, counts_by_image(found.image, scene.planes.shape[0]), scene.layout, count)
