"""Greedy suppression of overlapping boxes."""

import numpy as np


def survivors(boxes: np.ndarray, threshold: float, of_smaller: bool) -> np.ndarray:
    """The rows of boxes, best first, that overlap no earlier survivor by more than `threshold`."""
    by_left = np.argsort(boxes[:, 0], kind="stable")
    x0, y0, x1, y1 = np.ascontiguousarray(boxes[by_left].T)
    area, alive, kept = (x1 - x0) * (y1 - y0), np.ones(len(boxes), bool), []
    # Only a run of the boxes in this order can touch any one of them.
    runs = np.stack(
        [np.searchsorted(np.maximum.accumulate(x1), x0, "right"), np.searchsorted(x0, x1)], axis=1
    )
    for own in np.argsort(by_left).tolist():
        if alive[own]:
            kept.append(own)
            near = slice(*runs[own])
            shared = np.maximum(np.minimum(x1[near], x1[own]) - np.maximum(x0[near], x0[own]), 0)
            shared *= np.maximum(np.minimum(y1[near], y1[own]) - np.maximum(y0[near], y0[own]), 0)
            whole = np.minimum(area[near], area[own]) if of_smaller else area[near] + area[own] - shared
            alive[near] &= shared <= threshold * whole
    return by_left[np.array(kept, np.int64)]
