"""Kernels that vote for lines."""

import functools
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import copy_items
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.hough.pixels import list_nonzero
from xpcv.backend.threads import run_bands

if TYPE_CHECKING:
    from xpcv.hough._accumulate import Binning

ANY = 255
_BATCH = 2048  # votes whose bins are computed together
_CELLS_PER_PIXEL = 2  # in a larger tally, adding it up would cost more than it saves


@functools.lru_cache(maxsize=16)
def integer_table(values: tuple[int, ...]) -> np.ndarray:
    return frozen(np.array(values, np.int64))


@kernel
def _sort_pixels(
    codes: NDArray[np.uint8], found: NDArray[np.int64], width: int, y: int, xy: NDArray, groups: NDArray
) -> int:
    """Returns how many groups there are."""
    places, count, total, origin = np.zeros(ANY + 1, np.int64), 0, 0, 0
    for i in range(len(found)):
        places[codes[np.uint64(found[i])]] += 1
    for code in range(1, ANY + 1):
        groups[count, 0], groups[count, 1], groups[count, 2] = code, total, total + places[code]
        count += places[code] > 0
        places[code], total = total, total + places[code]
    for i in range(len(found)):
        while found[i] >= origin + width:
            y, origin = y + 1, origin + width
        code = codes[np.uint64(found[i])]
        slot = np.uint64(places[code])
        xy[0, slot], xy[1, slot] = found[i] - origin, y
        places[code] += 1
    return count


def _sort_band(image: NDArray[np.uint8], start: int, stop: int) -> tuple[NDArray, NDArray[np.int64]]:
    """The x and y of the edge pixels in some rows, by code; and each group's code, first pixel and end.

    Every family reads them again, so the narrower their type the quicker.
    """
    codes = flat(image[start:stop])
    found, groups = list_nonzero(codes), np.empty((ANY, 3), np.int64)
    xy = np.zeros((2, len(found) + 16), np.uint16 if max(image.shape) < 2**16 else np.int32)
    return xy, groups[: _sort_pixels(codes, found, image.shape[1], start, xy, groups)]


@helper
def _agrees(code: int, degrees: int, spread: int) -> int:
    apart = abs(code - 1 - degrees)
    return (code == ANY) | (min(apart, 180 - apart) <= spread)


@helper
def _bins(x: Vector, y: Vector, family: tuple[int, ...], shift: int, narrow: bool) -> Vector:
    a, b, c = np.int64(np.int32(family[0])), np.int64(np.int32(family[1])), family[2]
    if narrow:
        return simd.reinterpret(x * a + y * b + c, np.uint32) >> shift
    wide = simd.convert(x, np.int64) * a + simd.convert(y, np.int64) * b + c
    return simd.convert(wide >> shift, np.uint32)


@helper
def _count(cells: NDArray[np.uint32], size: int, tally: NDArray) -> None:
    """Neighbours often share a cell, and would wait for each other's increments."""
    eighth = size >> 4 << 1
    for i in range(0, eighth, 2):
        for part in range(8):
            two = simd.reinterpret(simd.load(cells, i + part * eighth, 2), np.uint64)[0]
            tally[np.uint32(two)] += 1
            tally[two >> np.uint64(32)] += 1
    for i in range(8 * eighth, size):
        tally[cells[np.uint64(i)]] += 1


@kernel
def _vote_pairs(
    xy: NDArray[np.integer],
    groups: NDArray[np.int64],
    pairs: NDArray[np.int64],
    options: tuple[int, ...],
    kind: NDArray,
    votes: NDArray[np.int32],
    start: int,
    stop: int,
) -> None:
    """Two families at a time, in which a pixel's bins are close. So one increment casts both votes.

    The tally has a row for the votes in each family alone, and one for each difference between the two bins.
    """
    (shift, spread, most_rows), bins = options, votes.shape[1]
    cells, narrow, sums = (
        np.empty(_BATCH + 16, np.uint32),
        bins << shift <= 1 << 32,
        np.empty(bins + 32, np.int32),
    )
    for pair in range(start, stop):
        one = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
        other = pairs[pair, 4], pairs[pair, 5], pairs[pair, 6]
        least, rows, size = pairs[pair, 8], pairs[pair, 9] * (pairs[pair, 9] <= most_rows), np.int64(0)
        pitch = bins + (abs(least) + rows if rows else 0) + 64 & -32
        tally = np.zeros((rows + 4) * pitch, kind.dtype)
        for group in range(len(groups)):
            voters = _agrees(groups[group, 0], pairs[pair, 3], spread)
            voters += 2 * _agrees(groups[group, 0], pairs[pair, 7], spread)
            both = (voters == 3) & (rows > 0)
            for second in range(1 - (voters & 1), (voters >> 1) + 1 - both):
                own, first, end = other if second else one, groups[group, 1], groups[group, 2]
                while first < end:
                    taken = min(end - first, _BATCH - size)
                    for i in range(0, taken, 16):
                        x = simd.convert(simd.load(xy, first + i, 16), np.int32)
                        y = simd.convert(simd.load(xy, xy.shape[1] + first + i, 16), np.int32)
                        cell = _bins(x, y, own, shift, narrow)
                        row = simd.splat(np.uint32(second), 16)
                        if both:
                            row = _bins(x, y, other, shift, narrow) - cell + (3 - least)
                        simd.store(cells, size + i, row * pitch + cell)
                    first, size = first + taken, size + taken
                    if size == _BATCH:
                        _count(cells, size, tally)
                        size = np.int64(0)
        _count(cells, size, tally)
        for second in range(min(2, len(votes) - 2 * pair)):
            for x in range(0, bins, 32):
                total, at = simd.load(tally, second * pitch + x, 32), 3 * pitch + x - second * least
                for row in range(rows):
                    total += simd.load(tally, at + row * (pitch - second), 32)
                simd.store(sums, x, total)
            copy_items(votes, (2 * pair + second) * bins, sums, 0, bins)


@functools.lru_cache(maxsize=16)
def _pair_up(binning: "Binning", height: int, width: int) -> tuple[NDArray[np.int64], NDArray]:
    """Rows of two families, the least difference of their bins and how many there are. Then `kind`."""
    table = np.array(binning.table).reshape(-1, 4)
    pairs = np.concatenate([table, table[-1:]])[: len(table) + 1 & -2].reshape(-1, 8)
    corners = [[0, 0, width - 1, width - 1], [0, height - 1, 0, height - 1], [1, 1, 1, 1]]
    gaps = (pairs[:, 4:7] - pairs[:, :3]) @ corners >> binning.shift
    thickest = 2**binning.shift / max(1, np.abs(table[:, :2]).max(axis=1).min())
    kind = np.empty(0, np.uint16 if max(height, width) * (thickest + 1) < 2**16 else np.int32)
    return np.column_stack([pairs, gaps.min(axis=1), np.ptp(gaps, axis=1) + 2]), kind


def cast_votes(codes: NDArray[np.uint8], binning: "Binning", spread: int) -> NDArray[np.int32]:
    _, height, width = codes.shape
    pairs, kind = _pair_up(binning, height, width)
    votes = np.empty((len(codes), len(binning.table) // 4, binning.bins), np.int32)
    for image, out in zip(codes, votes, strict=True):
        (xy, groups), *others = bands = run_bands(_sort_band, height, image, cost=width)
        if others:
            firsts = np.cumsum([0, *(band[0].shape[1] for band in bands[:-1])])
            xy = np.concatenate([band[0] for band in bands], axis=1)
            groups = np.concatenate([band[1] + (0, at, at) for band, at in zip(bands, firsts, strict=True)])
        options = binning.shift, spread, min(_CELLS_PER_PIXEL * xy.shape[1], 2**24) // binning.bins
        run_bands(_vote_pairs, len(pairs), xy, groups, pairs, options, kind, out, cost=xy.shape[1])
    return votes
