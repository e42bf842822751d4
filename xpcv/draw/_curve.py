"""Plotting precision against recall."""

from typing import TYPE_CHECKING

from xpcv.backend.arrays import to_numpy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from xpcv.metrics import BoundaryScores, DetectionScores

    Scores = BoundaryScores | DetectionScores


def curve(
    scores: "Scores | dict[str, Scores]", *, label: str | None = None, axes: "Axes | None" = None
) -> "Axes":
    """Plot precision against recall with Matplotlib. This needs the `plot` extra.

    Parameters
    ----------
    scores : BoundaryScores, DetectionScores, or a dict of them by name
        From `metrics.boundaries` or `metrics.detections`.
    label : str, optional
        The name of a single curve in the legend.
    axes : matplotlib.axes.Axes, optional
        A plot to add to. By default a new figure is made.

    Returns
    -------
    axes : matplotlib.axes.Axes
        The plot.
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
