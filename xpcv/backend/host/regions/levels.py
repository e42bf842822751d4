"""Global thresholds from a histogram. Each method gives the last bins of its darker classes."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special


def _otsu(counts: NDArray, classes: int) -> list[int]:
    """The best splits exactly, by dynamic programming over where the last class starts."""
    weight, moment = (np.cumsum([0, *each]) for each in (counts, counts * np.arange(len(counts))))
    size = weight - weight[:, None]
    gain = np.where(size > 0, (moment - moment[:, None]) ** 2 / np.maximum(size, 1), -np.inf)
    best, starts, splits = gain[0], [], [len(counts)]
    for _ in range(classes - 1):
        starts.append(np.argmax(best[:, None] + gain, axis=0))
        best = np.max(best[:, None] + gain, axis=0)
    for start in reversed(starts):
        splits.append(start[splits[-1]])
    return [split - 1 for split in splits[:0:-1]]


def _li(counts: NDArray) -> int:
    """The split of least cross-entropy (Li and Lee 1993)."""
    weight, moment = np.cumsum(counts), np.cumsum(counts * np.arange(len(counts)))
    classes = (weight, moment), (weight[-1] - weight, moment[-1] - moment)
    return int(np.argmax(sum(special.xlogy(m[:-1], m[:-1] / w[:-1]) for w, m in classes)))


def _yen(counts: NDArray) -> int:
    """The split of greatest entropic correlation (Yen, Chang and Chang 1995)."""
    weight, squares = np.cumsum(counts), np.cumsum(counts**2)
    above = np.cumsum(counts[::-1] ** 2)[-2::-1]
    return int(np.argmax((weight * (weight[-1] - weight))[:-1] ** 2 / (squares[:-1] * above)))


def _triangle(counts: NDArray) -> int:
    """The bin farthest below the line from the peak to the end of its longer tail (Zack et al. 1977)."""
    peak, filled = int(np.argmax(counts)), np.flatnonzero(counts)
    if 2 * peak < len(counts) - 1:
        return len(counts) - 2 - _triangle(counts[::-1])
    # An image of few levels leaves a comb of empty bins, which are no valley.
    tooth = int(np.diff(filled).min()) + 1 if len(filled) > 2 else 0
    smooth = ndimage.grey_closing(counts, 2 * tooth + 1, mode="nearest") if tooth else counts
    return int(np.argmax(counts[peak] * np.arange(peak) - peak * np.where(counts > 0, counts, smooth)[:peak]))


def split_positions(histograms: NDArray, method: str, classes: int) -> NDArray:
    """(B, classes − 1) positions, in bins, midway through any empty ones. Infinite with too few values."""
    positions = np.full((len(histograms), classes - 1), np.inf)
    for row, histogram in zip(positions, histograms, strict=True):
        filled = np.flatnonzero(histogram)
        if len(filled) >= classes:
            counts = histogram[filled[0] : filled[-1] + 1].astype(float)
            splits = (
                _otsu(counts, classes)
                if method == "otsu"
                else [{"li": _li, "yen": _yen, "triangle": _triangle}[method](counts)]
            )
            after = np.searchsorted(filled - filled[0], splits, "right")
            row[:] = (filled[after - 1] + filled[after]) / 2
    return positions
