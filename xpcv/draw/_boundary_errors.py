"""Drawing where a boundary detector was right and wrong."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, namespace
from xpcv.backend.checks import number
from xpcv.backend.constants import table
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, on_host
from xpcv.metrics._boundaries import TOLERANCE, as_annotations

_VERDICT_COLORS = (255, 255, 255, 0, 170, 0, 0, 0, 255, 255, 0, 0)  # no edge, right, wrong, missed


@public
def boundary_errors(
    edges: ArrayLike, truths: ArrayLike, *, threshold: float | None = None, tolerance: float = TOLERANCE
) -> Array:
    """Draw edges as `metrics.boundaries` judges them: green is right, blue is wrong, and red was missed.

    Parameters
    ----------
    edges : array, shape (H, W)
        Edges, or their strength.
    truths : bool array, shape (K, H, W)
        The annotations.
    threshold : float, optional
        The strength from which a pixel is an edge. By default any positive one is.
    tolerance : float
        How far apart matching pixels may be, as a fraction of the image's diagonal.

    Returns
    -------
    drawn : uint8 array, shape (H, W, 3)
        The edges on white.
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
    return gather(xp.reshape(table(_VERDICT_COLORS, "uint8", edges), (4, 3)), verdicts)
