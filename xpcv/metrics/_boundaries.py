"""The Berkeley boundary benchmark."""

from collections.abc import Sequence

from xpcv._typing import Array, ArrayLike, Progress
from xpcv.backend.arrays import as_array, device, like, map_arrays, namespace, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.datasets import as_images, as_list
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary
from xpcv.backend.primitives import on_host
from xpcv.backend.progress import track
from xpcv.backend.records import record

TOLERANCE = 0.0075


@record
class BoundaryScores:
    """The scores of a boundary detector.

    Attributes
    ----------
    ods, threshold : float
        The best F-measure with one threshold for all images, and that threshold.
    ois : float
        The F-measure with the best threshold for each image.
    ap : float
        The area under the curve of precision against recall.
    precision, recall, thresholds : array, shape (T,)
        The curve.
    """

    ods: float
    ois: float
    ap: float
    precision: Array
    recall: Array
    thresholds: Array
    threshold: float


def as_annotations(truths: ArrayLike, shape: tuple[int, ...]) -> Array:
    """One image's (H, W) or (K, H, W) annotations as (K, H, W) bool."""
    truths = as_array(truths, "truths")
    if len(shape) != 2 or truths.shape[-2:] != shape or truths.ndim > 3:
        raise ValueError(f"an (H, W) map must have (K, H, W) truths, got shapes {shape} and {truths.shape}")
    return as_binary(truths[..., None], "truths")[0]


def _rates(counts: Array) -> tuple[Array, Array]:
    xp = namespace(counts)
    return counts[..., 2] / xp.maximum(counts[..., 3], 1.0), counts[..., 0] / xp.maximum(counts[..., 1], 1.0)


def _f_measure(precision: Array, recall: Array) -> Array:
    return 2 * precision * recall / namespace(recall).maximum(precision + recall, 1e-12)


def _between(values: Array) -> Array:
    """The values, with 99 more on the straight way from each to the next."""
    xp = namespace(values)
    fraction = xp.linspace(0, 1, 100, dtype=xp.float64, device=device(values))
    return xp.concat(
        [values, xp.reshape(values[:-1, None] * (1 - fraction) + values[1:, None] * fraction, (-1,))]
    )


def _average_precision(precision: Array, recall: Array) -> float:
    """The curve sampled at recalls 0, 0.01 … 1, and taken as 0 beyond its ends."""
    xp = namespace(recall)
    levels, first, *_ = xp.unique_all(recall)
    if levels.shape[0] < 2:
        return 0.0
    heights, samples = xp.take(precision, first), like([i / 100 for i in range(101)], recall)
    upper = clamp(xp.searchsorted(levels, samples), 1, levels.shape[0] - 1)
    fraction = (samples - xp.take(levels, upper - 1)) / (xp.take(levels, upper) - xp.take(levels, upper - 1))
    curve = xp.take(heights, upper - 1) * (1 - fraction) + xp.take(heights, upper) * fraction
    return min(1.0, 0.01 * float(xp.sum(xp.where((fraction >= 0) & (fraction <= 1), curve, 0.0))))


def _as_strength(strength: ArrayLike) -> Array:
    strength = as_array(strength, "strengths")
    xp = namespace(strength)
    strength = xp.astype(strength, xp.float64)
    if xp.any(strength > 1 + 1e-6):
        raise ValueError("strengths must lie in 0–1; divide a map from an 8-bit file by 255")
    return strength


def _summarize(results: list[Array], levels: Array) -> BoundaryScores:
    xp = namespace(levels)
    counts = xp.stack(results)
    precision, recall = _rates(xp.sum(counts, axis=0))
    overall = _f_measure(_between(precision), _between(recall))
    each_best = xp.argmax(_f_measure(*_rates(counts)), axis=1, keepdims=True)
    chosen = xp.take_along_axis(counts, xp.broadcast_to(each_best[..., None], (len(results), 1, 4)), axis=1)
    ois, best = _f_measure(*_rates(xp.sum(chosen, axis=(0, 1)))), int(xp.argmax(overall))
    summary = float(overall[best]), float(ois), _average_precision(precision, recall)
    return BoundaryScores(*summary, precision, recall, levels, float(_between(levels)[best]))


@public
def boundaries(
    strengths: ArrayLike | Sequence[ArrayLike],
    truths: ArrayLike | Sequence[ArrayLike],
    *,
    thresholds: int = 99,
    tolerance: float = TOLERANCE,
    progress: Progress = False,
) -> BoundaryScores:
    """Score boundary maps against annotations (Arbeláez, Maire, Fowlkes and Malik, 2011).

    At each threshold k / (`thresholds` + 1), a map is thinned and matched one to one with each annotation:
    as many pairs as possible within `tolerance` of the image's diagonal, and of those the closest. A found
    pixel is right if any annotation matches it. The matching runs on the host.

    Parameters
    ----------
    strengths : list of arrays, shape (H, W)
        One map in 0–1 for each image.
    truths : list of bool arrays, shape (K, H, W)
        The annotations of each image.
    thresholds : int
        How many thresholds to try.
    tolerance : float
        How far apart matching pixels may be, as a fraction of the image's diagonal.

    Returns
    -------
    scores : BoundaryScores
        The curve and its summaries.

    Examples
    --------
    >>> import numpy
    >>> line = numpy.eye(200, dtype=bool)
    >>> round(boundaries([0.8 * numpy.eye(200, k=1)], [line[None]], thresholds=3).ods, 2)
    1.0
    """
    count = integer(thresholds, "thresholds", least=1, most=10_000)
    tolerance = number(tolerance, "tolerance", least=0, most=0.1)
    strengths = as_images(strengths, "strengths")
    truths = as_list(truths, "truths", len(strengths))
    levels, counts = [k / (count + 1) for k in range(1, count + 1)], []
    for index in track(range(len(strengths)), "Matching boundaries", progress):
        strength = as_array(strengths[index], "strengths")
        annotations = as_annotations(to_numpy(truths[index]), strength.shape)
        arguments = _as_strength(to_numpy(strength)), annotations, levels, tolerance
        counts.append(on_host("metrics.boundaries.count_matches", *arguments))
    return map_arrays(lambda array: like(array, strength), _summarize(counts, like(levels, counts[0])))
