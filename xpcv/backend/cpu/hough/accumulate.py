"""Kernels that vote for lines."""

import functools
from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, kernel
from xpcv.backend.cpu.rows import LANES, copy_row, round_up, store_part
from xpcv.backend.threads import run_bands

ANY = 255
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
                quarter = size // 8 * 2
                for i in range(0, quarter, 2):
                    for part in range(4):
                        two = simd.reinterpret(simd.load(bins, i + part * quarter, 2), np.uint64)[0]
                        row[np.uint32(two)] += 1
                        row[two >> np.uint64(32)] += 1
                for i in range(4 * quarter, size):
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


@kernel
def _excess_rows(votes: Any, around: int, out: Any, start: int, stop: int) -> None:
    """Running totals may wrap around; their differences do not."""
    bins = votes.shape[1]
    room = round_up(bins + 2 * around + 1)
    line, totals = np.zeros(room, np.int32), np.zeros(room, np.int32)
    for row in range(start, stop):
        copy_row(line, around, votes[row], 0, bins)
        total = 0
        for i in range(around):
            line[i], line[around + bins + i] = votes[row, 0], votes[row, bins - 1]
        for i in range(bins + 2 * around):
            total += line[i]
            totals[i + 1] = total
        for x in range(0, bins, LANES):
            own = simd.load(line, x + around, LANES)
            beside = simd.load(line, x + around - 1, LANES) + simd.load(line, x + around + 1, LANES)
            others = simd.load(totals, x + 2 * around + 1, LANES) - simd.load(totals, x, LANES) - own
            excess = simd.convert(own + own + beside, np.float32) * 0.25
            store_part(out[row], x, excess - simd.convert(others, np.float32) * (0.5 / around), bins - x)


def excess_votes(votes: Any, around: int) -> Any:
    rows = frozen(votes).reshape(-1, votes.shape[2])
    out = np.empty(rows.shape, np.float32)
    run_bands(_excess_rows, len(rows), rows, around, out, cost=rows.shape[1] / 2)
    return out.reshape(votes.shape)
