"""Thinning by Guo and Hall's two alternating passes, over the pixels at the rim alone."""

import functools

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel


@functools.cache
def _removable() -> NDArray:
    """(2, 256): for each pass, by a pixel's neighbours as bits, anticlockwise from the east."""
    x = (np.arange(256) >> np.arange(9)[:, None] % 8 & 1).astype(bool)
    sides, corners, next_sides = x[:8:2], x[1::2], x[2::2]
    touching = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
    simple = ((~sides & (corners | next_sides)).sum(axis=0) == 1) & (touching >= 2) & (touching <= 3)
    return simple & ~np.stack([(x[1] | x[2] | ~x[7]) & x[0], (x[5] | x[6] | ~x[3]) & x[4]])


@kernel
def _peel(state: NDArray, width: int, rim: NDArray, count: int, doomed: NDArray, removable: NDArray) -> None:
    """A pixel's state is 0 if it is false, 1 if true, and 3 once it is among the first `count` of `rim`."""
    steps = (1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1)
    turn = idle = 0
    while idle < 2:
        kept = gone = 0
        for i in range(count):
            pixel, code = rim[i], 0
            for bit in range(8):
                code |= int(state[pixel + steps[bit]] & 1) << bit
            if removable[turn, code]:
                doomed[gone], gone = pixel, gone + 1
            else:
                rim[kept], kept = pixel, kept + 1
        for i in range(gone):
            state[doomed[i]] = 0
            for bit in range(0, 8, 2):
                neighbor = doomed[i] + steps[bit]
                if state[neighbor] == 1:
                    state[neighbor], rim[kept], kept = 3, neighbor, kept + 1
        count, turn, idle = kept, 1 - turn, 0 if gone else idle + 1


def thin(planes: NDArray) -> NDArray:
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)))
    state, width = padded.reshape(-1).view(np.uint8), padded.shape[2]
    padded_rim = padded.copy()
    padded_rim[:, 1:-1, 1:-1] &= ~(
        padded[:, :-2, 1:-1] & padded[:, 2:, 1:-1] & padded[:, 1:-1, :-2] & padded[:, 1:-1, 2:]
    )
    first = np.flatnonzero(padded_rim)
    rim, doomed = np.empty((2, np.count_nonzero(state)), np.int64)
    rim[: len(first)], state[first] = first, 3
    _peel(state, width, rim, len(first), doomed, _removable())
    return state.reshape(padded.shape)[:, 1:-1, 1:-1] > 0
