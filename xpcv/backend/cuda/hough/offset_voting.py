"""The launcher of voting by offsets."""

from xpcv.backend.arrays import Array
from xpcv.backend.cuda.launcher import launch_each, zeros


def vote_by_offsets(xy: Array, turns: Array, kinds: Array, offsets: Array, shape: tuple[int, int]) -> Array:
    votes, total = zeros(shape, "int32", xy), xy.shape[0] * offsets.shape[1]
    launch_each(
        "outlines.vote_entries", total, xy, turns, kinds, offsets, total, offsets.shape[1], *shape, votes
    )
    return votes
