"""Overlap of boxes, and the precision and recall of detections."""

import math
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, field_or_self, is_host, like, namespace
from xpcv.backend.checks import number
from xpcv.backend.datasets import as_list
from xpcv.backend.entry import public
from xpcv.backend.primitives import cache_chunks, chunks, gather, scatter, true_positions
from xpcv.backend.records import record


@record
class DetectionScores:
    """The scores of an object detector.

    Attributes
    ----------
    precision, recall : array, shape (N,)
        Over the detections down to each score.
    scores : array, shape (N,)
        The scores of the detections that count, in descending order.
    ap : float
        The average precision, or NaN if there are no true boxes.
    """

    precision: Array
    recall: Array
    scores: Array
    ap: float


@runtime_checkable
class Scored(Protocol):
    """A detector's result."""

    @property
    def boxes(self) -> Array: ...
    @property
    def scores(self) -> Array: ...


def as_boxes(given: object, name: str, beside: Array | None = None) -> Array:
    """A caller's boxes or detections as (N, 4) float64. Host boxes move `beside` an array. One host sync."""
    boxes = as_array(field_or_self(given, "boxes"), name)
    if beside is not None and is_host(boxes):
        boxes = like(boxes, beside)
    xp = namespace(boxes, beside)
    if boxes.shape == (0,):
        boxes = xp.reshape(boxes, (0, 4))
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ValueError(f"{name} must have shape (N, 4), got {boxes.shape}")
    boxes = xp.astype(boxes, xp.float64, copy=False)
    if not xp.all(xp.isfinite(boxes)) & xp.all(boxes[:, 2:] >= boxes[:, :2]):
        raise ValueError(f"{name} must be finite (x0, y0, x1, y1) with x0 ≤ x1 and y0 ≤ y1, not (x, y, w, h)")
    return boxes


def as_scores(scores: ArrayLike, boxes: Array, name: str = "scores") -> Array:
    scores = like(as_array(scores, name), boxes, namespace(boxes).float64)
    if scores.shape != boxes.shape[:1] or namespace(scores).any(namespace(scores).isnan(scores)):
        raise ValueError(f"{name} must be one number, not NaN, for each of {boxes.shape[0]} boxes")
    return scores


def areas(boxes: Array) -> Array:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def shared_areas(a: Array, b: Array) -> Array:
    xp = namespace(a, b)
    width, height = (
        xp.maximum(xp.minimum(a[:, i + 2, None], b[:, i + 2]) - xp.maximum(a[:, i, None], b[:, i]), 0.0)
        for i in (0, 1)
    )
    return width * height


def overlaps(a: Array, b: Array) -> Array:
    shared = shared_areas(a, b)
    return shared / namespace(a).maximum(areas(a)[:, None] + areas(b) - shared, 1e-300)


@public
def iou(boxes_a: ArrayLike | Scored, boxes_b: ArrayLike | Scored) -> Array:
    """Measure the overlap of each box with each other box, as intersection over union.

    Parameters
    ----------
    boxes_a, boxes_b : array of shape (N, 4) and (M, 4), or Detections
        Boxes as (x0, y0, x1, y1).

    Returns
    -------
    overlaps : float64 array, shape (N, M)
        From 0 to 1. An empty box overlaps nothing.

    Examples
    --------
    >>> iou([(0, 0, 4, 4)], [(2, 0, 4, 4), (4, 0, 8, 4)]).tolist()
    [[0.5, 0.0]]
    """
    a = as_boxes(boxes_a, "boxes_a")
    b = as_boxes(boxes_b, "boxes_b", a if not is_host(a) else None)
    xp, a = namespace(b), like(a, b)
    out = xp.empty((a.shape[0], b.shape[0]), dtype=xp.float64, device=device(b))
    for rows in cache_chunks(a.shape[0], b.shape[0], b):
        out[rows, :] = overlaps(a[rows, :], b)
    return out


def _match_boxes(boxes: Array, truths: Array, ignored: Array, min_iou: float) -> tuple[Array, Array]:
    """For one image's boxes, best first: which are hits, and which count at all."""
    xp, count = namespace(boxes), boxes.shape[0]
    known, rank = xp.concat([truths, ignored]), xp.arange(count, device=device(boxes))
    nearest = xp.full_like(rank, known.shape[0])  # this stands for none
    for part in chunks(count if known.shape[0] else 0, known.shape[0], 2**20):
        table = overlaps(boxes[part, :], known)
        nearest[part] = xp.where(xp.max(table, axis=1) >= min_iou, xp.argmax(table, axis=1), nearest[part])
    first = scatter(
        xp.full(known.shape[0] + 1, count, dtype=rank.dtype, device=device(rank)), nearest, rank, "min"
    )
    on_truth = nearest < truths.shape[0]
    return on_truth & (xp.take(first, nearest) == rank), on_truth | (nearest == known.shape[0])


@public
def detections(
    found: Sequence[Scored | tuple[ArrayLike, ArrayLike]],
    truths: Sequence[ArrayLike],
    *,
    ignore: Sequence[ArrayLike] | None = None,
    iou: float = 0.5,
) -> DetectionScores:
    """Score detections by precision, recall and all-point average precision (Everingham et al., 2010).

    As in PASCAL VOC, a detection goes to the box that it overlaps most. The best on each true box is right,
    those on an ignored box do not count, and the rest are wrong.

    Parameters
    ----------
    found : list of Detections, or of (boxes, scores)
        One for each image.
    truths : list of arrays, shape (N, 4)
        The true boxes of each image.
    ignore : list of arrays, shape (N, 4), optional
        Boxes that count neither way.
    iou : float
        The least overlap of a detection with its box.

    Returns
    -------
    scores : DetectionScores
        The curve and its area.

    Examples
    --------
    >>> detections([([(0, 0, 9, 9), (20, 0, 29, 9)], [0.2, 0.7])], [[(0, 0, 9, 10)]]).ap
    0.5
    """
    found, min_iou = as_list(found, "found"), number(iou, "iou", above=0, most=1)
    if len(found) == 0:
        raise ValueError("found must hold the result of at min_iou one image")
    truths = as_list(truths, "truths", len(found))
    ignore = [[]] * len(found) if ignore is None else as_list(ignore, "ignore", len(found))
    columns, total, first = [], 0, None
    for index, each in enumerate(found):
        result = (each.boxes, each.scores) if isinstance(each, Scored) else each
        if not isinstance(result, list | tuple) or len(result) != 2:
            raise TypeError(f"found[{index}] must be a detector's result or (boxes, scores)")
        boxes = as_boxes(result[0], f"found[{index}]", first)
        xp, scores, first = namespace(boxes), as_scores(result[1], boxes), boxes
        wanted, order = (
            as_boxes(truths[index], f"truths[{index}]", boxes),
            xp.argsort(scores, descending=True),
        )
        ignored = as_boxes(ignore[index], f"ignore[{index}]", boxes)
        columns.append(
            (xp.take(scores, order), *_match_boxes(gather(boxes, order), wanted, ignored, min_iou))
        )
        total += wanted.shape[0]

    scores, hits, counted = (xp.concat(column) for column in zip(*columns, strict=True))
    order = true_positions(counted)
    order = xp.take(order, xp.argsort(xp.take(scores, order), descending=True))
    hits = xp.astype(xp.take(hits, order), xp.float64)
    right = xp.cumulative_sum(hits)
    precision = best = right / xp.cumulative_sum(xp.ones_like(hits))
    for step in (2**power for power in range(max(order.shape[0] - 1, 0).bit_length())):
        best = xp.concat([xp.maximum(best[:-step], best[step:]), best[-step:]])  # at this recall or beyond
    ap = float(xp.sum(best * hits)) / total if total else math.nan
    return DetectionScores(precision, right / max(total, 1), xp.take(scores, order), ap)
