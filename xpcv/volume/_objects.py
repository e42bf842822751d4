"""Bright things in a stack, such as nuclei, ready to be counted and measured."""

import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import number
from xpcv.backend.dtypes import clamp, finite
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, on_host, sum_by_index
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.regions._padding import without_padding
from xpcv.regions._watershed import flood_planes
from xpcv.volume._axes import Spacing, Triple, as_spacing, as_volumes, tall
from xpcv.volume._distance import distance_inside
from xpcv.volume._gaussian import blur
from xpcv.volume._glow import find_glow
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
_DARKEST = 0.05  # this fraction of a plane is taken to be background
_STEEP = 0.25  # of the contrast; gentler slopes of the background are left to the opening
_NOT_WHITE = 1.15
_NOISE_PEAK, _NOISE_STEP = 8, 3.2  # deviations; noise reaches about 7, with classes 2 apart
_SAMPLES = 2**17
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


def plane_levels(v: Array, axis: int, fraction: float) -> Array:
    """That quantile of each plane across an axis of one volume, once averaging has calmed its noise."""
    xp, sides = namespace(v), v.shape[1:]
    small = resize(v, [n if i == axis - 1 else min(n, max(n // 4, 16)) for i, n in enumerate(sides)])
    ordered = xp.sort(xp.reshape(xp.moveaxis(small, axis, 0), (v.shape[axis], -1)), stable=False)
    return xp.reshape(ordered[:, int(fraction * ordered.shape[1])], (-1,) + (1,) * (3 - axis))


def _leveled(v: Array) -> tuple[Array, float]:
    """Without a glow or light that fades much, and with brilliant specks dimmed; and the glow's misfit."""
    if glow := find_glow(v):
        v = v - glow.light
    xp, contrast = namespace(v), measure_contrast(tall(v))
    for axis in (1, 2, 3):
        levels = plane_levels(v, axis, _DARKEST)
        if xp.max(levels) - xp.min(levels) > _STEEP * contrast.span[0]:
            v = v - levels
            contrast = measure_contrast(tall(v))
    return clamp(v, contrast.low - contrast.span, contrast.high + contrast.span), glow.misfit if glow else 0.0


def _is_noise(height: Array, bright: Array, grain: Array, calming: float, white: float) -> bool:
    """Whether heights and their `bright` class are what noise gives, be it smooth or of lone counts.

    `grain` is what the blur took from each voxel, and `calming` how many times weaker it left white noise.
    Noise of no more than the `white` deviation needs no such test, which would cost faint objects.
    """
    xp, flat = namespace(height), namespace(height).reshape(height, (-1,))
    ordered = xp.sort(flat[:: flat.shape[0] // _SAMPLES | 1], stable=False)
    # In normal noise these lie a deviation apart, and objects leave them alone.
    quartile, low = (float(ordered[ordered.shape[0] // parts]) for parts in (4, 20))
    deviation = max(quartile - low, math.sqrt(float(xp.mean(grain * grain))) / calming)
    return (
        deviation > _NOT_WHITE * white
        and float(xp.max(height - grain)) - quartile < _NOISE_PEAK * deviation
        and _mean_where(height, bright) - _mean_where(height, ~bright) < _NOISE_STEP * deviation
    )


def _radius(mask: Array, spacing: Triple) -> float:
    """The mean depth of a ball is a quarter of its radius, which voxels add half a side to."""
    depth = _mean_where(finite(distance_inside(mask, spacing)), mask)
    return max(4 * depth - 2 * min(spacing), 2 * min(spacing))


def _over_background(smooth: Array, radius: float, spacing: Triple) -> Array:
    small, steps = _coarse(smooth, spacing, radius / 2)
    lowest = extreme_in_ball(small, _WIDE * radius, steps, False)
    background = blur(extreme_in_ball(lowest, _WIDE * radius, steps, True), radius, steps, smooth.dtype)
    return smooth - resize(background, smooth.shape[1:])


def _foreground(v: Array, misfit: float, spacing: Triple) -> tuple[Array, Array, Array]:
    """The objects' mask, each voxel's height over the background, and that over an outline's height there."""
    xp, sigma = namespace(v), _SMOOTHING * min(spacing)
    smooth, contrast = blur(v, sigma, spacing, xp.float32), measure_contrast(tall(v))
    calming = math.sqrt(math.prod(max(1, 2 * math.sqrt(math.pi) * sigma / step) for step in spacing))
    noise, grain = float(contrast.noise[0]) / calming, xp.abs(v - smooth)
    radius = _radius(threshold(smooth), spacing)
    # The first guess at the objects' size may take in a bright part of the background.
    while True:
        height = _over_background(smooth, radius, spacing)
        bright = threshold(height)
        is_noise = _is_noise(height, bright, grain, calming, noise)
        smaller = radius / 3 if is_noise else _radius(bright, spacing)
        if not 2 * min(spacing) <= smaller < radius / 2:
            break
        radius = smaller
    if is_noise:
        return xp.zeros_like(bright), height, height
    noise = max(noise, misfit)
    floor, level = _mean_where(height, ~bright), _mean_where(height, bright)
    small, steps = _coarse(height, spacing, radius / 2)
    nearby = extreme_in_ball(small, _NEIGHBORHOOD * radius, steps, True)
    outline = _EDGE * (resize(blur(nearby, radius / 2, steps, xp.float32), v.shape[1:]) - floor)
    least = max(_MIN_DEVIATIONS * noise, _EDGE * _EDGE * (level - floor), 1e-4 * abs(float(contrast.high[0])))
    brightness = (height - floor) / xp.maximum(outline, max(least, 1e-30))
    parts = label_volumes(brightness > 1, 6)
    # Lone counts on black leave no noise in the background, but the blur takes most of their height.
    is_solid = height - floor > xp.maximum(2 * grain, _CLEAR_DEVIATIONS * noise)
    is_clear = sum_by_index(parts[is_solid], int(xp.max(parts)) + 1) > 0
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


def _without_rim(v: Array) -> Array:
    """With NaN for the padding that aligning the slices leaves, if the first, middle or last has any."""
    xp = namespace(v)
    if all(without_padding(v[0, z, ...]) is None for z in (0, v.shape[1] // 2, -1)):
        return v
    planes = xp.unstack(v[0, ...])
    return xp.stack([each if (field := without_padding(each)) is None else field for each in planes])[
        None, ...
    ]


def _find(v: Array, spacing: Triple, split: bool, min_volume: float | None) -> Array:
    xp, v = namespace(v), _without_rim(v)
    known = xp.isfinite(v)
    mask, height, brightness = _foreground(*_leveled(xp.where(known, v, _mean_where(v, known))), spacing)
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

    A polynomial, planes and an opening level the light, each outline lies at a fraction of the brightness
    near it, and a watershed of the distance cuts touching things apart. A volume of nothing but noise has no
    objects.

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
    values = xp.reshape(gray_planes(tall(v), None, False, centered=True)[0], v.shape)
    found = [_find(values[i : i + 1, ...], steps, split, min_volume) for i in range(v.shape[0])]
    return layout.unbatch(xp.concat(found))
