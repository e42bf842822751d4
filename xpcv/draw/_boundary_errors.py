"""Pictures of how well a detector did."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, like, namespace, to_numpy
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, on_host
from xpcv.metrics._boundaries import TOLERANCE, as_annotations

_VERDICT_COLORS = ((255, 255, 255), (0, 170, 0), (0, 0, 255), (255, 0, 0))


@public
def boundary_errors(
    edges: Any, truths: Any, *, threshold: float | None = None, tolerance: float = TOLERANCE
) -> Array:
    """Edges on white, as `metrics.boundaries` judges them: green is right, blue wrong, and red was missed.

    `edges` is (H, W) and `truths` (K, H, W). A strength map counts from `threshold`, or wherever it is
    positive.
    """
    edges = as_array(edges, "edges")
    xp, annotations = namespace(edges), as_annotations(truths, edges.shape)
    strength = xp.astype(edges, xp.float64)
    found = strength > 0 if threshold is None else strength >= number(threshold, "threshold")
    verdicts = on_host(
        "metrics.boundaries.classify_pixels",
        found,
        annotations,
        number(tolerance, "tolerance", least=0, most=0.1),
    )
    return gather(like(_VERDICT_COLORS, edges, xp.uint8), verdicts)


def curve(scores: Any, *, label: str | None = None, axes: Any = None) -> Any:
    """Plot precision against recall, from `metrics.boundaries` or `metrics.detections`, on Matplotlib axes.

    `scores` may be a dict of several, by name. Pass `axes` to add to a plot. This needs the `plot` extra.
    """
    if axes is None:
        try:
            from matplotlib import pyplot
        except ModuleNotFoundError as error:
            raise ImportError("plotting needs Matplotlib, which comes with the plot extra") from error
        axes = pyplot.subplots(figsize=(5, 5), layout="constrained")[1]
    for name, each in scores.items() if isinstance(scores, dict) else [(label, scores)]:
        if not hasattr(each, "precision"):
            raise TypeError(f"scores must have precision and recall, got {type(each).__name__}")
        precision, recall = to_numpy((each.precision, each.recall))
        summary = f"ODS {each.ods:.3f}" if hasattr(each, "ods") else f"AP {float(each.ap):.3f}"
        shown = recall > 0  # precision means nothing where nothing was found
        axes.plot(recall[shown], precision[shown], label=summary if name is None else f"{summary}  {name}")
    axes.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="Recall", ylabel="Precision", aspect="equal")
    axes.grid(alpha=0.3)
    for text in axes.legend(loc="lower left").get_texts():
        text.set_parse_math(False)
    return axes
