"""Harris corners that lie at their characteristic scale."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import integer
from xpcv.backend.constants import table
from xpcv.backend.entry import public
from xpcv.features._detections import Extrema, as_keypoints, prepare_scene, strongest_first
from xpcv.features._harris import checked_k, corner_response, min_response, response_power
from xpcv.features._keypoints import Keypoints
from xpcv.features._peaks import find_peaks, refine_peaks, values_at
from xpcv.features._scale_space import (
    LAYERS,
    MARGIN,
    STEPS,
    VARIANCES,
    Grid,
    first_layer,
    gaussian_octaves,
    layer_sigma,
    octave_table,
    scaled_laplacians,
)
from xpcv.features._structure_tensor import MIN_GRADIENT
from xpcv.filters._taps import gaussian_taps


def _octave_corners(
    layers: list[Array], units: list[Array], k: float, floor: Array
) -> tuple[Array, Array, Array]:
    """One octave's corners, in (LAYERS B, K) slots: their xy, fractions of a layer and responses."""
    xp, (images, height, width) = namespace(floor), layers[0].shape
    responses = xp.concat(
        [corner_response(layers[i], units[i], gaussian_taps(layer_sigma(i + 1)), k) for i in range(LAYERS)]
    )
    laplacians = xp.reshape(xp.abs(scaled_laplacians(layers[0], layers[1:], VARIANCES)), (-1, height, width))
    below, own, above = (laplacians[i * images : (i + LAYERS) * images, ...] for i in range(3))
    rise, fall = own - below, own - above
    found = find_peaks(responses, floor, 1, None, margin=MARGIN, allowed=xp.minimum(rise, fall) > 0)
    between = values_at(rise / (rise + fall), found.pixels) - 0.5
    return refine_peaks(responses, found.pixels), between, found.values


@public
def harris_laplace(
    image: ArrayLike,
    *,
    count: int | None = None,
    k: float = 0.04,
    threshold: float | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Keypoints]:
    """Find Harris corners at the scales where the Laplacian peaks (Mikolajczyk and Schmid, 2001).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    count : int, optional
        Keep at most this many.
    k : float
        Harris's constant, from 0 to 0.25.
    threshold : float, optional
        The least response. By default it follows the image's contrast and noise, as in `corners`.

    Returns
    -------
    corners : Keypoints, or a list of them for a batch
        Strongest first. `response` is Harris's, on derivatives scaled by their σ.

    Examples
    --------
    >>> import numpy
    >>> square = numpy.zeros((64, 64)); square[24:37, 24:37] = 1
    >>> harris_laplace(square).xy[0].round().tolist()
    [30.0, 30.0]
    """
    count, k = None if count is None else integer(count, "count"), checked_k(k)
    scene = prepare_scene(image, mask, channel_axis, has_alpha, MIN_GRADIENT)
    xp, grid, unit = namespace(scene.planes), Grid.over(scene.planes, False), scene.contrast.threshold
    floor = xp.tile(min_response(unit, k, threshold), (LAYERS,))
    # Derivatives come from the layer below, and are scaled by its σ so that layers compare.
    units = [unit / layer_sigma(i) for i in range(LAYERS)]

    parts, placements = [], octave_table(unit, grid)
    for octave, layers in enumerate(
        gaussian_octaves(first_layer(scene.planes, False), STEPS[:-1], len(grid.shapes))
    ):
        xy, between, value = _octave_corners(layers, units, k, floor)
        parts.append((placements[octave, 4:] + 2**octave * xy, between + LAYERS * octave, value))
    xy, level, value = (xp.concat(column, axis=1) for column in zip(*parts, strict=True))

    sigmas = table(
        tuple(layer_sigma(i + 1) for i in range(LAYERS) for _ in range(grid.images)), "float32", unit
    )
    scale = sigmas[:, None] * 2 ** (level / LAYERS)
    owner = (
        xp.arange(value.shape[0] * value.shape[1], device=device(unit))
        // max(1, value.shape[1])
        % grid.images
    )
    found = strongest_first(
        Extrema(owner, xp.reshape(xy, (-1, 2)), xp.reshape(scale, (-1,)), xp.reshape(value, (-1,)))
    )
    response = found.value * xp.take(unit ** response_power(k), found.image)
    return as_keypoints(found._replace(value=response), found.value > 0, scene, count)
