"""ORB: corners on a pyramid, described by comparisons of pixels that turn with them."""

import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import integer
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import finite
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, generator, true_positions
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features._corners import MIN_GRADIENT, corner_response, min_response
from xpcv.features._keypoints import Keypoints
from xpcv.features._peaks import find_peaks
from xpcv.filters._taps import gaussian_taps
from xpcv.transform import resize

_LEVELS, _ZOOM = 8, 1.2
_RADIUS, _MARGIN = 15, 17  # of a patch, and of what must be known round its centre
_SIGMA, _HARRIS_K = 1.0, 0.04
_BITS = 256


@cached_on_device
def _patterns(reference: Array) -> tuple[Array, Array]:
    """Every other (x, y) of a patch, and the two points of each comparison, as (2, N) float32."""
    steps = range(1 - _RADIUS, _RADIUS, 2)
    disc = [(x, y) for x in steps for y in steps if math.hypot(x, y) <= _RADIUS]
    drawn = generator(0).normal(0, (2 * _RADIUS + 1) / 4, (4 * _BITS, 2)).tolist()
    ends = [point for point in drawn if math.hypot(*point) <= _RADIUS][: 2 * _BITS]
    xp = namespace(reference)
    return like(disc, reference, xp.float32).mT, like(ends, reference, xp.float32).mT


@op("orb")
def compare_patches(level: Array, pixels: Array, disc: Array, ends: Array) -> tuple[Array, Array]:
    """The angles of the centroids of brightness at flat `pixels` of a (1, H, W) level, and the descriptors.

    A sample is the sum of 3×3 pixels. The angle is NaN if a sample is missing.
    """
    xp, width, sums = namespace(level, pixels), level.shape[2], level
    for down, right in ((1, 0), (0, 1)):
        padded = extend(sums, (1, 1), (1, 1))
        sums = shifted(padded, 1, -down, -right) + sums + shifted(padded, 1, down, right)
    values = xp.reshape(sums, (-1,))
    patch = gather(values, pixels[:, None] + xp.astype(disc[1, :] * width + disc[0, :], xp.int32))
    moments = xp.astype(patch, xp.float64) @ xp.astype(disc.mT, xp.float64)
    angle = xp.atan2(moments[:, 1], moments[:, 0])
    cos, sin = xp.cos(finite(angle))[:, None], xp.sin(finite(angle))[:, None]
    x, y = xp.round(cos * ends[0, :] - sin * ends[1, :]), xp.round(sin * ends[0, :] + cos * ends[1, :])
    samples = gather(values, pixels[:, None] + xp.astype(y * width + x, xp.int32))
    count = ends.shape[1] // 2
    bits = xp.reshape(
        xp.astype(samples[:, :count] < samples[:, count:], xp.uint8), (pixels.shape[0], count // 8, 8)
    )
    packed = xp.sum(bits << xp.arange(8, dtype=xp.uint8, device=device(bits)), axis=2, dtype=xp.uint8)
    return xp.astype(xp.where(xp.isfinite(xp.sum(samples, axis=1)), angle, xp.nan), xp.float32), packed


def _level_points(level: Array, unit: Array, count: int, shape: tuple[int, ...]) -> list[Array]:
    """The fields of `Keypoints` from one (1, H, W) level of an image of `shape`."""
    xp, (_, height, width) = namespace(level), level.shape
    response = corner_response(level, unit, gaussian_taps(_SIGMA), _HARRIS_K)
    peaks = find_peaks(response, min_response(unit, _HARRIS_K, None), 1, count, margin=_MARGIN)
    pixels, strength = peaks.pixels[0, : peaks.counts[0]], peaks.values[0, : peaks.counts[0]]
    angle, descriptors = compare_patches(level, pixels, *_patterns(level))
    steps = like([1, width], pixels, pixels.dtype)
    before, after = (gather(xp.reshape(response, (-1,)), pixels[:, None] + each) for each in (-steps, steps))
    vertex = finite((after - before) / (2 * (2 * strength[:, None] - before - after)))
    xy = xp.astype(xp.stack([pixels % width, pixels // width], axis=1), xp.float64) + vertex
    xy = (xy + 0.5) * like([shape[1] / width, shape[0] / height], xy) - 0.5
    return [xy, xp.full_like(angle, _SIGMA * shape[1] / width), angle, strength * unit**4, descriptors]


@public
def orb(
    image: ArrayLike,
    *,
    count: int = 1000,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Keypoints]:
    """Find keypoints with binary descriptors, which is quicker than SIFT (Rublee et al. 2011).

    They are the peaks of Harris's response on 8 levels, each 1.2 times smaller, with no FAST test first. The
    comparisons are a fixed random set, so the descriptors do not match OpenCV's.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    count : int
        Keep at most this many. Finer levels get more of them.

    Returns
    -------
    keypoints : Keypoints, or a list of them for a batch
        Strongest first, with (N, 32) uint8 descriptors, which `match` compares by Hamming distance.
    """
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, centered=True)
    xp, count, shape = namespace(planes), integer(count, "count"), planes.shape[1:]
    units, results = measure_contrast(planes, MIN_GRADIENT).threshold, []
    sizes = [[round(side / _ZOOM**level) for side in shape] for level in range(_LEVELS)]
    sizes = sizes[:1] + [size for size in sizes[1:] if min(size) > 2 * _MARGIN]
    for index in range(planes.shape[0]):
        level, unit, left = planes[index : index + 1, ...], units[index : index + 1], count
        parts: list[list[Array]] = []
        for depth, size in enumerate(sizes):
            level = resize(level, size, channel_axis=None) if parts else level
            parts.append(
                _level_points(
                    level, unit, round(left * size[0] / sum(each[0] for each in sizes[depth:])), shape
                )
            )
            left -= parts[-1][0].shape[0]
        fields = [xp.concat(columns) for columns in zip(*parts, strict=True)]
        order = xp.argsort(fields[3], descending=True)
        order = xp.take(order, true_positions(xp.isfinite(xp.take(fields[2], order))))
        results.append(Keypoints(*(gather(field, order) for field in fields)))
    return layout.ragged(results)
