"""Blobs and corners at their characteristic scale, where the normalised Laplacian is extreme."""

import math
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, true_positions
from xpcv.features._corners import away_from_border
from xpcv.features._extrema import (
    Scene,
    Spots,
    find_extrema,
    locate,
    prepare_scene,
    search_differences,
    split_by_image,
    strongest_spots,
)
from xpcv.features._harris import checked_k, corner_response, least_gradient
from xpcv.features._keypoints import Keypoints
from xpcv.features._peaks import Peaks, local_maxima, refine_peaks
from xpcv.features._scale_space import LAYERS, MARGIN, STEPS, Grid, first_layer, gaussian_octaves, layer_sigma
from xpcv.filters._separable import filter_planes
from xpcv.filters._taps import IDENTITY, SECOND, gaussian_taps

_BLOB_SHARE = 0.05  # of the contrast; a Gaussian spot's response is half its height
_NOISE_RESPONSE = 5.5 * 0.4  # 5.5 deviations of the normalised Laplacian of unit noise, at σ = 1
# The difference of two layers is this multiple of the normalised Laplacian midway between them.
_LAPLACIAN_PER_DIFFERENCE = LAYERS / math.log(2)


def _normalized_laplacians(layers: list[Array]) -> Array:
    """(5, B, H, W): σ²∇² of an octave's first five layers."""

    def laplacian(index: int) -> Array:
        taps = tuple(layer_sigma(index) ** 2 * tap for tap in SECOND)
        return filter_planes(layers[index], taps, IDENTITY) + filter_planes(layers[index], IDENTITY, taps)

    return namespace(layers[0]).stack([laplacian(index) for index in range(LAYERS + 2)])


def _laplacian_extrema(base: Array, grid: Grid, floor: Array, edge_ratio: float) -> Spots:
    keys, rows = [], []
    for start, layers in zip(
        grid.starts(), gaussian_octaves(base, STEPS[:-1], len(grid.shapes)), strict=True
    ):
        found, refined = find_extrema(_normalized_laplacians(layers), floor, edge_ratio, MARGIN)
        keys.append(start + found)
        rows.append(refined)
    return locate(grid, namespace(base).concat(keys), namespace(base).concat(rows))


def _as_keypoints(spots: Spots, scene: Scene, count: int | None) -> Any:
    xp, spots = namespace(spots.xy), strongest_spots(spots, scene, count)
    rows = true_positions(spots.real)
    image, xy, scale, value, _ = (gather(column, rows) for column in spots)
    points = Keypoints(
        xy, scale, xp.zeros_like(scale), xp.astype(xp.abs(value), xp.float32), scale[:, None][:, :0]
    )
    return split_by_image(points, image, scene, count)


@public
def blobs(
    image: Any,
    *,
    method: str = "log",
    polarity: str = "both",
    count: int | None = None,
    threshold: float | None = None,
    min_sigma: float = 1.0,
    max_sigma: float | None = None,
    edge_ratio: float = 10.0,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Any:
    """Spots as `Keypoints`, strongest first: extrema of σ²∇² over position and scale (Lindeberg, 1998).

    `scale` is the σ of a Gaussian spot, or the radius of a disc over √2. `response` is |σ²∇²|, which is half
    the height of a Gaussian spot.

    Parameters
    ----------
    method
        "log" for the Laplacian of Gaussians, or "dog" for their difference, which is quicker.
    polarity
        "bright" or "dark" keeps only those.
    threshold
        The least response. By default 5% of the picture's contrast, and more than its noise gives.
    min_sigma, max_sigma
        The scales to report. From a `min_sigma` of 2 the search is four times as quick.
    edge_ratio
        Drop extrema whose principal curvatures differ by more than this factor.

    >>> import numpy
    >>> y, x = numpy.mgrid[:64, :64]
    >>> found = blobs(numpy.exp(-((x - 30) ** 2 + (y - 25) ** 2) / 32))
    >>> found.xy.round(1).tolist(), found.scale.round().tolist()
    ([[30.0, 25.0]], [4.0])
    """
    choice(method, "method", ("log", "dog"))
    choice(polarity, "polarity", ("both", "bright", "dark"))
    count = None if count is None else integer(count, "count")
    edge_ratio, least = number(edge_ratio, "edge_ratio", above=1), number(min_sigma, "min_sigma", least=0)
    most = 1e30 if max_sigma is None else number(max_sigma, "max_sigma", least=least)
    scene = prepare_scene(image, mask, channel_axis)
    xp, grid = namespace(scene.planes), Grid.over(scene.planes, least < 2)
    if threshold is None:
        level, noise = scene.share_of_contrast(_BLOB_SHARE), _NOISE_RESPONSE * scene.contrast.noise
    else:
        level = xp.maximum(scene.share_of_contrast(0), number(threshold, "threshold", least=0))
        noise = xp.zeros_like(level)

    base = first_layer(scene.planes, least < 2)
    if method == "log":
        spots = _laplacian_extrema(base, grid, 0.8 * level, edge_ratio)
    else:
        floor = 0.8 * level / _LAPLACIAN_PER_DIFFERENCE
        spots = locate(grid, *search_differences(base, grid.shapes, STEPS, floor, edge_ratio, MARGIN)[1:])
        spots = spots._replace(
            scale=spots.scale * 2 ** (0.5 / LAYERS), value=spots.value * _LAPLACIAN_PER_DIFFERENCE
        )
    strength = {"both": xp.abs(spots.value), "bright": -spots.value, "dark": spots.value}[polarity]
    real = strength > xp.maximum(xp.take(level, spots.image), xp.take(noise, spots.image) / spots.scale)
    return _as_keypoints(
        spots._replace(real=real & (spots.scale >= least) & (spots.scale <= most)), scene, count
    )


def _corners_at_their_scale(layers: list[Array], unit: Array, k: float, floor: Array) -> tuple[Array, Array]:
    """One octave's corners in the form of `find_extrema`, with responses to gradients in `unit`s."""
    xp = namespace(unit)
    images, height, width = layers[0].shape
    # Derivatives come from the layer below, and are scaled by its σ so that layers compare.
    responses = xp.concat(
        [
            corner_response(layers[i], layer_sigma(i) / unit, gaussian_taps(layer_sigma(i + 1)), k)
            for i in range(LAYERS)
        ]
    )
    laplacians = xp.reshape(xp.abs(_normalized_laplacians(layers)), (-1, height, width))
    below, own, above = (laplacians[i * images : (i + LAYERS) * images, ...] for i in range(3))
    chosen = local_maxima(responses, xp.tile(floor, (LAYERS,)), 1) & (own > below) & (own >= above)
    keys = true_positions(away_from_border(chosen, MARGIN))
    below, own, above, value = (xp.take(xp.reshape(x, (-1,)), keys) for x in (below, own, above, responses))

    # Stacked planes refine as one tall plane, since the margin keeps corners from their seams.
    x, y = keys[None, :] % width, keys[None, :] // width
    tops = refine_peaks(xp.reshape(responses, (1, -1, width)), Peaks(x, y, value[None, :], x >= 0))
    offsets = xp.astype(tops - xp.astype(xp.stack([x, y], axis=2), xp.float64), xp.float32)[0, ...]
    between = 0.5 * (above - below) / (2 * own - below - above)
    return keys, xp.concat([offsets, xp.stack([between, value], axis=1)], axis=1)


@public
def harris_laplace(
    image: Any,
    *,
    count: int | None = None,
    k: float = 0.04,
    threshold: float | None = None,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Any:
    """Harris corners that lie at their characteristic scale, as `Keypoints` (Mikolajczyk and Schmid, 2001).

    `response` is Harris's on derivatives scaled by their σ, and `threshold` is its least value.

    >>> import numpy
    >>> square = numpy.zeros((64, 64)); square[24:37, 24:37] = 1
    >>> harris_laplace(square).xy[0].round().tolist()
    [30.0, 30.0]
    """
    count, k = None if count is None else integer(count, "count"), checked_k(k)
    scene = prepare_scene(image, mask, channel_axis)
    xp, grid = namespace(scene.planes), Grid.over(scene.planes, False)
    unit = least_gradient(scene.contrast)
    unit = xp.where(unit > 0, unit, 1.0)
    to_image_units = xp.astype(unit, xp.float64) ** 4
    if threshold is None:
        floor = xp.full_like(unit, 1 - 4 * k)
    else:
        floor = xp.astype(number(threshold, "threshold", least=0) / to_image_units, xp.float32)

    keys, rows = [], []
    octaves = gaussian_octaves(first_layer(scene.planes, False), STEPS[:-1], len(grid.shapes))
    for start, layers in zip(grid.starts(), octaves, strict=True):
        found, refined = _corners_at_their_scale(layers, unit, k, floor)
        keys.append(start + found)
        rows.append(refined)
    spots = locate(grid, xp.concat(keys), xp.concat(rows))
    value = xp.astype(spots.value, xp.float64) * xp.take(to_image_units, spots.image)
    return _as_keypoints(spots._replace(value=value), scene, count)
