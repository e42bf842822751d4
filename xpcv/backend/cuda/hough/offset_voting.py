"""The launcher of voting by offsets."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import launch_each, zeros


def vote_by_offsets(
    xy: Array, rotations: Array, kinds: Array, offsets: Array, shape: tuple[int, int], cell: float
) -> Array:
    votes, total = zeros(shape, "int32", xy), xy.shape[0] * offsets.shape[1]
    arguments = xy, rotations, kinds, offsets, total, offsets.shape[1], *shape, cell
    launch_each("hough.offset_voting.vote_entries", total, *arguments, votes)
    return votes
