"""Kernels that vote for lines."""

import functools
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, kernel
from xpcv.backend.cpu.hough.pixels import list_nonzero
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
def _sort_pixels(
    codes: NDArray[np.uint8], found: NDArray[np.int64], width: int, y: int, xy: NDArray, begins: NDArray
) -> None:
    for i in range(len(found)):
        # Counted two places up, so that filling the groups leaves each one's beginning at its own code.
        begins[np.uint64(codes[np.uint64(found[i])] + 2)] += 1
    for code in range(1, len(begins)):
        begins[code] += begins[code - 1]
    origin = 0
    for i in range(len(found)):
        while found[i] >= origin + width:
            y, origin = y + 1, origin + width
        group = np.uint64(codes[np.uint64(found[i])] + 1)
        slot = np.uint64(begins[group])
        xy[0, slot], xy[1, slot] = found[i] - origin, y
        begins[group] += 1


def _sort_band(image: NDArray[np.uint8], start: int, stop: int) -> _Band:
    """The x and y of the edge pixels in some rows, grouped by code, and where each code's group begins.

    Every family reads them again, so the narrower their type the quicker.
    """
    codes = flat(image[start:stop])
    found, begins = list_nonzero(codes), np.zeros(ANY + 3, np.int64)
    xy = np.zeros((2, len(found) + 16), np.uint16 if max(image.shape) < 2**16 else np.int32)
    _sort_pixels(codes, found, image.shape[1], start, xy, begins)
    return xy[0], xy[1], begins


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
        for group in range(4):
            if group < 3:
                first, last = max(low + 180 * (group - 1), 0), min(high + 180 * (group - 1), 180)
            else:
                first, last = ANY - 1, ANY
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
                        wide = simd.convert(x, np.int64) * a + simd.convert(y, np.int64) * b + c
                        simd.store(bins, i, wide >> shift)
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
    table = integer_table(binning.table)
    votes = np.zeros((len(codes), len(table) // 4, binning.bins), np.int32)

    def vote(bands: list[_Band], out: np.ndarray, start: int, stop: int) -> None:
        for band in bands:
            _vote_families(*band, table, binning.shift, spread, out, start, stop)

    for image, out in zip(codes, votes, strict=True):
        bands = run_bands(_sort_band, height, image, cost=width)
        run_bands(vote, len(out), bands, out, cost=sum(len(band[0]) for band in bands))
    return votes
