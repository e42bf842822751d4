"""The kernels that build a k-d tree, in its own leaves."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import shuffle
from xpcv.backend.cpu.common.jit import helper, kernel

Singles: TypeAlias = NDArray[np.float32]

LEAF, _NOWHERE = 16, 1e18
_SAMPLES, _FEW_KEYS = 16, 32
# For each set of eight bits, the lanes whose bit is set and then the others.
_PACKED = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, axis=1, kind="stable").astype(np.int32)


@helper
def _packed(vector: simd.Vector, bits: int) -> simd.Vector:
    return shuffle(vector, simd.load(_PACKED, 8 * bits, 8))


@helper
def _key_by_counting(keys: Singles, first: int, count: int, rank: int) -> float:
    """The greatest of a few keys that has at most `rank` below it. Infinities follow them, up to 32."""
    values, even = simd.load(keys, first, 32), simd.splat(np.int32(0), 32)
    odd = even
    for i in range(first, first + count, 2):
        even = simd.where(values > keys[np.uint64(i)], even + 1, even)
        odd = simd.where(values > keys[np.uint64(i + 1)], odd + 1, odd)
    return simd.greatest(simd.where(even + odd <= rank, values, -np.inf))


@helper
def _count_below(keys: Singles, count: int, pivot: float) -> tuple[int, int]:
    """Without and with those that equal the pivot."""
    below = up_to = 0
    for at in range(0, count, 16):
        values = simd.load(keys, at, 16)
        below += simd.count_bits(simd.bits(values < pivot))
        up_to += simd.count_bits(simd.bits(values <= pivot))
    return below, up_to


@helper
def _select(keys: Singles, count: int, rank: int) -> tuple[float, int]:
    """The key of a rank, and how many that equal it rank lower. Keys are discarded on one side of a pivot.

    Pivots come from a fixed pseudo-random sequence, so that sorted input is no worse.
    """
    state = count
    while True:
        simd.store(keys, count, simd.splat(np.float32(np.inf), 32))
        first, size, place = 0, count, rank
        if count > _FEW_KEYS:
            state = (state * 1103515245 + 12345) & 2**31 - 1
            first, size, offset = count + 16, _SAMPLES, state * count >> 31
            simd.store(keys, first + 16, simd.splat(np.float32(np.inf), 16))
            for i in range(_SAMPLES):
                keys[np.uint64(first + i)] = keys[np.uint64(i * count + offset >> 4)]
            # Drawn toward the middle, so that the side which is kept is likely the smaller.
            place = 1 + int((_SAMPLES - 2) * rank / count)
        pivot = _key_by_counting(keys, first, size, place)
        below, up_to = _count_below(keys, count, pivot)
        if below <= rank < up_to:
            return pivot, rank - below
        low, high = (-np.inf, pivot) if rank < below else (pivot, np.inf)
        kept, rank = 0, rank if rank < below else rank - up_to
        for at in range(0, count, 8):
            values = simd.load(keys, at, 8)
            bits = simd.bits((values > low) & (values < high))
            simd.store(keys, kept, _packed(values, bits))
            kept += simd.count_bits(bits)
        count = kept


@helper
def _bound(leaves: Singles, first: int, end: int, low: Singles, high: Singles, node: int) -> None:
    for axis in range(3):
        least, most = simd.splat(np.float32(_NOWHERE), 16), simd.splat(np.float32(-_NOWHERE), 16)
        for slot in range(first, end, LEAF):
            values = simd.load(leaves, 3 * slot + LEAF * axis, 16)
            least = simd.minimum(values, least)
            most = simd.maximum(simd.where(values < _NOWHERE / 2, values, -_NOWHERE), most)
        low[np.uint64(4 * node + axis)] = simd.least(least)
        high[np.uint64(4 * node + axis)] = simd.greatest(most)


@helper
def _split(
    leaves: Singles, rows: NDArray[np.int32], first: int, count: int, half: int, axis: int, scratch: Singles
) -> None:
    """Give the first `half` of some slots the points that are least along an axis, keeping their order."""
    for at in range(0, count, LEAF):
        simd.store(scratch, at, simd.load(leaves, 3 * (first + at) + LEAF * axis, 16))
    median, ties = _select(scratch, count, half)
    # The scratch has a line for each coordinate and the row, with a gap after either side.
    left, right, pitch = 0, half + LEAF, count + 2 * LEAF
    for slot in range(first, first + count, 8):
        at = 3 * slot - 2 * (slot & 8)
        keys = simd.load(leaves, at + LEAF * axis, 8)
        bits, equal = simd.bits(keys < median), simd.bits(keys == median) if ties else 0
        while equal and ties:
            bits, equal, ties = bits | equal & -equal, equal & equal - 1, ties - 1
        for line in range(4):
            if line < 3:
                values = simd.load(leaves, at + LEAF * line, 8)
            else:
                values = simd.reinterpret(simd.load(rows, slot, 8), np.float32)
            simd.store(scratch, line * pitch + left, _packed(values, bits))
            simd.store(scratch, line * pitch + right, _packed(values, bits ^ 255))
        left, right = left + simd.count_bits(bits), right + 8 - simd.count_bits(bits)
    for slot in range(0, count, LEAF):
        at = slot if slot < half else slot + LEAF
        for line in range(3):
            simd.store(leaves, 3 * (first + slot) + LEAF * line, simd.load(scratch, line * pitch + at, 16))
        simd.store(rows, first + slot, simd.reinterpret(simd.load(scratch, 3 * pitch + at, 16), np.int32))


@kernel
def split_nodes(
    leaves: Singles,
    rows: NDArray[np.int32],
    low: Singles,
    high: Singles,
    count: int,
    level: int,
    last: int,
    start: int,
    stop: int,
) -> None:
    """Bound and split nodes start..stop of a level, and their descendants before level `last`."""
    used = -(-count // LEAF) * LEAF
    scratch = np.empty(4 * (min(len(rows) >> level, used) + 2 * LEAF), np.float32)
    for below in range(last - level):
        size, nodes = len(rows) >> level + below, 1 << level + below
        for node in range(start << below, stop << below):
            _bound(leaves, node * size, min((node + 1) * size, used), low, high, nodes + node)
        for node in range(start << below, stop << below if size > LEAF else 0):
            at = np.uint64(4 * (nodes + node))
            width = simd.load(high, at, 4) - simd.load(low, at, 4)
            axis = 2 if width[2] > max(width[0], width[1]) else int(width[1] > width[0])
            held = min(size, used - node * size)
            if held > size // 2:
                _split(leaves, rows, node * size, held, size // 2, axis, scratch)


@kernel
def fill_leaves(points: Singles, leaves: Singles, rows: NDArray[np.int32]) -> None:
    """In the points' order. Whatever they hold, the leaves are finite, on which the splits rely."""
    count = len(points) // 3
    for slot in range(0, len(rows), LEAF):
        for i in range(slot, slot + LEAF):
            rows[np.uint64(i)] = i if i < count else -1
        if slot + LEAF <= count:
            values = simd.load(points, 3 * slot, 48)
        else:
            simd.store(leaves, 3 * slot, simd.splat(np.float32(_NOWHERE), 48))
            for i in range(3 * slot, len(points)):
                leaves[i] = points[i]
            values = simd.load(leaves, 3 * slot, 48)
        values = simd.maximum(simd.minimum(values, _NOWHERE), -_NOWHERE)
        simd.store(leaves, 3 * slot, simd.strided(values, 0, 3))
        simd.store(leaves, 3 * slot + LEAF, simd.strided(values, 1, 3))
        simd.store(leaves, 3 * slot + 2 * LEAF, simd.strided(values, 2, 3))
