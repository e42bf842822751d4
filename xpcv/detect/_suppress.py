"""Keeping one box for each object."""

from typing import Literal

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import choice, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, host_step, on_host
from xpcv.metrics._detections import as_boxes, as_scores


@public
@host_step
def suppress(
    boxes: ArrayLike,
    scores: ArrayLike,
    *,
    threshold: float = 0.5,
    overlap: Literal["union", "smaller"] = "union",
) -> Array:
    """Keep the boxes that overlap no better box that was kept: greedy non-maximum suppression.

    Parameters
    ----------
    boxes : array, shape (N, 4)
        As (x0, y0, x1, y1).
    scores : array, shape (N,)
        Higher is better.
    threshold : float
        The greatest overlap that two kept boxes may have.
    overlap : {"union", "smaller"}
        What the intersection is divided by. "smaller" also removes a box that lies inside another.

    Returns
    -------
    kept : int array
        Row indices, best first.

    Examples
    --------
    >>> suppress([(0, 0, 9, 9), (1, 0, 10, 9), (20, 0, 29, 9)], [0.5, 0.9, 0.1]).tolist()
    [1, 2]
    """
    boxes, threshold = as_boxes(boxes, "boxes"), number(threshold, "threshold", least=0, most=1)
    of_smaller = choice(overlap, "overlap", ("union", "smaller")) == "smaller"
    order = namespace(boxes).argsort(as_scores(scores, boxes), descending=True)
    return gather(order, on_host("detect.suppress.survivors", gather(boxes, order), threshold, of_smaller))
