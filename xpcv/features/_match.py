"""Matching descriptors by their nearest neighbours."""

import itertools

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, namespace
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, scatter, true_positions
from xpcv.backend.records import Rows, record
from xpcv.cluster._nearest import nearest
from xpcv.features._keypoints import Keypoints

_BINARY_BYTES = 32


@record
class Matches(Rows):
    """Matches, in the order of the first set.

    Attributes
    ----------
    pairs : int64 array, shape (M, 2)
        A row of the first set and a row of the second.
    distances : array, shape (M,)
        The Euclidean distance between their descriptors, or the Hamming distance for binary ones.
    """

    pairs: Array
    distances: Array


def _as_descriptors(given: Keypoints | ArrayLike, name: str) -> Array:
    descriptors = as_array(getattr(given, "descriptors", given), name)
    if descriptors.ndim != 2 or descriptors.shape[1] == 0:
        raise ValueError(
            f"{name} must have shape (N, D), got {descriptors.shape}; sift(keypoints=) describes points"
        )
    return descriptors


def _cross_check(a: Array, b: Array, partner: Array, best: Array, runner_up: Array, kept: Array) -> Array:
    """Which of the `kept` rows of `a` are also the nearest to their `partner`, ties going to the first.

    A rival either has the same partner, or has a runner-up no further than the pair's distance. Good pairs
    are nearer than most runners-up, so the search back has few rows to look at.
    """
    xp, rows = namespace(a), namespace(a).arange(a.shape[0], device=device(a))
    order = xp.argsort(best)
    first_claim = scatter(
        xp.full_like(b[:, 0], a.shape[0], dtype=rows.dtype), xp.take(partner, order), rows, "min"
    )
    kept = kept & (xp.take(order, xp.take(first_claim, partner)) == rows)
    order = xp.take(order, true_positions(xp.take(kept, order)))
    cuts = sorted({0, order.shape[0] // 2, order.shape[0] * 7 // 8, order.shape[0]})
    for start, stop in itertools.pairwise(cuts):
        own = order[start:stop]
        distance = xp.take(best, own)
        rivals = true_positions(runner_up <= distance[-1])
        if rivals.shape[0]:
            found, squares = nearest(gather(b, xp.take(partner, own)), gather(a, rivals), 1)
            rival, squares = xp.take(rivals, found[:, 0]), squares[:, 0]
            stays = (rival == own) | xp.where(rival < own, squares > distance, squares >= distance)
            scatter(kept, own, stays, "set")
    return kept


@op("match")
def match_descriptors(a: Array, b: Array, ratio: float, mutual: bool) -> tuple[Array, Array] | None:
    """The fields of `Matches`, or None if a set is not finite. Neither is empty. A `ratio` of 1 keeps all."""
    xp = namespace(a, b)
    if not xp.all(xp.isfinite(a)) & xp.all(xp.isfinite(b)):
        return None
    partners, squares = nearest(a, b, min(2, b.shape[0]))
    partner, best = partners[:, 0], squares[:, 0]
    runner_up = squares[:, 1] if b.shape[0] > 1 else xp.full_like(best, xp.inf)
    kept = best < ratio**2 * runner_up if ratio < 1 else xp.ones_like(best, dtype=xp.bool)
    rows = true_positions(_cross_check(a, b, partner, best, runner_up, kept) if mutual else kept)
    return xp.stack([rows, xp.take(partner, rows)], axis=1), xp.sqrt(xp.take(best, rows))


@public
def match(
    descriptors_a: Keypoints | ArrayLike,
    descriptors_b: Keypoints | ArrayLike,
    *,
    ratio: float | None = 0.8,
    mutual: bool = True,
) -> Matches:
    """Pair each descriptor with its nearest in another set. The search is exact.

    Parameters
    ----------
    descriptors_a, descriptors_b : Keypoints or array of shape (N, D)
        The two sets, which may differ in N. Rows of 32 uint8, as `orb` gives, are compared as bits.
    ratio : float or None
        Keep a pair only if it is nearer than this fraction of the runner-up (Lowe, 2004). None keeps all.
    mutual : bool
        Keep a pair only if each is the other's nearest.

    Returns
    -------
    matches : Matches
        The pairs of rows, and their distances.

    Examples
    --------
    >>> match([[0, 0], [5, 5], [9, 0]], [[9, 1], [0, 1]]).pairs.tolist()
    [[0, 1], [2, 0]]
    """
    a, b = _as_descriptors(descriptors_a, "descriptors_a"), _as_descriptors(descriptors_b, "descriptors_b")
    xp = namespace(a, b)
    ratio = 1.0 if ratio is None else number(ratio, "ratio", above=0, most=1)
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"the descriptors must be of one length, got {a.shape[1]} and {b.shape[1]}")
    if binary := a.dtype == b.dtype == xp.uint8 and a.shape[1] == _BINARY_BYTES:
        # Between bits, the square of the Euclidean distance is Hamming's.
        shifts, ratio = xp.arange(8, dtype=xp.uint8, device=device(a)), ratio**0.5
        a, b = (
            xp.reshape(each[..., None] >> shifts & 1, (each.shape[0], 8 * _BINARY_BYTES)) for each in (a, b)
        )
    dtype = xp.float64 if xp.float64 in (a.dtype, b.dtype) else xp.float32
    a, b = xp.astype(a, dtype, copy=False), xp.astype(b, dtype, copy=False)
    if a.shape[0] == 0 or b.shape[0] == 0:
        return Matches(xp.zeros((0, 2), dtype=xp.int64, device=device(a)), xp.reshape(a[:0, :], (0,)))
    if (fields := match_descriptors(a, b, ratio, bool(mutual))) is None:
        raise ValueError("descriptors must be finite, but hold NaN or infinity")
    return Matches(fields[0], xp.round(fields[1] ** 2) if binary else fields[1])
