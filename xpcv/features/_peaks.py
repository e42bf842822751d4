"""The peak finder that Hough transforms, corners, blobs and templates share."""

from typing import Any, NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace, to_numpy
from xpcv.backend.borders import extend
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, clamp, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_mask, as_planes, split_rows
from xpcv.backend.primitives import gather, top_per_group, true_positions
from xpcv.color._ranges import finite_extremes
from xpcv.features._keypoints import Keypoints


class Peaks(NamedTuple):
    """The K strongest peaks of each image as (B, K) arrays. Those that are `real` come first."""

    x: Array
    y: Array
    value: Array
    real: Array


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


def strongest(planes: Array, chosen: Array, count: int | None) -> Peaks:
    """The `count` greatest of the `chosen` pixels of each image, or all of them. One host sync."""
    xp = namespace(planes, chosen)
    images, height, width = planes.shape
    found = true_positions(chosen)
    values = xp.take(xp.reshape(planes, (-1,)), found)
    image = found // (height * width)
    if count is None and images > 1:  # one image's worth of slots each, not the whole batch's
        count = int(xp.max(xp.count_nonzero(chosen, axis=(1, 2))))
    slots, real = top_per_group(
        values, image, images, min(found.shape[0], height * width if count is None else count)
    )
    pixel = gather(found, slots) % (height * width)
    return Peaks(pixel % width, pixel // width, gather(values, slots), real)


def refine_peaks(planes: Array, found: Peaks) -> Array:
    """(B, K, 2) float64 positions at the tops of the quadratics through the peaks' 3×3 surroundings."""
    xp = namespace(planes)
    images, height, width = planes.shape
    flat, first_row = xp.reshape(planes, (-1,)), xp.arange(images, device=device(planes))[:, None] * height

    def at(right: int, down: int) -> Array:
        x, y = found.x + right, found.y + down
        value = gather(flat, (first_row + clamp(y, 0, height - 1)) * width + clamp(x, 0, width - 1))
        return xp.where(
            (x >= 0) & (x < width) & (y >= 0) & (y < height), xp.astype(value, xp.float64), xp.nan
        )

    top, left, right, up, down = at(0, 0), at(-1, 0), at(1, 0), at(0, -1), at(0, 1)
    dx, dy, xx, yy = (right - left) / 2, (down - up) / 2, left + right - 2 * top, up + down - 2 * top
    xy = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4
    determinant = xx * yy - xy * xy
    joint = xp.stack([xy * dy - yy * dx, xy * dx - xx * dy], axis=2) / determinant[..., None]
    # Parabolas along the axes stand in where the quadratic's top is not within this pixel, as on a plateau.
    apart = xp.stack([-dx / xx, -dy / yy], axis=2)
    trusted = xp.all(xp.abs(joint) <= 0.5, axis=2) & (determinant > 0)
    offset = xp.where(trusted[..., None], joint, xp.where(xp.isfinite(apart), clamp(apart, -0.5, 0.5), 0.0))
    return xp.astype(xp.stack([found.x, found.y], axis=2), xp.float64) + offset


def row_counts(real: Array) -> list[int]:
    """How many of each image's (B, K) slots are real. One host sync."""
    return list(to_numpy(namespace(real).count_nonzero(real, axis=1)).tolist())


@public
def peaks(
    response: Any,
    *,
    count: int | None = None,
    threshold: float | None = None,
    min_distance: int = 1,
    mask: Any = None,
) -> Any:
    """The local maxima of a response image as `Keypoints`, strongest first, at sub-pixel positions.

    Parameters
    ----------
    count
        Keep at most this many.
    threshold
        Keep those above this. A peak always exceeds the image's least value.
    min_distance
        A peak leads all pixels within this many rows and columns. Of equal pixels the first leads.
    mask
        True where peaks may lie.

    >>> import numpy
    >>> plateau = numpy.zeros((6, 6)); plateau[2:4, 1:3] = 1
    >>> peaks(plateau).xy.tolist()
    [[1.5, 2.5]]
    """
    planes, layout = as_planes(response, "response")
    xp = namespace(planes)
    count = None if count is None else integer(count, "count")
    radius = min(max(1, integer(min_distance, "min_distance")), max(planes.shape[1:]))
    planes = cast(planes, working_dtype(planes))
    if mask is not None:
        planes = xp.where(as_mask(mask, planes, layout), planes, xp.nan)
    floor = finite_extremes(planes, (1, 2))[0]
    if threshold is not None:
        floor = xp.maximum(floor, number(threshold, "threshold"))
    found = strongest(planes, local_maxima(planes, floor, radius), count)
    nothing = xp.zeros((*found.x.shape, 1), dtype=xp.float32, device=device(planes))
    points = Keypoints(
        refine_peaks(planes, found), nothing[..., 0], nothing[..., 0], found.value, nothing[..., :0]
    )
    return layout.ragged(split_rows(points, row_counts(found.real)))
