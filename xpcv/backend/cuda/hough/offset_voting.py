"""The launchers that refine edge points and vote by offsets."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import Argument, empty, launch_each, zeros


def vote_by_offsets(
    xy: Array,
    images: Array,
    rotations: Array,
    kinds: Array,
    offsets: Array,
    shape: tuple[int, ...],
    cell: float,
) -> Array:
    votes, total = zeros(shape, "int32", xy), xy.shape[0] * offsets.shape[1]
    arguments: tuple[Argument, ...] = (
        xy,
        images,
        rotations,
        kinds,
        offsets,
        total,
        offsets.shape[1],
        *shape[1:],
        cell,
    )
    launch_each("hough.offset_voting.vote_entries", total, *arguments, votes)
    return votes


def refine_edges(blurred: Array, pixels: Array) -> tuple[Array, Array]:
    count = pixels.shape[0]
    xy, normals = empty((count, 2), "float64", blurred), empty((count, 2), "float64", blurred)
    launch_each(
        "hough.offset_voting.refine_each_edge", count, blurred, *blurred.shape[1:], pixels, count, xy, normals
    )
    return xy, normals
