"""SIFT: keypoints and descriptors that are invariant to scale and rotation.

A patch is sampled on a grid of its own, as Lowe describes it, so its cost does not grow with its scale. The
ops on patches take flat float32 `pixels`; (N, 3) int64 `planes`, the start, height and width of each patch's
plane in them; and (N, 4) float32 `frames`, each patch's centre and its step along its own x axis.
"""

import math
from collections.abc import Sequence

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import as_points, integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather, thin_product, true_positions
from xpcv.color._contrast import Gains
from xpcv.features._detections import (
    Extrema,
    Scene,
    counts_by_image,
    on_known_pixels,
    prepare_scene,
    split_by_image,
)
from xpcv.features._extrema import detect_extrema
from xpcv.features._keypoints import Keypoints
from xpcv.features._scale_space import BASE_SIGMA, LAYERS, Grid, first_layer, octave_table
from xpcv.features._structure_tensor import ROUNDING
from xpcv.filters._taps import Taps

_MIN_CONTRAST = 0.04 / LAYERS  # OpenCV's default, for an image that spans its dtype
_RIVAL_PEAK = 0.8  # of the highest bin, from which a direction gets a keypoint of its own
_SMOOTHING = (6.0, 4.0, 1.0)  # of the orientation histogram, from the centre outward
_SCALE_OF_POINTS = 2.0
ORIENTATION_BINS = 36
# 16 × 16 gradients reach 4.5σ from the centre, and weigh by a Gaussian of 1.5σ.
ORIENTATION_STEP = 4.5 / 8
ORIENTATION_WEIGHTS = tuple(math.exp(-0.5 * ((i - 7.5) * ORIENTATION_STEP / 1.5) ** 2) for i in range(16))
# 4 × 4 cells of 3σ have 4 × 4 gradients each, and half a cell around them contributes too.
DESCRIPTOR_STEP = 3 / 4
DESCRIPTOR_WEIGHTS = tuple(
    max(0.0, 1 - abs(i - 3.5 - 4 * cell) / 4) * math.exp(-0.5 * ((i - 9.5) / 8) ** 2)
    for cell in range(4)
    for i in range(20)
)
DESCRIPTOR_CLIP = 0.2


@op("sift")
def patch_frames(
    xy: Array,
    image: Array,
    scale: Array,
    angle: Array | None,
    octaves: Array,
    images: int,
    base_sigma: float,
    step: float,
) -> tuple[Array, Array]:
    """The `planes` and `frames` of patches with `step` σ between samples, each in the nearest layer."""
    xp = namespace(xy)
    level = xp.round(LAYERS * xp.log2(xp.astype(scale, xp.float64) / (base_sigma * octaves[0, 3]))) - 1
    level = xp.astype(clamp(level, 0.0, LAYERS * octaves.shape[0] - 1.0), xp.int64)
    own = gather(octaves, level // LAYERS)
    start, height, width = xp.unstack(xp.astype(own[:, :3], xp.int64), axis=1)
    start = start + (level % LAYERS * images + image) * height * width
    angle = xp.zeros_like(scale) if angle is None else angle
    axis = xp.stack([xp.cos(angle), xp.sin(angle)], axis=1) * (step * scale)[:, None]
    frames = xp.concat([xy - own[:, 4:], xp.astype(axis, xp.float64)], axis=1) / own[:, 3:4]
    return xp.stack([start, height, width], axis=1), xp.astype(frames, xp.float32)


def _patch_gradients(pixels: Array, planes: Array, frames: Array, side: int) -> tuple[Array, Array]:
    """(N, side²) magnitudes, 0 outside the plane, and directions in turns, in each patch's own frame."""
    xp = namespace(pixels)
    start, height, width = (planes[:, i, None, None] for i in range(3))
    center_x, center_y, cos, sin = (frames[:, i, None, None] for i in range(4))
    u = xp.arange(side + 1, dtype=xp.float32, device=device(pixels)) - side / 2
    whole_x, whole_y = xp.floor(center_x), xp.floor(center_y)  # kept apart, for precision far from the origin
    x = center_x - whole_x + (u * cos - u[:, None] * sin)
    y = center_y - whole_y + (u * sin + u[:, None] * cos)
    left, top = xp.floor(x) + whole_x, xp.floor(y) + whole_y
    inside = (left >= 0) & (left < xp.astype(width - 1, xp.float32))
    inside &= (top >= 0) & (top < xp.astype(height - 1, xp.float32))
    row, column = (xp.astype(xp.where(inside, each, 0.0), xp.int64) for each in (top, left))
    at = xp.where(inside, start + row * width + column, 0)
    a, b, c, d = (gather(pixels, at + offset) for offset in (0, 1, width, width + 1))
    upper, lower = a + (x - xp.floor(x)) * (b - a), c + (x - xp.floor(x)) * (d - c)
    patch = xp.where(inside, upper + (y - xp.floor(y)) * (lower - upper), xp.nan)

    falling, rising = patch[:, 1:, 1:] - patch[:, :-1, :-1], patch[:, :-1, 1:] - patch[:, 1:, :-1]
    dx, dy = (xp.reshape(each, (-1, side * side)) for each in (falling + rising, falling - rising))
    magnitude = 0.5 * xp.sqrt(dx * dx + dy * dy)
    known = xp.isfinite(magnitude)
    return xp.where(known, magnitude, 0.0), xp.where(known, xp.atan2(dy, dx) / (2 * math.pi), 0.0)


def _split_among_bins(turns: Array, bins: int) -> Array:
    """(..., bins) weights that split each direction linearly between its two nearest bins of the circle."""
    xp = namespace(turns)
    position = (turns - xp.floor(turns))[..., None] * bins
    distance = xp.abs(position - xp.arange(bins, dtype=turns.dtype, device=device(turns)))
    return xp.maximum(1 - xp.minimum(distance, bins - distance), 0.0)


@op("sift")
def orientation_histograms(pixels: Array, planes: Array, frames: Array, weights: Taps) -> Array:
    """(N, 36) histograms of 16 × 16 gradients, with the 16 `weights` along each axis."""
    xp = namespace(pixels, planes, frames)
    window = like([[a * b for a in weights for b in weights]], pixels, xp.float32)
    out = xp.empty((frames.shape[0], ORIENTATION_BINS), dtype=xp.float32, device=device(pixels))
    for part in chunks(frames.shape[0], 256 * ORIENTATION_BINS, 2**20):
        magnitude, turns = _patch_gradients(pixels, planes[part, :], frames[part, :], 16)
        sums = (magnitude * window)[:, None, :] @ _split_among_bins(turns, ORIENTATION_BINS)
        out[part, :] = sums[:, 0, :]
    return out


def _unit_rows(rows: Array) -> tuple[Array, Array]:
    xp = namespace(rows)
    length = xp.sqrt(xp.sum(rows * rows, axis=1, keepdims=True))
    return rows / xp.where(length > 0, length, 1.0), length[:, 0]


@op("sift")
def describe_patches(
    pixels: Array, planes: Array, frames: Array, weights: Taps, clip: float
) -> tuple[Array, Array]:
    """(N, 128) unit descriptors, clipped at `clip`, and their (N,) lengths before all that.

    `weights` is each of four cells' weight for 20 gradients along an axis, of which cell c uses 4c to 4c + 7.
    Elements run by row, column and direction, from +x toward −y as in Lowe's and OpenCV's files.
    """
    xp = namespace(pixels, planes, frames)
    along = xp.reshape(like(weights, pixels, xp.float32), (4, 20))
    window = xp.reshape(along[:, None, :, None] * along[None, :, None, :], (16, 400))
    out = xp.empty((frames.shape[0], 128), dtype=xp.float32, device=device(pixels))
    for part in chunks(frames.shape[0], 400 * 8, 2**20):
        magnitude, turns = _patch_gradients(pixels, planes[part, :], frames[part, :], 20)
        out[part, :] = xp.reshape(window @ (magnitude[..., None] * _split_among_bins(-turns, 8)), (-1, 128))
    unit, length = _unit_rows(out)
    return _unit_rows(xp.minimum(unit, clip))[0], length


def _smoothed(histograms: Array, taps: Taps) -> Array:
    xp = namespace(histograms)
    bins = xp.arange(ORIENTATION_BINS, device=device(histograms))
    apart = xp.abs(bins[:, None] - bins)
    weights = like((*taps, *(0.0,) * ORIENTATION_BINS), histograms, xp.float32)
    return thin_product(histograms, gather(weights, xp.minimum(apart, ORIENTATION_BINS - apart)))


def _peak_angles(histograms: Array, row: Array, peak: Array) -> Array:
    """The angles, from −π to π, at the tops of the parabolas through bins `peak` of rows `row`."""
    xp, flat = namespace(histograms), namespace(histograms).reshape(histograms, (-1,))
    before, top, after = (
        xp.take(flat, row * ORIENTATION_BINS + (peak + offset) % ORIENTATION_BINS) for offset in (-1, 0, 1)
    )
    curvature = 2 * top - before - after
    turns = (
        xp.astype(peak, xp.float32) + 0.5 * (after - before) / xp.where(curvature > 0, curvature, 1.0)
    ) / ORIENTATION_BINS
    return 2 * math.pi * xp.where(turns > 0.5, turns - 1, turns)


@op("sift")
def leading_directions(
    histograms: Array, found: Extrema, images: int, smoothing: Taps, min_fraction: float
) -> tuple[tuple[Array, ...], Array, list[int]]:
    """A detection for every peak of a histogram that has `min_fraction` of its highest. One host sync.

    Returns the fields of those `Extrema`, with absolute values; their angles; and how many each image has.
    """
    xp, histograms = namespace(histograms), _smoothed(histograms, smoothing)
    peaks = (histograms > xp.roll(histograms, 1, axis=1)) & (histograms >= xp.roll(histograms, -1, axis=1))
    chosen = true_positions(peaks & (histograms >= min_fraction * xp.max(histograms, axis=1, keepdims=True)))
    row, peak = chosen // ORIENTATION_BINS, chosen % ORIENTATION_BINS
    image, xy, scale, value = found.take(row)
    return (
        (image, xy, scale, xp.abs(value)),
        _peak_angles(histograms, row, peak),
        counts_by_image(image, images),
    )


def patches_around(grid: Grid, found: Extrema, angle: Array | None, step: float) -> tuple[Array, Array]:
    octaves = octave_table(found.xy, grid)
    return patch_frames(found.xy, found.image, found.scale, angle, octaves, grid.images, BASE_SIGMA, step)


def _histograms(pyramid: Array, grid: Grid, found: Extrema) -> Array:
    return orientation_histograms(
        pyramid, *patches_around(grid, found, None, ORIENTATION_STEP), ORIENTATION_WEIGHTS
    )


def root_sift(descriptors: Array) -> Array:
    xp = namespace(descriptors)
    return xp.sqrt(descriptors / xp.maximum(xp.sum(descriptors, axis=1, keepdims=True), 1e-12))


def _given_keypoints(keypoints: object, scene: Scene) -> tuple[Extrema, Array, list[int]]:
    """The caller's points, one set for each image, with their angles and their counts."""
    planes, xp = scene.planes, namespace(scene.planes)
    sets = [keypoints]
    for size in scene.layout.batch:
        lists = [each for each in sets if isinstance(each, list | tuple) and len(each) == size]
        if len(lists) < len(sets):
            raise ValueError(f"keypoints must be a list with one entry for each of the {size} images")
        sets = [item for each in lists for item in each]
    columns = []
    for image, given in enumerate(sets):
        xy = like(as_points(given, "keypoints"), planes)
        nothing = xp.zeros(xy.shape[0], dtype=xp.float32, device=device(planes))
        scale, angle, response = (
            like(as_array(getattr(given, name, nothing), f"keypoints.{name}"), planes, xp.float32)
            for name in ("scale", "angle", "response")
        )
        if scale.shape != nothing.shape or angle.shape != nothing.shape:
            raise ValueError(f"keypoints must have one scale and one angle for each of {xy.shape[0]} points")
        scale = xp.where(scale == 0, _SCALE_OF_POINTS, scale)
        columns.append((xp.astype(nothing, xp.int64) + image, xy, scale, response, angle))
    *fields, angle = (xp.concat(column) for column in zip(*columns, strict=True))
    found = Extrema(*fields)
    if not xp.all(xp.isfinite(angle) & xp.isfinite(found.scale) & (found.scale > 0)):
        raise ValueError("keypoints must have finite angles and finite scales of at least 0")
    return found, angle, [column[0].shape[0] for column in columns]


@public
def sift(
    image: ArrayLike,
    *,
    count: int | None = None,
    mask: ArrayLike | None = None,
    keypoints: Keypoints | ArrayLike | Sequence[Keypoints | ArrayLike] | None = None,
    threshold: float | None = None,
    edge_ratio: float = 10.0,
    upsample: bool = True,
    upright: bool = False,
    root: bool = False,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Keypoints]:
    """Detect and describe SIFT keypoints (Lowe, 2004).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    count : int, optional
        Keep at most this many.
    keypoints : Keypoints or array of shape (N, 2), optional
        Describe these, in their order, and detect none. A batch takes a list. A point without a scale gets 2,
        and one whose angle is 0 gets its leading direction.
    threshold : float, optional
        The least difference of Gaussians, in the image's units. By default 1.3% of the image's contrast.
    edge_ratio : float
        Drop extrema whose principal curvatures differ by more than this factor.
    upsample : bool
        Start from twice the size, which finds several times as many keypoints.
    upright : bool
        Assign no directions, for images that are known not to be rotated.
    root : bool
        Give RootSIFT (Arandjelović and Zisserman, 2012), which matches better.

    Returns
    -------
    keypoints : Keypoints, or a list of them for a batch
        Strongest first, with (N, 128) descriptors of unit length. A place with several leading directions has
        a keypoint for each. `scale` is half of OpenCV's size, and the descriptors are OpenCV's over 512.

    Examples
    --------
    >>> import numpy
    >>> y, x = numpy.mgrid[:64, :64]
    >>> sift(numpy.exp(-((x - 30) ** 2 + (y - 25) ** 2) / 32)).xy[0].round(1).tolist()
    [30.0, 25.0]
    """
    count = None if count is None else integer(count, "count")
    edge_ratio = number(edge_ratio, "edge_ratio", above=1)
    threshold = None if threshold is None else number(threshold, "threshold", least=0)
    scene = prepare_scene(
        image,
        mask,
        channel_axis,
        has_alpha,
        Gains(_MIN_CONTRAST if threshold is None else 0.0, 0.0, ROUNDING),
    )
    xp, grid = namespace(scene.planes), Grid.over(scene.planes, upsample)
    level = scene.contrast.threshold
    if keypoints is not None:
        found, angle, counts = _given_keypoints(keypoints, scene)
        pyramid, _, _ = detect_extrema(
            first_layer(scene.planes, upsample), grid, xp.full_like(level, 1e38), edge_ratio, 0
        )
        if not upright:
            histograms = _smoothed(_histograms(pyramid, grid, found), _SMOOTHING)
            rows = xp.arange(angle.shape[0], device=device(angle))
            angle = xp.where(angle == 0, _peak_angles(histograms, rows, xp.argmax(histograms, axis=1)), angle)
    else:
        level = level if threshold is None else xp.maximum(level, threshold)
        wanted = count if scene.missing is None else None
        pyramid, found, counts = detect_extrema(
            first_layer(scene.planes, upsample), grid, level, edge_ratio, wanted
        )
        if scene.missing is not None:
            rows = true_positions(on_known_pixels(found, scene.missing))
            found = found.take(rows[: min(count, rows.shape[0])] if count and grid.images == 1 else rows)
            counts = counts_by_image(found.image, grid.images)
        if upright:
            found, angle = found._replace(value=xp.abs(found.value)), xp.zeros_like(found.scale)
        else:
            histograms = _histograms(pyramid, grid, found)
            fields, angle, counts = leading_directions(
                histograms, found, grid.images, _SMOOTHING, _RIVAL_PEAK
            )
            found = Extrema(*fields)

    patches = patches_around(grid, found, angle, DESCRIPTOR_STEP)
    descriptors, _ = describe_patches(pyramid, *patches, DESCRIPTOR_WEIGHTS, DESCRIPTOR_CLIP)
    points = Keypoints(
        found.xy, found.scale, angle, found.value, root_sift(descriptors) if root else descriptors
    )
    return split_by_image(points, counts, scene.layout, count)
