"""Estimating the noise in an image."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.color._histogram import count_bins
from xpcv.filters._separable import filter_stack

# Both leave white noise its deviation.
_FINEST = tuple(tap / math.sqrt(70) for tap in (1, -4, 6, -4, 1))
_CURVATURE = tuple(tap / math.sqrt(6) for tap in (1, -2, 1))
_WINDOW, _CALMEST = (1 / 7,) * 7, 0.1
# On Gaussian noise of unit deviation: the median size, and the mean size in the calmest windows.
_MEDIAN_SIZE, _CALM_SIZE = 0.6745, 0.66
# Noise that was smoothed grows by more than the first from the finest scale to the next, and then by less
# than the second.
_RISE, _PLATEAU = 1.8, 1.4
_OCTAVES, _LOG_BINS = 48.0, 2**14


@cached_on_device
def _log_range(reference: Array) -> Array:
    return like([[-_OCTAVES, _OCTAVES]], reference)


def _quantile(sizes: Array, colors: Array, fraction: float) -> Array:
    """Of the sizes of detail in a stack of one, where there is any: clipped and blank parts have none."""
    xp, step = namespace(sizes), math.isqrt(math.prod(sizes.shape) >> 16) + 1
    sizes = sizes[:, ::step, ::step, :]
    # A histogram of logarithms serves any unit with no sort, which a CUDA graph cannot hold.
    logs = xp.log2(xp.where(sizes > 1e-6 * xp.abs(colors[:, ::step, ::step, :]), sizes, xp.nan))
    rows = xp.reshape(logs, (1, logs.shape[1], -1, 1))
    counts = count_bins(rows, _log_range(sizes), _LOG_BINS, rows.shape[1:3])
    running = xp.cumulative_sum(xp.astype(xp.reshape(counts, (1, -1)), xp.float64), axis=1)
    found = xp.astype(xp.count_nonzero(running < fraction * running[:, -1:], axis=1), xp.float64) + 0.5
    return 2.0 ** (_OCTAVES * (2 * found / _LOG_BINS - 1))


def _calm_level(colors: Array, step: int) -> Array:
    """The deviation of detail between pixels `step` apart, where the image is calmest."""
    xp, coarse = namespace(colors), colors[:, ::step, ::step, :]
    sizes = xp.abs(filter_stack(coarse, _CURVATURE, _CURVATURE, colors.dtype))
    return _quantile(filter_stack(sizes, _WINDOW, _WINDOW, colors.dtype), coarse, _CALMEST) / _CALM_SIZE


def noise_level(colors: Array, shown: Array | None) -> Array:
    """The (1,) deviation of the noise in a stack of one, from the median of its finest detail.

    Compression, demosaicing and resizing smooth that away. Their noise shows at the next scale, all over the
    image, and unlike texture grows no further.
    """
    xp, colors = namespace(colors), cast(colors, working_dtype(colors))
    colors = colors if shown is None else xp.where(shown[..., None], colors, xp.nan)
    finest = (
        _quantile(xp.abs(filter_stack(colors, _FINEST, _FINEST, colors.dtype)), colors, 0.5) / _MEDIAN_SIZE
    )
    coarser, coarsest = _calm_level(colors, 2), _calm_level(colors, 3)
    return xp.where((coarser > _RISE * finest) & (coarsest < _PLATEAU * coarser), coarser, finest)
