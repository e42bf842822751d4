"""Kernels that vote for lines."""

import functools
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.threads import run_bands

if TYPE_CHECKING:
    from xpcv.hough._accumulate import Binning

ANY = 255
_BATCH = 2048  # votes whose bins are computed together
_Band = tuple[NDArray[np.integer], NDArray[np.integer], NDArray[np.int64]]


@functools.lru_cache(maxsize=16)
def integer_table(values: tuple[int, ...]) -> np.ndarray:
    return frozen(np.array(values, np.int64))


@kernel
def _sort_pixels(codes: NDArray[np.uint8], width: int, kind: NDArray, start: int, stop: int) -> _Band:
    """The x and y of the edge pixels in some rows, grouped by code, and where each code's group begins.

    They have the dtype of `kind`. Every family reads them again, so the narrower the quicker.
    """
    first, last = start * width, stop * width
    whole = last - (last - first) % 64
    total = 64
    for at in range(first, whole, 64):
        total += simd.count_bits(simd.bits(simd.load(codes, at, 64) != 0))
    found, count = np.empty(total, np.uint32), 0
    for at in range(first, whole, 64):
        present = simd.bits(simd.load(codes, at, 64) != 0)
        ahead, count = count, count + simd.count_bits(present)
        while present:  # eight at a time, wanted or not, so that the branch is predictable
            for i in range(8):
                found[np.uint64(ahead + i)] = at + simd.lowest_bit(present)
                present &= present - 1
            ahead += 8
    for at in range(whole, last):
        found[count] = at
        count += codes[at] != 0
    # Counted two places up, so that filling the groups leaves each one's beginning at its own code.
    begins = np.zeros(ANY + 3, np.int64)
    for i in range(count):
        begins[np.uint64(codes[found[i]] + 2)] += 1
    for code in range(1, len(begins)):
        begins[code] += begins[code - 1]
    xs, ys, y = np.zeros(count + 16, kind.dtype), np.zeros(count + 16, kind.dtype), start
    for i in range(count):
        while found[i] >= (y + 1) * width:
            y += 1
        group = np.uint64(codes[found[i]] + 1)
        slot = begins[group]
        xs[np.uint64(slot)], ys[np.uint64(slot)], begins[group] = found[i] - y * width, y, slot + 1
    return xs, ys, begins


@kernel
def _vote_families(
    xs: NDArray[np.integer],
    ys: NDArray[np.integer],
    begins: NDArray[np.int64],
    table: NDArray[np.int64],
    shift: int,
    spread: int,
    votes: NDArray[np.int32],
    start: int,
    stop: int,
) -> None:
    """One family at a time, so that its row of bins stays in the first-level cache."""
    bins = np.empty(_BATCH + 16, np.uint32)
    narrow = votes.shape[1] << shift <= 1 << 32
    for family in range(start, stop):
        a, b = np.int64(np.int32(table[4 * family])), np.int64(np.int32(table[4 * family + 1]))
        c, degrees = table[4 * family + 2], table[4 * family + 3]
        low, high = (0, 180) if spread >= 90 else (degrees - spread, degrees + spread + 1)
        row = votes[family]
        # The degrees in range, those that wrap around either end, and the pixels that vote for any line.
        for first, last in ((max(low, 0), min(high, 180)), (0, high - 180), (low + 180, 180), (ANY - 1, ANY)):
            if first >= last:
                continue
            for batch in range(begins[first + 1], begins[last + 1], _BATCH):
                size = min(_BATCH, begins[last + 1] - batch)
                for i in range(0, size, 16):
                    x = simd.convert(simd.load(xs, batch + i, 16), np.int32)
                    y = simd.convert(simd.load(ys, batch + i, 16), np.int32)
                    if narrow:
                        simd.store(bins, i, simd.reinterpret(x * a + y * b + c, np.uint32) >> shift)
                    else:
                        simd.store(
                            bins,
                            i,
                            (simd.convert(x, np.int64) * a + simd.convert(y, np.int64) * b + c) >> shift,
                        )
                # Neighbours often share a bin, and would wait for each other's increments.
                eighth = size // 16 * 2
                for i in range(0, eighth, 2):
                    for part in range(8):
                        two = simd.reinterpret(simd.load(bins, i + part * eighth, 2), np.uint64)[0]
                        row[np.uint32(two)] += 1
                        row[two >> np.uint64(32)] += 1
                for i in range(8 * eighth, size):
                    row[bins[i]] += 1


def cast_votes(codes: NDArray[np.uint8], binning: "Binning", spread: int) -> NDArray[np.int32]:
    _, height, width = codes.shape
    table, kind = (
        integer_table(binning.table),
        np.empty(0, np.uint16 if max(height, width) < 2**16 else np.int32),
    )
    votes = np.zeros((len(codes), len(table) // 4, binning.bins), np.int32)

    def vote(bands: list[_Band], out: np.ndarray, start: int, stop: int) -> None:
        for band in bands:
            _vote_families(*band, table, binning.shift, spread, out, start, stop)

    for image, out in zip(codes, votes, strict=True):
        bands = run_bands(_sort_pixels, height, flat(image), width, kind, cost=width)
        run_bands(vote, len(out), bands, out, cost=sum(len(band[0]) for band in bands))
    return votes
