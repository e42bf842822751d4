"""The launcher that fits an outline to its edge points."""

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import Argument, empty, launch


def fit_outlines(
    centers: Array,
    edges: tuple[Array, ...],
    outline: Array,
    tolerances: tuple[float, ...],
    min_cosine: float,
    damping: float,
) -> Array:
    out, rounds = empty((*centers.shape[:2], 4), "float64", centers), table(tolerances, "float64", centers)
    arguments: tuple[Argument, ...] = (
        centers,
        *edges[:3],
        centers.shape[1],
        *edges[2].shape[1:],
        outline,
        outline.shape[0],
        rounds,
        len(tolerances),
    )
    launch(
        "hough.generalized.fit_each_outline",
        centers.shape[0] * centers.shape[1],
        32,
        *arguments,
        min_cosine,
        damping,
        out,
    )
    return out
