"""SIFT: keypoints and descriptors that are invariant to scale and rotation, and their dense variant."""

import math
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import as_points, integer, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import split_rows
from xpcv.backend.primitives import gather, true_positions
from xpcv.features._extrema import (
    Scene,
    Spots,
    locate,
    prepare_scene,
    search_differences,
    split_by_image,
    strongest_spots,
)
from xpcv.features._keypoints import Keypoints
from xpcv.features._scale_space import BASE_SIGMA, LAYERS, MARGIN, STEPS, Grid, first_layer
from xpcv.features._sift_descriptors import (
    DESCRIPTOR_CLIP,
    DESCRIPTOR_STEP,
    DESCRIPTOR_WEIGHTS,
    ORIENTATION_BINS,
    ORIENTATION_STEP,
    ORIENTATION_WEIGHTS,
    describe_patches,
    orientation_histograms,
)
from xpcv.filters._separable import blur_planes

_CONTRAST_SHARE = 0.04 / LAYERS  # OpenCV's default, for a picture that spans its dtype
_RIVAL_PEAK = 0.8  # of the highest bin, from which a direction gets a keypoint of its own
_SCALE_OF_POINTS = 2.0
_FAINT_PATCH = 0.03  # of the contrast: dense descriptors shorter than this are not stretched to unit length
_SMOOTHING = [
    [
        {0: 6, 1: 4, 2: 1}.get(min(abs(a - b), ORIENTATION_BINS - abs(a - b)), 0)
        for a in range(ORIENTATION_BINS)
    ]
    for b in range(ORIENTATION_BINS)
]


def _frames(grid: Grid, spots: Spots, angle: Array, step_per_sigma: float) -> tuple[Array, Array]:
    """The `planes` and `frames` of patches, each in the layer whose blur is nearest to its scale."""
    xp = namespace(angle)
    level = xp.round(LAYERS * xp.log2(spots.scale / (BASE_SIGMA * grid.first_step))) - 1
    level = xp.astype(clamp(level, 0.0, LAYERS * len(grid.shapes) - 1.0), xp.int64)
    start, height, width = xp.unstack(grid.layout(level // LAYERS), axis=1)
    start = start + (level % LAYERS * grid.images + spots.image) * height * width
    step, origin = grid.placement(level // LAYERS)
    axis = xp.stack([xp.cos(angle), xp.sin(angle)], axis=1) * (step_per_sigma * spots.scale)[:, None]
    frames = xp.concat([spots.xy - origin, xp.astype(axis, xp.float64)], axis=1) / step
    return xp.stack([start, height, width], axis=1), xp.astype(frames, xp.float32)


def _histograms(pyramid: Array, grid: Grid, spots: Spots) -> Array:
    xp = namespace(pyramid)
    patches = _frames(grid, spots, xp.zeros_like(spots.scale), ORIENTATION_STEP)
    return orientation_histograms(pyramid, *patches, ORIENTATION_WEIGHTS) @ like(
        _SMOOTHING, pyramid, "float32"
    )


def _peak_angles(histograms: Array, row: Array, peak: Array) -> Array:
    """The angles, from −π to π, at the tops of the parabolas through bins `peak` of rows `row`."""
    xp, flat = namespace(histograms), namespace(histograms).reshape(histograms, (-1,))
    before, top, after = (
        xp.take(flat, row * ORIENTATION_BINS + (peak + offset) % ORIENTATION_BINS) for offset in (-1, 0, 1)
    )
    bend = 2 * top - before - after
    turns = (
        xp.astype(peak, xp.float32) + 0.5 * (after - before) / xp.where(bend > 0, bend, 1.0)
    ) / ORIENTATION_BINS
    return 2 * math.pi * xp.where(turns > 0.5, turns - 1, turns)


def _orient(pyramid: Array, grid: Grid, spots: Spots) -> tuple[Array, Array]:
    """Every leading direction of every real spot, as the spot's row and the angle. One host sync."""
    xp, histograms = namespace(pyramid), _histograms(pyramid, grid, spots)
    level = xp.where(spots.real, _RIVAL_PEAK * xp.max(histograms, axis=1), xp.inf)
    peaks = (histograms > xp.roll(histograms, 1, axis=1)) & (histograms >= xp.roll(histograms, -1, axis=1))
    found = true_positions(peaks & (histograms >= level[:, None]))
    row = found // ORIENTATION_BINS
    return row, _peak_angles(histograms, row, found % ORIENTATION_BINS)


def _root(descriptors: Array) -> Array:
    xp = namespace(descriptors)
    return xp.sqrt(descriptors / xp.maximum(xp.sum(descriptors, axis=1, keepdims=True), 1e-12))


def _given_spots(keypoints: Any, scene: Scene) -> tuple[Spots, Array]:
    """The caller's points, one set for each image, with their angles."""
    planes, xp = scene.planes, namespace(scene.planes)
    sets = [keypoints]
    for size in scene.layout.batch:
        if not all(isinstance(each, list | tuple) and len(each) == size for each in sets):
            raise ValueError(f"keypoints must be a list with one entry for each of the {size} images")
        sets = [item for each in sets for item in each]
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
        columns.append((xp.astype(nothing, xp.int64) + image, xy, scale, response, nothing == 0, angle))
    *fields, angle = (xp.concat(column) for column in zip(*columns, strict=True))
    spots = Spots(*fields)
    if not xp.all(xp.isfinite(angle) & xp.isfinite(spots.scale) & (spots.scale > 0)):
        raise ValueError("keypoints must have finite angles and finite scales of at least 0")
    return spots, angle


@public
def sift(
    image: Any,
    *,
    count: int | None = None,
    mask: Any = None,
    keypoints: Any = None,
    threshold: float | None = None,
    edge_ratio: float = 10.0,
    upsample: bool = True,
    upright: bool = False,
    root: bool = False,
    channel_axis: ChannelAxis = "auto",
) -> Any:
    """SIFT `Keypoints`, strongest first, with (N, 128) descriptors of unit length (Lowe, 2004).

    A place with several leading directions has a keypoint for each. `scale` is half of OpenCV's size, and
    the descriptors are OpenCV's over 512.

    Parameters
    ----------
    count
        Keep at most this many.
    mask
        True where the image counts.
    keypoints
        Describe these, in their order, and detect none: `Keypoints` or (N, 2) points, in a list for a batch.
        A point without a scale gets 2, and one whose angle is 0 gets its leading direction.
    threshold
        The least difference of Gaussians, in the image's units. By default 1.3% of the picture's contrast.
    edge_ratio
        Drop extrema whose principal curvatures differ by more than this factor.
    upsample
        Start from twice the size, which finds several times as many keypoints.
    upright
        Assign no directions, for pictures that are known not to be turned.
    root
        Give RootSIFT (Arandjelović and Zisserman, 2012), which matches better.

    >>> import numpy
    >>> y, x = numpy.mgrid[:64, :64]
    >>> sift(numpy.exp(-((x - 30) ** 2 + (y - 25) ** 2) / 32)).xy[0].round(1).tolist()
    [30.0, 25.0]
    """
    count = None if count is None else integer(count, "count")
    edge_ratio = number(edge_ratio, "edge_ratio", above=1)
    threshold = None if threshold is None else number(threshold, "threshold", least=0)
    scene = prepare_scene(image, mask, channel_axis)
    xp, grid = namespace(scene.planes), Grid.over(scene.planes, upsample)
    level = scene.share_of_contrast(_CONTRAST_SHARE if threshold is None else 0.0)
    level = xp.maximum(level, threshold or 0.0)
    if keypoints is not None:
        spots, angle = _given_spots(keypoints, scene)
        level = xp.full_like(level, 1e38)

    # Refinement raises a sample by less than a quarter.
    pyramid, keys, refined = search_differences(
        first_layer(scene.planes, upsample), grid.shapes, STEPS, 0.8 * level, edge_ratio, MARGIN
    )
    if keypoints is None:
        spots = locate(grid, keys, refined)
        spots = spots._replace(value=xp.abs(spots.value))
        spots = strongest_spots(spots._replace(real=spots.value > xp.take(level, spots.image)), scene, count)
        rows, angle = (true_positions(spots.real), None) if upright else _orient(pyramid, grid, spots)
        spots = Spots(*(gather(column, rows) for column in spots))
        angle = xp.zeros_like(spots.scale) if angle is None else angle
    elif not upright:
        histograms = _histograms(pyramid, grid, spots)
        rows = xp.arange(angle.shape[0], device=device(angle))
        angle = xp.where(angle == 0, _peak_angles(histograms, rows, xp.argmax(histograms, axis=1)), angle)

    patches = _frames(grid, spots, angle, DESCRIPTOR_STEP)
    descriptors, _ = describe_patches(pyramid, *patches, DESCRIPTOR_WEIGHTS, DESCRIPTOR_CLIP)
    points = Keypoints(spots.xy, spots.scale, angle, spots.value, _root(descriptors) if root else descriptors)
    return split_by_image(points, spots.image, scene, count)


@public
def dense_sift(
    image: Any, *, step: int = 8, size: int = 16, root: bool = False, channel_axis: ChannelAxis = "auto"
) -> Any:
    """Upright SIFT descriptors of patches of `size` pixels, every `step` pixels, as `Keypoints` row by row.

    The grid is centred on the image. `response` is a descriptor's length before normalising, and nearly flat
    patches are shorter than 1 after it, so that noise does not pass for texture (Lazebnik et al., 2006).

    >>> import numpy
    >>> dense_sift(numpy.eye(32)).descriptors.shape
    (9, 128)
    """
    step, size = integer(step, "step", least=1), integer(size, "size", least=4, most=4096)
    scene = prepare_scene(image, None, channel_axis)
    xp, place = namespace(scene.planes), device(scene.planes)
    images, height, width = scene.planes.shape
    rows, columns = (max(0, (side - size) // step + 1) for side in (height, width))
    index = xp.arange(images * rows * columns, device=place)
    owner, within = index // max(1, rows * columns), index % max(1, rows * columns)
    x = xp.astype(within % max(1, columns) * step, xp.float64) + (width - 1 - (columns - 1) * step) / 2
    y = xp.astype(within // max(1, columns) * step, xp.float64) + (height - 1 - (rows - 1) * step) / 2

    spacing, nothing = size / 16, xp.zeros_like(x)
    frames = xp.astype(xp.stack([x, y, nothing + spacing, nothing], axis=1), xp.float32)
    planes = xp.stack([owner * (height * width), 0 * owner + height, 0 * owner + width], axis=1)
    pixels = xp.reshape(blur_planes(scene.planes, 0.7 * spacing), (-1,))
    descriptors, length = describe_patches(pixels, planes, frames, DESCRIPTOR_WEIGHTS, DESCRIPTOR_CLIP)
    faint = xp.maximum(xp.take(scene.share_of_contrast(_FAINT_PATCH), owner), 1e-30)
    descriptors = (_root(descriptors) if root else descriptors) * xp.minimum(length / faint, 1.0)[:, None]

    angle = xp.zeros_like(length)
    fields = xp.stack([x, y], axis=1), angle + spacing / DESCRIPTOR_STEP, angle, length, descriptors
    points = Keypoints(*(xp.reshape(each, (images, rows * columns, *each.shape[1:])) for each in fields))
    return scene.layout.ragged(split_rows(points, [rows * columns] * images))
