"""Matching descriptors by their nearest neighbours."""

import dataclasses
from typing import Any

from xpcv.backend.arrays import Array, as_array, device, namespace
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, true_positions
from xpcv.backend.records import Rows
from xpcv.cluster.neighbors import nearest


@dataclasses.dataclass(frozen=True, eq=False)
class Matches(Rows):
    """(M, 2) `pairs` of rows of the two sets, in the order of the first, and their L2 `distances`."""

    pairs: Array
    distances: Array


def _as_descriptors(given: Any, name: str) -> Array:
    descriptors = as_array(getattr(given, "descriptors", given), name)
    if descriptors.ndim != 2 or descriptors.shape[1] == 0:
        raise ValueError(
            f"{name} must have shape (N, D), got {descriptors.shape}; sift(keypoints=) describes points"
        )
    return descriptors


@public
def match(
    descriptors_a: Any, descriptors_b: Any, *, ratio: float | None = 0.8, mutual: bool = True
) -> Matches:
    """Pair each of (N, D) descriptors, or `Keypoints`, with its nearest of the others. The search is exact.

    Parameters
    ----------
    ratio
        Keep a pair only if it is nearer than this share of the runner-up (Lowe, 2004). None keeps all.
    mutual
        Keep a pair only if each is the other's nearest.

    >>> match([[0, 0], [5, 5], [9, 0]], [[9, 1], [0, 1]]).pairs.tolist()
    [[0, 1], [2, 0]]
    """
    a, b = _as_descriptors(descriptors_a, "descriptors_a"), _as_descriptors(descriptors_b, "descriptors_b")
    xp = namespace(a, b)
    ratio = 1.0 if ratio is None else number(ratio, "ratio", above=0, most=1)
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"the descriptors must be of one length, got {a.shape[1]} and {b.shape[1]}")
    dtype = xp.float64 if xp.float64 in (a.dtype, b.dtype) else xp.float32
    a, b = xp.astype(a, dtype, copy=False), xp.astype(b, dtype, copy=False)
    if not xp.all(xp.isfinite(a)) & xp.all(xp.isfinite(b)):
        raise ValueError("descriptors must be finite, but hold NaN or infinity")
    if a.shape[0] == 0 or b.shape[0] == 0:
        return Matches(xp.zeros((0, 2), dtype=xp.int64, device=device(a)), xp.reshape(a[:0, :], (0,)))

    contested = ratio < 1 and b.shape[0] > 1
    partners, squares = nearest(a, b, 2 if contested else 1)
    rows = xp.arange(a.shape[0], device=device(a))
    if contested:
        rows = true_positions(squares[:, 0] < ratio**2 * squares[:, 1])
    if mutual and rows.shape[0]:  # only the survivors' partners need to look back
        back, _ = nearest(gather(b, xp.take(partners[:, 0], rows)), a, 1)
        rows = xp.take(rows, true_positions(back[:, 0] == rows))
    pairs = xp.stack([rows, xp.take(partners[:, 0], rows)], axis=1)
    return Matches(pairs, xp.sqrt(xp.take(squares[:, 0], rows)))
