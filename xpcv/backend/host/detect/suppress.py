"""Greedy suppression of overlapping boxes."""

import numpy as np

from xpcv.backend.host.common.loops import kernel


@kernel
def _suppress(
    sides: np.ndarray,
    runs: np.ndarray,
    order: np.ndarray,
    threshold: float,
    of_smaller: bool,
    alive: np.ndarray,
) -> None:
    x0, y0, x1, y1 = sides[0], sides[1], sides[2], sides[3]
    for own in order:
        if alive[own]:
            left, top, right, bottom = x0[own], y0[own], x1[own], y1[own]
            area = (right - left) * (bottom - top)
            for i in range(np.uint64(runs[0, own]), np.uint64(runs[1, own])):
                width, height = min(x1[i], right) - max(x0[i], left), min(y1[i], bottom) - max(y0[i], top)
                shared, other = max(width, 0.0) * max(height, 0.0), (x1[i] - x0[i]) * (y1[i] - y0[i])
                alive[i] &= shared <= threshold * (min(area, other) if of_smaller else other + area - shared)
            alive[own] = True


def survivors(boxes: np.ndarray, threshold: float, of_smaller: bool) -> np.ndarray:
    """The rows of boxes, best first, that overlap no earlier survivor by more than `threshold`."""
    by_left = boxes[:, 0].argsort()
    x0, _, x1, _ = sides = np.ascontiguousarray(boxes.take(by_left, axis=0).T)
    # Only a run of the boxes in this order can touch any one of them.
    runs = np.array([np.maximum.accumulate(x1).searchsorted(x0, "right"), x0.searchsorted(x1)])
    order, alive = by_left.argsort(), np.ones(len(boxes), bool)
    _suppress(sides, runs, order, threshold, of_smaller, alive)
    return alive[order].nonzero()[0]
