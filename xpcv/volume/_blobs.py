"""Bright spots of any size, as maxima of the difference of Gaussians (Lindeberg, 1998)."""

import itertools
import math

from xpcv._typing import Array, ArrayLike, PerImage
from xpcv.backend.arrays import like, namespace
from xpcv.backend.checks import number
from xpcv.backend.constants import table
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, true_positions
from xpcv.backend.records import Rows, record
from xpcv.cluster._nearest import nearest
from xpcv.color._contrast import measure_contrast
from xpcv.volume._axes import Spacing, Triple, as_spacing, as_volumes, tall
from xpcv.volume._gaussian import blur
from xpcv.volume._morphology import extreme_in_ball

_STEP = 2 ** (1 / 3)  # between two scales
_MIN_CONTRAST = 0.05  # of the volume's
_MIN_DEVIATIONS = 6.0  # of what the noise leaves at a scale
# A Gaussian spot of deviation s responds most at the scale s √(2/3), with 0.56 times its height.
_WIDTH_PER_SCALE, _PEAK_RESPONSE = math.sqrt(1.5), 0.558
_SAMPLES, _PERCENTILES, _MAX_SKEW = 2**13, (2, 25, 75, 98), 1.3
_QUARTILES_APART = 1.349  # in deviations of normal noise
_RADIUS_PER_WIDTH = 1.5  # of a ball that responds like that spot


@record
class Blobs(Rows):
    """Spots, the strongest first.

    Attributes
    ----------
    xyz : float64 array, shape (N, 3)
        Their centres, below the voxel.
    scale : float32 array, shape (N,)
        The standard deviation of a Gaussian spot that would respond alike.
    response : float32 array, shape (N,)
        That spot's height, in the volume's units.
    """

    xyz: Array
    scale: Array
    response: Array


def _vertex(before: Array, peak: Array, after: Array) -> Array:
    xp = namespace(peak)
    return clamp(0.5 * (before - after) / xp.minimum(before - 2 * peak + after, -1e-30), -0.5, 0.5)


def _maxima(layers: list[Array], least: Array, sigma: float, spacing: Triple) -> tuple[Array, Array, Array]:
    """The rows of `Blobs` for the middle one of three (1, D, H, W) responses."""
    xp, (below, here, above), (_, depth, height, width) = namespace(least), layers, layers[1].shape
    around = extreme_in_ball(xp.maximum(xp.maximum(below, above), here), math.sqrt(3), (1.0, 1.0, 1.0), True)
    at = true_positions((here >= around) & (here > least))

    def read(layer: Array, offset: Array | int = 0) -> Array:
        return gather(xp.reshape(layer, (-1,)), at + offset)

    peak, axes, is_first = read(here), [], xp.ones_like(at, dtype=xp.bool)
    for stride, side, step in zip(
        (1, width, width * height), (width, height, depth), spacing[::-1], strict=True
    ):
        index = at // stride % side
        inner = xp.astype((index > 0) & (index < side - 1), xp.int64) * stride
        is_first &= (index == 0) | (
            read(here, -xp.astype(index > 0, xp.int64) * stride) < peak
        )  # of equal ones
        shift = _vertex(read(here, -inner), peak, read(here, inner))
        axes.append((xp.astype(index, xp.float64) + xp.astype(shift, xp.float64)) * step)
    scale = _WIDTH_PER_SCALE * sigma * _STEP ** _vertex(read(below), peak, read(above))
    xyz = xp.stack(axes, axis=1)
    kept = true_positions(is_first & xp.isfinite(xp.sum(xyz, axis=1) + scale))  # a slope may end at NaN
    return gather(xyz, kept), gather(scale, kept), gather(peak, kept)


def _deviation(layer: Array) -> Array:
    """That of the noise in a response, which shows there also if the optics have smoothed it.

    Crowded spots spread the responses too, but dip less far than they rise. Then it is 0.
    """
    xp, flat = namespace(layer), namespace(layer).reshape(layer, (-1,))
    known = xp.isfinite(sample := flat[:: flat.shape[0] // _SAMPLES | 1])
    ranks = xp.count_nonzero(known) * table(_PERCENTILES, "int64", layer) // 100
    dip, low, high, rise = xp.unstack(gather(xp.sort(xp.where(known, sample, xp.inf), stable=False), ranks))
    return xp.where(rise < -_MAX_SKEW * dip, (high - low) / _QUARTILES_APART, 0.0)


def _find(v: Array, sigmas: list[float], threshold: float | None, spacing: Triple) -> Blobs:
    xp, contrast, found = namespace(v), measure_contrast(tall(v)), []
    layers: list[Array] = []
    gain = 1 / (math.log(_STEP) * _PEAK_RESPONSE)
    blurs = (blur(v, sigma, spacing, xp.float32) for sigma in sigmas)
    for index, (fine, coarse) in enumerate(itertools.pairwise(blurs)):
        layers = [*layers[-2:], (fine - coarse) * gain]
        if len(layers) == 3:
            sigma = sigmas[index] / math.sqrt(_STEP)
            # The deviation of white noise under a scale-normalised Laplacian of Gaussian.
            noise = math.sqrt(15 / 32 / math.pi**1.5 / math.prod(max(sigma / step, 0.4) for step in spacing))
            least = xp.maximum(
                _MIN_CONTRAST * contrast.span, _MIN_DEVIATIONS * noise / _PEAK_RESPONSE * contrast.noise
            )
            least = xp.maximum(least, 1e-5 * xp.abs(contrast.high))
            least = xp.maximum(least, _MIN_DEVIATIONS * _deviation(layers[1]))
            found.append(
                _maxima(
                    layers,
                    least if threshold is None else like([threshold], least, xp.float32),
                    sigma,
                    spacing,
                )
            )
    blobs = Blobs(*found.pop())
    for finer in (Blobs(*columns) for columns in reversed(found)):
        if len(blobs) and len(finer):  # the rim and the grain of a solid thing are no spots of their own
            rows, squared = (each[:, 0] for each in nearest(finer.xyz, blobs.xyz, 1))
            around = blobs[rows]
            finer = finer[
                (squared > xp.astype((_RADIUS_PER_WIDTH * around.scale) ** 2, xp.float64))
                | (finer.response > around.response)
            ]
        blobs = Blobs(*(xp.concat([vars(blobs)[name], column]) for name, column in vars(finer).items()))
    return blobs[xp.argsort(blobs.response, descending=True)]


@public
def blobs(
    v: ArrayLike,
    *,
    min_sigma: float | None = None,
    max_sigma: float | None = None,
    threshold: float | None = None,
    spacing: Spacing = None,
) -> PerImage[Blobs]:
    """Find bright, round spots and their sizes. For dark ones, negate the volume.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    min_sigma, max_sigma : float, optional
        The range of the spots' standard deviations. By default from 1 to 8 of a voxel's shortest side.
    threshold : float, optional
        The least `response`. By default it follows the contrast and the noise.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    found : Blobs, or a list of them for a batch
        With `xyz`, `scale` and `response`.
    """
    (v, layout), steps = as_volumes(v), as_spacing(spacing)
    least = number(min(steps) if min_sigma is None else min_sigma, "min_sigma", least=min(steps) / 4)
    most = number(8 * least if max_sigma is None else max_sigma, "max_sigma", least=least)
    threshold = None if threshold is None else number(threshold, "threshold", least=0)
    count = math.ceil(math.log(most / least, _STEP) - 1e-9) + 4
    sigmas = [least / _WIDTH_PER_SCALE * _STEP ** (index - 1.5) for index in range(count)]
    v = namespace(v).astype(v, namespace(v).float32, copy=False)
    return layout.ragged([_find(v[i : i + 1, ...], sigmas, threshold, steps) for i in range(v.shape[0])])
