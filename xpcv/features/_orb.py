"""ORB: corners on a pyramid, described by comparisons of pixels that turn with them."""

import math

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import device, host_namespace, like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import integer
from xpcv.backend.constants import cached_on_device, table
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import finite
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, generator, true_positions
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features._corners import MIN_GRADIENT, corner_response, min_response
from xpcv.features._keypoints import Keypoints
from xpcv.features._peaks import find_peaks
from xpcv.filters._taps import Taps
from xpcv.transform._resize import resize_stack

_LEVELS, _ZOOM = 8, 1.2
_RADIUS, _MARGIN = 15, 18  # of a patch, and of what must be known round its centre
_SIGMA, _HARRIS_K = 1.0, 0.04
_WINDOW = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)  # of that σ
_BITS = 256


@cached_on_device
def _pattern(reference: Array) -> Array:
    """The (x, y) of the first points of all the comparisons and then of the second, as (2, 512) float32."""
    drawn = generator(0).normal(0, (2 * _RADIUS + 1) / 4, (4 * _BITS, 2)).tolist()
    ends = [point for point in drawn if math.hypot(*point) <= _RADIUS][: 2 * _BITS]
    return like(list(zip(*ends, strict=True)), reference, namespace(reference).float32)


@op("orb")
def level_corners(
    level: Array, unit: Array, taps: Taps, k: float, margin: int, count: int
) -> tuple[Array, Array]:
    """The `count` strongest peaks of `corner_response` in a (1, H, W) level, by `find_peaks`.

    Returns their flat pixels, and the (N, 5) responses there and to the left, above, to the right and below.
    """
    xp, width, response = namespace(level), level.shape[2], corner_response(level, unit, taps, k)
    peaks = find_peaks(response, min_response(unit, k, None), 1, count, margin=margin)
    pixels = peaks.pixels[0, : peaks.counts[0]]
    around = pixels[:, None] + table((0, -1, -width, 1, width), "int32", pixels)
    return pixels, gather(xp.reshape(response, (-1,)), around)


@op("orb")
def compare_patches(level: Array, pixels: Array, radius: int, ends: Array) -> tuple[Array, Array]:
    """The angles of the centroids of brightness at flat `pixels` of a (1, H, W) level, and the descriptors.

    A sample is two 3×3 sums in turn, and the centroid is that of every other one in a disc. The angle is NaN
    if a sample is missing.
    """
    xp, width, sums = namespace(level, pixels), level.shape[2], level
    for down, right in ((0, 1), (0, 1), (1, 0), (1, 0)):
        padded = extend(sums, (1, 1), (1, 1))
        sums = shifted(padded, 1, -down, -right) + sums + shifted(padded, 1, down, right)
    values, steps = xp.reshape(sums, (-1,)), range(1 - radius, radius, 2)
    disc = [each for y in steps for x in steps if math.hypot(x, y) <= radius for each in (x, y)]
    offsets = xp.reshape(table(tuple(disc), "int32", pixels), (-1, 2))
    patch = gather(values, pixels[:, None] + (offsets[:, 1] * width + offsets[:, 0]))
    moments = (patch - gather(values, pixels)[:, None]) @ xp.astype(offsets, xp.float32)
    angle = xp.atan2(moments[:, 1], moments[:, 0])
    cos, sin = xp.cos(finite(angle))[:, None], xp.sin(finite(angle))[:, None]
    x, y = xp.round(cos * ends[0, :] - sin * ends[1, :]), xp.round(sin * ends[0, :] + cos * ends[1, :])
    samples = gather(values, pixels[:, None] + xp.astype(y * width + x, xp.int32))
    count = ends.shape[1] // 2
    bits = xp.reshape(
        xp.astype(samples[:, :count] < samples[:, count:], xp.uint8), (pixels.shape[0], count // 8, 8)
    )
    packed = xp.sum(bits << xp.arange(8, dtype=xp.uint8, device=device(bits)), axis=2, dtype=xp.uint8)
    return xp.where(xp.isfinite(xp.sum(samples, axis=1)), angle, xp.nan), packed


def _find_points(level: Array, unit: Array, sizes: list[tuple[int, ...]], count: int) -> Keypoints:
    """In one (1, H, W) image, whose levels have some `sizes`."""
    xp, ends, parts, grids = namespace(level), _pattern(level), [], []
    for depth, size in enumerate(sizes):
        level = resize_stack(level[..., None], size)[..., 0] if depth else level
        share = round(count * size[0] / sum(each[0] for each in sizes[depth:]))
        pixels, around = level_corners(level, unit, _WINDOW, _HARRIS_K, _MARGIN, share)
        parts.append((pixels, around, *compare_patches(level, pixels, _RADIUS, ends)))
        grids.append((size[1], sizes[0][1] / size[1], sizes[0][0] / size[0]))
        count -= pixels.shape[0]
    pixels, around, angle, descriptors = (xp.concat(columns) for columns in zip(*parts, strict=True))
    grid = like(host_namespace.asarray(grids).T.repeat([part[0].shape[0] for part in parts], axis=1), level)
    width, strength, before, after = (
        xp.astype(grid[0, :], xp.int32),
        around[:, 0],
        around.T[1:3, :],
        around.T[3:, :],
    )
    vertex = finite((after - before) / (2 * (2 * strength - before - after)))
    xy = (xp.astype(xp.stack([pixels % width, pixels // width]), xp.float64) + vertex + 0.5) * grid[
        1:, :
    ] - 0.5
    fields = xy.T, xp.astype(_SIGMA * grid[1, :], xp.float32), angle, strength * unit**4, descriptors
    order = xp.argsort(strength, descending=True)
    order = gather(order, true_positions(xp.isfinite(gather(angle, order))))
    return Keypoints(*(gather(field, order) for field in fields))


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
    count, units = integer(count, "count"), measure_contrast(planes, MIN_GRADIENT).threshold
    sizes = [tuple(round(side / _ZOOM**level) for side in planes.shape[1:]) for level in range(_LEVELS)]
    sizes = sizes[:1] + [size for size in sizes[1:] if min(size) > 2 * _MARGIN]
    each = (slice(index, index + 1) for index in range(planes.shape[0]))
    return layout.ragged([_find_points(planes[one, ...], units[one], sizes, count) for one in each])
