"""Keeping one box for each object."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import choice, number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, on_host
from xpcv.metrics._detections import as_boxes, as_scores


@public
def suppress(boxes: Any, scores: Any, *, threshold: float = 0.5, overlap: str = "union") -> Array:
    """The indices, best first, of the boxes that overlap no better survivor by more than `threshold`.

    `overlap` is what the intersection is divided by: the "union", or the "smaller" box, which also removes
    a box that lies inside another.

    >>> suppress([(0, 0, 9, 9), (1, 0, 10, 9), (20, 0, 29, 9)], [0.5, 0.9, 0.1]).tolist()
    [1, 2]
    """
    boxes, threshold = as_boxes(boxes, "boxes"), number(threshold, "threshold", least=0, most=1)
    of_smaller = choice(overlap, "overlap", ("union", "smaller")) == "smaller"
    order = namespace(boxes).argsort(as_scores(scores, boxes), descending=True)
    return gather(order, on_host("detect.suppress.survivors", gather(boxes, order), threshold, of_smaller))
