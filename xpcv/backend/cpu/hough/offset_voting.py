"""The kernel of voting by offsets."""

import math
from typing import Any

import numpy as np

from xpcv.backend.cpu.common.jit import frozen, kernel
from xpcv.backend.threads import run_bands


@kernel
def _vote(xy: Any, turns: Any, kinds: Any, offsets: Any, shape: Any, start: int, stop: int) -> Any:
    votes = np.zeros(shape, np.int32)
    for point in range(start, stop):
        kind, cosine, sine = kinds[point], turns[point, 0], turns[point, 1]
        for entry in range(offsets.shape[1]):
            a, b = offsets[kind, entry, 0], offsets[kind, entry, 1]
            if math.isnan(a):
                break
            x, y = xy[point, 0] + 0.5 + (cosine * a - sine * b), xy[point, 1] + 0.5 + (sine * a + cosine * b)
            if 0 <= x < shape[1] and 0 <= y < shape[0]:
                votes[int(y), int(x)] += 1
    return votes


def vote_by_offsets(xy: Any, turns: Any, kinds: Any, offsets: Any, shape: Any) -> Any:
    # Each band has its own accumulator, which pays only if the votes outnumber its cells.
    cost = offsets.shape[1] * min(1, len(xy) * offsets.shape[1] / (8 * shape[0] * shape[1]))
    first, *others = run_bands(_vote, len(xy), *map(frozen, (xy, turns, kinds, offsets)), shape, cost=cost)
    return sum(others, first)
