"""Lists of pixels and peaks, which the Hough kernels make and sort."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper, kernel

SLACK = 8  # the entries past its end that a list must have room for


@helper
def append_bits(found: NDArray[np.int64], count: int, first: int, word: int) -> int:
    """Append `first` plus the place of each set bit. Returns the new length."""
    end = count + simd.count_bits(word)
    while True:  # several at a time, wanted or not, so that the branch is predictable
        for i in range(SLACK):
            found[np.uint64(count + i)] = first + simd.lowest_bit(word)
            word &= word - 1
        count += SLACK
        if word == 0:
            return end


@helper
def sort_keys(keys: NDArray[np.int64], count: int) -> None:
    """Shell's, which compiles in a fraction of the time of NumPy's."""
    gap = count
    while gap > 1:
        gap = max(1, gap * 4 // 9)
        for i in range(gap, count):
            key, at = keys[i], i
            while at >= gap and keys[at - gap] > key:
                keys[at], at = keys[at - gap], at - gap
            keys[at] = key


@kernel
def _list_each(values: NDArray[np.uint8], found: NDArray[np.int64]) -> None:
    whole, count = len(values) & -64, np.int64(0)
    for at in range(0, whole, 64):
        count = append_bits(found, count, at, simd.bits(simd.load(values, at, 64) != 0))
    for at in range(whole, len(values)):
        found[count] = at
        count += values[at] != 0


def list_nonzero(values: NDArray[np.uint8]) -> NDArray[np.int64]:
    """`np.flatnonzero` of `flat` bytes."""
    found = np.empty(np.count_nonzero(values) + SLACK, np.int64)
    _list_each(values, found)
    return found[:-SLACK]
