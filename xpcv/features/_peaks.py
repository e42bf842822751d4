"""The peak finder that Hough transforms, corners, blobs and templates share."""

from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, PerImage
from xpcv.backend.arrays import device, is_host, namespace, to_numpy
from xpcv.backend.borders import extend
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_mask, as_planes, split_rows
from xpcv.backend.primitives import gather, kth_greatest, top_per_group, true_positions
from xpcv.color._ranges import finite_extremes
from xpcv.features._keypoints import Keypoints, no_descriptors

_SAMPLE, _PIXELS_PER_PEAK = 4096, 64  # for a guess at the height of the weakest peak that is wanted


class Peaks(NamedTuple):
    """Each image's strongest peaks, in order, as (B, K) int32 `pixels` y W + x and their `values`.

    An image has `counts` of them, and its other slots hold pixel −1 and value 0.
    """

    pixels: Array
    values: Array
    counts: list[int]


def _running_max(x: Array, length: int, axis: int) -> Array:
    """The maximum of every `length` consecutive elements along an axis, by doubling."""
    xp, covered = namespace(x), 1
    while covered < length:
        step = min(covered, length - covered)
        x = (
            xp.maximum(x[:, :-step, :], x[:, step:, :])
            if axis == 1
            else xp.maximum(x[..., :-step], x[..., step:])
        )
        covered += step
    return x


@op("peaks")
def local_maxima(planes: Array, floor: Array, radius: int) -> Array:
    """Where float planes exceed `floor`, one per image, and lead their square window. NaN is ignored.

    A peak exceeds the pixels before it in raster order and equals or exceeds those after it.
    """
    xp = namespace(planes, floor)
    _, height, width = planes.shape
    lowest = float(xp.finfo(planes.dtype).min)
    margins = (radius, radius)
    padded = extend(xp.where(xp.isnan(planes), lowest, planes), margins, margins, "constant", lowest)
    rows = _running_max(_running_max(padded, 2 * radius + 1, 2), radius, 1)
    beside = _running_max(padded[:, radius : radius + height, :], radius, 2)
    earlier = xp.maximum(rows[:, :height, :], beside[..., :width])
    later = xp.maximum(rows[:, radius + 1 :, :], beside[..., radius + 1 :])
    return (planes > floor[:, None, None]) & (planes > earlier) & (planes >= later)


def clear_border(chosen: Array, margin: int) -> Array:
    """Clear the outer `margin` pixels of (B, H, W) bools, in place."""
    _, height, width = chosen.shape
    rows, columns = min(margin, height), min(margin, width)
    if margin:
        chosen[:, :rows, :] = chosen[:, height - rows :, :] = False
        chosen[:, :, :columns] = chosen[:, :, width - columns :] = False
    return chosen


@op("peaks")
def list_peaks(
    planes: Array, floor: Array, radius: int, margin: int, allowed: Array | None
) -> tuple[Array, Array]:
    """The `local_maxima` that are `margin` inside the border, and `allowed` if that is given.

    Returns (B, capacity) int32 pixels and (B,) int32 counts. The pixels are in any order, and the slots past
    an image's count hold anything.
    """
    xp, (images, height, width) = namespace(planes), planes.shape
    chosen = clear_border(local_maxima(planes, floor, radius), margin)
    found = true_positions(chosen if allowed is None else chosen & allowed)
    if images == 1 and is_host(found):
        return xp.astype(found[None, :], xp.int32), xp.asarray([found.shape[0]], dtype=xp.int32)
    bounds = xp.searchsorted(found, xp.arange(images + 1, device=device(planes)) * (height * width))
    counts = bounds[1:] - bounds[:-1]
    slots = bounds[:-1, None] + xp.arange(int(xp.max(counts)), device=device(planes))
    pixels = gather(found, xp.minimum(slots, found.shape[0] - 1)) % (height * width)
    return xp.astype(pixels, xp.int32), xp.astype(counts, xp.int32)


def list_strongest(
    planes: Array, floor: Array, radius: int, margin: int, allowed: Array | None, count: int | None
) -> tuple[Array, Array]:
    """`list_peaks`, perhaps less some that are not among each image's `count` strongest.

    On the host, where looking costs no wait, a floor that few pixels pass is tried first.
    """
    xp, step = namespace(planes), planes.shape[1] * planes.shape[2] // _SAMPLE | 1
    if count is not None and is_host(planes) and step > 1:
        rank = 8 + _PIXELS_PER_PEAK * count // step
        if rank < _SAMPLE // 8:
            sample = xp.reshape(planes, (planes.shape[0], -1))[:, ::step]
            raised = xp.maximum(kth_greatest(xp.where(xp.isnan(sample), -xp.inf, sample), rank), floor)
            pixels, totals = list_peaks(planes, raised, radius, margin, allowed)
            if xp.all((totals >= count) | (raised == floor)):
                return pixels, totals
    return list_peaks(planes, floor, radius, margin, allowed)


def values_at(planes: Array, pixels: Array) -> Array:
    """The values of (B, H, W) planes at (B, K) pixels. An empty slot reads the first pixel."""
    xp, (images, height, width) = namespace(planes), planes.shape
    origins = xp.arange(images, device=device(planes))[:, None] * (height * width)
    return gather(xp.reshape(planes, (-1,)), origins + clamp(pixels, 0, height * width - 1))


@op("peaks")
def rank_peaks(planes: Array, pixels: Array, counts: Array, count: int) -> tuple[Array, Array]:
    """The pixels and values of `Peaks` from `list_peaks`, in min(count, capacity) slots. Ties go by pixel."""
    xp, (images, capacity) = namespace(planes), pixels.shape
    count = min(count, capacity)
    listed = xp.arange(capacity, device=device(planes)) < counts[:, None]
    pixels = xp.sort(xp.where(listed, pixels, planes.shape[1] * planes.shape[2]), axis=1)
    values = xp.reshape(xp.where(listed, values_at(planes, pixels), -xp.inf), (-1,))
    image = xp.arange(images * capacity, device=device(planes)) // max(1, capacity)
    order, _ = top_per_group(values, image, images, count)
    valid = listed[:, :count]
    pixels = gather(xp.reshape(pixels, (-1,)), order)
    return xp.where(valid, pixels, -1), xp.where(valid, gather(values, order), 0.0)


def find_peaks(
    planes: Array,
    floor: Array,
    radius: int,
    count: int | None,
    *,
    margin: int = 0,
    allowed: Array | None = None,
) -> Peaks:
    """The `count` strongest peaks of each image, or all of them. One host sync."""
    pixels, totals = list_strongest(planes, floor, radius, margin, allowed, count)
    listed = to_numpy(totals).tolist()
    counts = [total if count is None else min(total, count) for total in listed]
    return Peaks(*rank_peaks(planes, pixels[:, : max(listed)], totals, max(counts)), counts)


@op("peaks")
def refine_peaks(planes: Array, pixels: Array) -> Array:
    """(B, K, 2) float64 positions at the tops of the quadratics through the 3×3 surroundings of `pixels`."""
    xp, (images, height, width) = namespace(planes), planes.shape
    pixels = xp.maximum(pixels, 0)
    column, row = pixels % width, pixels // width
    offsets = xp.arange(-1, 2, dtype=xp.int32, device=device(planes))
    x, y = column[..., None, None] + offsets, row[..., None, None] + offsets[:, None]
    around = values_at(planes, xp.reshape(y * width + x, (images, -1)))
    around = xp.reshape(xp.astype(around, xp.float64), (*pixels.shape, 3, 3))
    around = xp.where((x >= 0) & (x < width) & (y >= 0) & (y < height), around, xp.nan)

    (left, top, right), (up, _, down) = (
        xp.unstack(line, axis=2) for line in (around[..., 1, :], around[..., 1])
    )
    dx, dy = (right - left) / 2, (down - up) / 2
    xx, yy = left + right - 2 * top, up + down - 2 * top
    xy = (around[..., 2, 2] + around[..., 0, 0] - around[..., 0, 2] - around[..., 2, 0]) / 4
    determinant = xx * yy - xy * xy
    joint = xp.stack([xy * dy - yy * dx, xy * dx - xx * dy], axis=2) / determinant[..., None]
    # Parabolas along the axes stand in where the quadratic's top is not within this pixel, as on a plateau.
    apart = xp.stack([-dx / xx, -dy / yy], axis=2)
    trusted = xp.all(xp.abs(joint) <= 0.5, axis=2) & (determinant > 0)
    offset = xp.where(trusted[..., None], joint, xp.where(xp.isfinite(apart), clamp(apart, -0.5, 0.5), 0.0))
    return xp.astype(xp.stack([column, row], axis=2), xp.float64) + offset


def checked_distance(min_distance: int, planes: Array) -> int:
    """A caller's `min_distance` as the radius of `local_maxima`."""
    return min(max(1, integer(min_distance, "min_distance")), max(planes.shape[1:]))


@public
def peaks(
    response: ArrayLike,
    *,
    count: int | None = None,
    threshold: float | None = None,
    min_distance: int = 1,
    mask: ArrayLike | None = None,
) -> PerImage[Keypoints]:
    """Find the local maxima of a response image, at sub-pixel positions.

    Parameters
    ----------
    response : array, shape (..., H, W)
        The values to search. NaN is skipped.
    count : int, optional
        Keep at most this many.
    threshold : float, optional
        Keep those above this. A peak always exceeds the image's least value.
    min_distance : int
        A peak leads all pixels within this many rows and columns. Of equal pixels the first leads.
    mask : bool array, shape (H, W) or (..., H, W), optional
        True where peaks may lie.

    Returns
    -------
    peaks : Keypoints, or a list of them for a batch
        Strongest first. `response` is the value of each peak's pixel.

    Examples
    --------
    >>> import numpy
    >>> plateau = numpy.zeros((6, 6)); plateau[2:4, 1:3] = 1
    >>> peaks(plateau).xy.tolist()
    [[1.5, 2.5]]
    """
    planes, layout = as_planes(response, "response")
    xp = namespace(planes)
    count = None if count is None else integer(count, "count")
    radius = checked_distance(min_distance, planes)
    planes = cast(planes, working_dtype(planes))
    if mask is not None:
        planes = xp.where(as_mask(mask, planes, layout), planes, xp.nan)
    floor = finite_extremes(planes, (1, 2))[0]
    if threshold is not None:
        floor = xp.maximum(floor, number(threshold, "threshold"))
    found = find_peaks(planes, floor, radius, count)
    scale, angle = xp.unstack(xp.zeros((2, *found.pixels.shape), dtype=xp.float32, device=device(planes)))
    points = Keypoints(refine_peaks(planes, found.pixels), scale, angle, found.values, no_descriptors(scale))
    return layout.ragged(split_rows(points, found.counts))
