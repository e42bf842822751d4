"""The launcher that fits an outline to its edge points."""

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import Argument, empty, launch


def fit_outlines(
    centers: Array,
    edges: tuple[Array, Array, Array],
    outline: Array,
    tolerances: tuple[float, ...],
    min_cosine: float,
    damping: float,
) -> Array:
    out, rounds = empty((centers.shape[0], 4), "float64", centers), table(tolerances, "float64", centers)
    arguments: tuple[Argument, ...] = (
        centers,
        *edges,
        *edges[2].shape,
        outline,
        outline.shape[0],
        rounds,
        len(tolerances),
    )
    launch("hough.generalized.fit_each_outline", centers.shape[0], 32, *arguments, min_cosine, damping, out)
    return out
