"""The launcher that fits circles to their edge points."""

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import Argument, empty, launch

_MAX_SPOKES = 128


def fit_circles(
    centers: Array,
    radius: float,
    edges: tuple[Array, ...],
    outward: Array,
    tolerances: tuple[float, ...],
    fitting: tuple[float, ...],
) -> Array:
    if outward.shape[0] > _MAX_SPOKES:
        return NotImplemented
    out, rounds = empty((*centers.shape[:2], 4), "float64", centers), table(tolerances, "float64", centers)
    arguments: tuple[Argument, ...] = (
        centers,
        radius,
        *edges[:3],
        centers.shape[1],
        *edges[2].shape[1:],
        outward,
        outward.shape[0],
        rounds,
        len(tolerances),
    )
    launch(
        "hough.circles.fit_each_circle",
        centers.shape[0] * centers.shape[1],
        32,
        *arguments,
        tuple(fitting),
        out,
    )
    return out
