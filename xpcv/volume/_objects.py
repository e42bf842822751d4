"""Bright things in a stack, such as nuclei, ready to be counted and measured."""

import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import number
from xpcv.backend.dtypes import finite
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, on_host, sum_by_index
from xpcv.color._contrast import measure_contrast
from xpcv.regions._watershed import flood_planes
from xpcv.volume._axes import Spacing, Triple, as_spacing, as_volumes, tall
from xpcv.volume._distance import distance_inside
from xpcv.volume._gaussian import blur
from xpcv.volume._label import fill_holes, label_volumes
from xpcv.volume._morphology import extreme_in_ball
from xpcv.volume._resize import resize
from xpcv.volume._threshold import threshold

_SMOOTHING = 0.7  # of a voxel's shortest side
_WIDE = 2.0  # radii of an object: the light is levelled at this scale
_NEIGHBORHOOD = 0.6  # radii: how near "nearby" is
# Of the smoothed noise: how far an outline stands out at least, and some voxel of each object.
_MIN_DEVIATIONS, _CLEAR_DEVIATIONS = 3.0, 6.5
_EDGE = 0.4  # the outline lies at this fraction of the brightness nearby
_NECK = 0.97  # objects are cut apart where they narrow to this fraction
_MIN_DIP = 0.75  # and by at least this much of a voxel's side
_SPECK = 0.05  # of a typical object's volume


def _mean_where(values: Array, where: Array) -> float:
    xp = namespace(values)
    return float(xp.sum(xp.where(where, values, 0.0), dtype=xp.float64)) / max(
        1, int(xp.count_nonzero(where))
    )


def _coarse(v: Array, spacing: Triple, side: float) -> tuple[Array, Triple]:
    """The volume with voxels of about `side`, on which wide windows are cheap, and its spacing."""
    shape = [
        max(1, min(size, round(size * step / side))) for size, step in zip(v.shape[1:], spacing, strict=True)
    ]
    dz, dy, dx = (step * old / new for step, old, new in zip(spacing, v.shape[1:], shape, strict=True))
    return resize(v, shape), (dz, dy, dx)


def _foreground(v: Array, spacing: Triple) -> tuple[Array, Array, Array]:
    """The objects' mask, each voxel's height over the background, and that over an outline's height there."""
    xp, sigma = namespace(v), _SMOOTHING * min(spacing)
    smooth, contrast = blur(v, sigma, spacing, xp.float32), measure_contrast(tall(v))
    rough = threshold(smooth)
    # The mean depth of a ball is a quarter of its radius, which voxels add half a side to.
    radius = max(
        4 * _mean_where(finite(distance_inside(rough, spacing)), rough) - 2 * min(spacing), 2 * min(spacing)
    )
    small, steps = _coarse(smooth, spacing, radius / 2)
    lowest = extreme_in_ball(small, _WIDE * radius, steps, False)
    background = blur(extreme_in_ball(lowest, _WIDE * radius, steps, True), radius, steps, xp.float32)
    height = smooth - resize(background, v.shape[1:])
    bright = threshold(height)
    floor, level = _mean_where(height, ~bright), _mean_where(height, bright)
    noise = float(contrast.noise[0]) / math.sqrt(
        math.prod(max(1, 2 * math.sqrt(math.pi) * sigma / step) for step in spacing)
    )
    nearby = extreme_in_ball(_coarse(height, spacing, radius / 2)[0], _NEIGHBORHOOD * radius, steps, True)
    outline = _EDGE * (resize(blur(nearby, radius / 2, steps, xp.float32), v.shape[1:]) - floor)
    least = max(_MIN_DEVIATIONS * noise, _EDGE * _EDGE * (level - floor), 1e-4 * abs(float(contrast.high[0])))
    brightness = (height - floor) / xp.maximum(outline, max(least, 1e-30))
    parts = label_volumes(brightness > 1, 6)
    is_clear = sum_by_index(parts[height - floor > _CLEAR_DEVIATIONS * noise], int(xp.max(parts)) + 1) > 0
    return fill_holes(gather(is_clear, parts) & (parts > 0)), height - floor, brightness


def _trimmed(labels: Array, height: Array, spacing: Triple) -> Array:
    """Drop outermost voxels under half as bright as their object, since a blurred edge lies there."""
    xp, count, inside = namespace(labels), int(namespace(labels).max(labels)) + 1, labels > 0
    owners, values = labels[inside], xp.astype(height[inside], xp.float64)

    def means(kept: Array) -> Array:
        return sum_by_index(owners[kept], count, values[kept]) / xp.astype(
            sum_by_index(owners[kept], count), xp.float64
        )

    level = means(values >= gather(means(owners > 0), owners))
    is_dim = height < gather(xp.astype(level / 2, xp.float32), labels)
    return xp.where(is_dim & ~extreme_in_ball(inside, min(spacing), spacing, False), 0, labels)


def _find(v: Array, spacing: Triple, split: bool, min_volume: float | None) -> Array:
    xp, known = namespace(v), namespace(v).isfinite(v)
    mask, height, brightness = _foreground(xp.where(known, v, _mean_where(v, known)), spacing)
    mask &= known
    if split:
        # A seam between two objects shows as a neck, or as a dimmer band.
        depth = blur(
            finite(distance_inside(mask, spacing)) * brightness,
            _SMOOTHING * min(spacing),
            spacing,
            xp.float32,
        )
        depth = xp.where(mask, xp.maximum(depth, 1e-30), 0.0)
        peaks = on_host("regions.watershed.prominent_peaks", depth, _NECK, _MIN_DIP * min(spacing))
        mask = flood_planes(-depth, label_volumes(peaks, 6), mask, 6)
    labels = _trimmed(label_volumes(mask, 6), height, spacing)
    sizes = xp.astype(sum_by_index(xp.reshape(labels, (-1,)), int(xp.max(labels)) + 1), xp.float64)
    sizes[0] = 0
    # A geometric mean, weighted by width, so that neither many specks nor one giant sets it.
    widths = sizes ** (2 / 3)
    typical = math.exp(
        float(xp.sum(widths * xp.log(xp.maximum(sizes, 1.0))) / xp.maximum(xp.sum(widths), 1.0))
    )
    kept = sizes >= (
        max(8, _SPECK * typical) if min_volume is None else max(1, min_volume / math.prod(spacing))
    )
    return gather(xp.where(kept, xp.cumulative_sum(xp.astype(kept, xp.int32), dtype=xp.int32), 0), labels)


@public
def objects(
    v: ArrayLike, *, split: bool = True, min_volume: float | None = None, spacing: Spacing = None
) -> Array:
    """Label the bright things in a volume. For dark ones, negate it.

    An opening levels the light, each outline lies at a fraction of the brightness near it, and a watershed of
    the distance cuts touching things apart. A volume of nothing but noise has no objects.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    split : bool
        Cut touching objects apart at their necks.
    min_volume : float, optional
        Smaller specks are dropped. The default is a twentieth of a typical object, and at least 8 voxels.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    labels : int32 array
        From 1, with 0 for the background.
    """
    (v, layout), steps = as_volumes(v), as_spacing(spacing)
    min_volume = None if min_volume is None else number(min_volume, "min_volume", least=0)
    xp = namespace(v)
    found = [
        _find(xp.astype(v[i : i + 1, ...], xp.float32), steps, split, min_volume) for i in range(v.shape[0])
    ]
    return layout.unbatch(xp.concat(found))
