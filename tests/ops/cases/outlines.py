import numpy as np

from tests.ops.registry import case
from xpcv.hough.outlines import vote_by_offsets


@case(vote_by_offsets, examples=4)
def votes(make):
    count, offsets = make.choice(1, 300), make.rng.normal(0, 9, (5, 7, 2))
    offsets[2, 4:] = np.nan
    xy, turns = make.rng.uniform(-5, 40, (count, 2)), make.rng.normal(size=(count, 2))
    return xy, turns, make.rng.integers(5, size=count, dtype=np.int32), offsets, make.shape(8)[1:]
