"""Kernels for Hough lines."""

import functools
from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.rows import copy_row
from xpcv.backend.threads import run_bands

ANY = 255
FRACTION_BITS, PIECE = 24, 32
_BATCH = 512  # votes whose bins are computed together


@functools.lru_cache(maxsize=16)
def _table(values: tuple[int, ...]) -> np.ndarray:
    return frozen(np.array(values, np.int64))


@kernel
def _look_up_rows(
    edges: Any, shape: Any, reach_table: Any, code_table: Any, out: Any, start: int, stop: int
) -> None:
    """Five rows at a time become 64-bit words, of which 60 pixels have their whole 5×5 window."""
    _, height, width = shape
    pitch = width + 128
    lines = np.zeros(6 * pitch, np.uint8)  # a ring of five rows, and a blank one
    words = np.empty(5, np.int64)
    for row in range(start, stop):
        y = row % height
        for other in range(row - 2 if row == start else row + 2, row + 3):
            if 0 <= other < len(edges) // width:
                copy_row(lines, other % 5 * pitch + 2, edges, other * width, width)
        for x in range(0, width, 60):
            centers = simd.bits(simd.load(lines, row % 5 * pitch + x, 64) != 0) >> 2 & (1 << 60) - 1
            if centers == 0:
                continue
            for i in range(5):
                slot = (row + i - 2) % 5 if 0 <= y + i - 2 < height else 5
                words[i] = simd.bits(simd.load(lines, slot * pitch + x, 64) != 0)
            while centers:
                lane = simd.lowest_bit(centers)
                centers &= centers - 1
                core, ring = 0, (words[0] >> lane & 31) | (words[4] >> lane & 31) << 5
                for i in range(3):
                    five = words[i + 1] >> lane
                    core |= (five >> 1 & 7) << 3 * i
                    ring |= (five & 1) << 10 + i | (five >> 4 & 1) << 13 + i
                out[np.uint64(row * width + x + lane)] = code_table[np.uint64(ring & reach_table[core])]


def look_up_runs(edges: Any, reach_table: tuple[int, ...], code_table: bytes) -> Any:
    count, height, width = edges.shape
    out = np.zeros(edges.shape, np.uint8)
    tables = _table(reach_table), np.frombuffer(code_table, np.uint8)
    run_bands(_look_up_rows, count * height, flat(edges), edges.shape, *tables, out.reshape(-1), cost=width)
    return out


@kernel
def _sort_pixels(codes: Any, width: int, start: int, stop: int) -> Any:
    """The x and y of the edge pixels in some rows, grouped by code, and where each code's group begins."""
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
    xs, ys, y = np.zeros(count + 16, np.int32), np.zeros(count + 16, np.int32), start
    for i in range(count):
        while found[i] >= (y + 1) * width:
            y += 1
        group = np.uint64(codes[found[i]] + 1)
        slot = begins[group]
        xs[np.uint64(slot)], ys[np.uint64(slot)], begins[group] = found[i] - y * width, y, slot + 1
    return xs, ys, begins


@kernel
def _vote_families(
    xs: Any, ys: Any, begins: Any, table: Any, shift: int, spread: int, votes: Any, start: int, stop: int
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
                    x, y = simd.load(xs, batch + i, 16), simd.load(ys, batch + i, 16)
                    if narrow:
                        simd.store(bins, i, simd.reinterpret(x * a + y * b + c, np.uint32) >> shift)
                    else:
                        simd.store(
                            bins,
                            i,
                            (simd.convert(x, np.int64) * a + simd.convert(y, np.int64) * b + c) >> shift,
                        )
                # Neighbours often share a bin, and would wait for each other's increments.
                eighth = size >> 3
                for i in range(eighth):
                    for part in range(8):
                        row[bins[np.uint64(i + part * eighth)]] += 1
                for i in range(8 * eighth, size):
                    row[bins[i]] += 1


def cast_votes(codes: Any, ballot: Any, spread: int) -> Any:
    _, height, width = codes.shape
    table = _table(ballot.table)
    votes = np.zeros((len(codes), len(table) // 4, ballot.bins), np.int32)

    def vote(bands: list[Any], out: np.ndarray, start: int, stop: int) -> None:
        for band in bands:
            _vote_families(*band, table, ballot.shift, spread, out, start, stop)

    for image, out in zip(codes, votes, strict=True):
        bands = run_bands(_sort_pixels, height, flat(image), width, cost=width)
        run_bands(vote, len(out), bands, out, cost=sum(len(band[0]) for band in bands))
    return votes


@helper
def _gather_bands(codes: Any, starts: Any, stride: int, bands: Any) -> None:
    """Pack the four codes across the line at each step into a word."""
    if stride == 1:
        for step in range(PIECE):
            simd.store(bands, step, simd.reinterpret(simd.load(codes, starts[step], 4), np.int32))
    else:
        for step in range(PIECE):
            word = 0
            for i in range(4):
                word |= codes[np.uint64(starts[step] + i * stride)] << 8 * i
            bands[step] = word


@helper
def _supporting(bands: Any, degrees: int, spread: int) -> Any:
    """A byte of 1 for each packed code that agrees with the line."""
    codes = simd.reinterpret(simd.load(bands, 0, PIECE), np.uint8)
    apart = simd.maximum(codes, degrees + 1) - simd.minimum(codes, degrees + 1)
    agrees = (codes == ANY) | ((codes != 0) & (simd.minimum(apart, 180 - apart) <= spread))
    return simd.reinterpret(simd.convert(agrees, np.uint8), np.int32)


@kernel
def _trace_lines(
    codes: Any, shape: Any, lines: Any, reach: int, spread: int, out: Any, start: int, stop: int
) -> None:
    """A piece is one vector of steps. Its sums are taken from its own first step and row, to fit int32."""
    _, height, width = shape
    starts, bands = np.empty(PIECE, np.int32), np.empty(PIECE, np.int32)
    for step in range(PIECE):
        starts[step] = step
    t = simd.load(starts, 0, PIECE)
    for item in range(start, stop):
        image, line = item // lines.shape[1], item % lines.shape[1]
        steep, intercept, slope = lines[image, line, 0], lines[image, line, 1], lines[image, line, 2]
        steps, across, along_stride, stride = (
            (height, width, width, 1) if steep else (width, height, 1, width)
        )
        pixels = codes[image * height * width :]
        for first in range(0, steps, PIECE):
            center = intercept + slope * first
            farthest = center + slope * PIECE
            if (
                max(center, farthest) + reach < 0
                or (min(center, farthest) - reach) >> FRACTION_BITS >= across
            ):
                continue
            v0 = center >> FRACTION_BITS
            drift = t * slope + (center - (v0 << FRACTION_BITS))
            low = simd.maximum(-((reach - drift) >> FRACTION_BITS), -v0)
            high = simd.where(
                t < steps - first, simd.minimum((drift + reach) >> FRACTION_BITS, across - 1 - v0), low - 1
            )
            number = offset = simd.splat(np.int32(0), PIECE)
            for skipped in range(0, (2 * reach >> FRACTION_BITS) + 1, 4):
                base = simd.minimum(low + skipped, across - 4 - v0)
                simd.store(
                    starts, 0, simd.minimum(t + first, steps - 1) * along_stride + (base + v0) * stride
                )
                _gather_bands(pixels, starts, stride, bands)
                hits = _supporting(bands, lines[image, line, 3], spread)
                for i in range(4):
                    v = base + i
                    hit = simd.where((v >= low + skipped) & (v <= high), hits >> 8 * i & 1, 0)
                    number += hit
                    offset += v & -hit
            filled = simd.count_bits(simd.bits(number > 0))
            if filled:
                n, sum_t, sum_v = simd.total(number), simd.total(number * t), simd.total(offset)
                moments = out[image, line, first // PIECE]
                moments[0], moments[1], moments[2], moments[3] = filled, n, sum_t + first * n, sum_v + v0 * n
                moments[4] = simd.total(number * t * t) + first * (2 * sum_t + first * n)
                moments[5] = simd.total(offset * t) + first * sum_v + v0 * (sum_t + first * n)


def line_moments(codes: Any, lines: Any, reach: int, spread: int) -> Any:
    if min(codes.shape[1:]) < 4:
        return NotImplemented
    count, steps = lines.shape[0] * lines.shape[1], max(codes.shape[1:])
    out = np.zeros((*lines.shape[:2], -(-steps // PIECE), 6))
    run_bands(
        _trace_lines, count, flat(codes), codes.shape, frozen(lines), reach, spread, out, cost=8 * steps
    )
    return out
