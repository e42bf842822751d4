"""Kernels for semi-global matching. Costs are bytes, with a pixel's levels side by side.

No volume of costs is kept. The upward path is first run alone, and noted at the foot of every block of
rows; a block then reruns it from there, and meets the other three paths while its costs are in the cache.
"""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel, routine
from xpcv.backend.cpu.common.rows import copy_row, store_part, to_cache_line, with_slack
from xpcv.backend.cpu.common.shuffles import WIDTH, straddle
from xpcv.backend.threads import get_threads, run_bands

_UNKNOWN = 2**16 - 1
_BLOCK = 16
_LEVELS = 4 * WIDTH  # in a vector
_NUMBERS = np.arange(_LEVELS, dtype=np.uint8)
# The cost of the levels that only fill up a vector, which no path can afford.
_SPARE = 100
_WALL = 200  # the cost of the missing neighbours of the lowest and highest level


@kernel
def _census_rows(
    planes: NDArray, shape: tuple[int, ...], tie: NDArray, edge: NDArray, out: NDArray, start: int, stop: int
) -> None:
    _, height, width = shape
    pitch = width + 24
    lines, words = np.zeros(5 * pitch, np.float32), np.empty(pitch, np.uint32)
    for row in range(start, stop):
        image, y = row // height, row % height
        for line in range(5):
            first = (image * height + min(max(y + line - 2, 0), height - 1)) * width
            copy_row(lines, line * pitch + 2, planes, first, width)
            for x in range(2):
                lines[line * pitch + x], lines[line * pitch + width + 2 + x] = (
                    planes[first],
                    planes[first + width - 1],
                )
        for x in range(0, width, 16):
            own = simd.load(lines, 2 * pitch + x + 2, 16)
            word, level = simd.convert(own - own != 0, np.uint32), own + tie[image]
            for at in (pitch + x + 2, 2 * pitch + x + 1):
                word = (
                    word + word + simd.convert(abs(simd.load(lines, at, 16) - own) > edge[image], np.uint32)
                )
            for line in range(4, -1, -1):
                for column in range(4, -1, -1):
                    if line != 2 or column != 2:
                        word = (
                            word
                            + word
                            + simd.convert(simd.load(lines, line * pitch + x + column, 16) > level, np.uint32)
                        )
            simd.store(words, x, word)
        copy_row(out, row * width, words, 0, width)


def census(planes: NDArray, tie: NDArray, edge: NDArray) -> NDArray:
    out = np.empty(planes.shape, np.uint32)
    arguments = flat(planes), planes.shape, frozen(tie), frozen(edge), out.reshape(-1)
    run_bands(_census_rows, len(planes) * planes.shape[1], *arguments, cost=4 * planes.shape[2])
    return out


@routine
def _aligned(size: int) -> NDArray:
    """Zero bytes that start a cache line."""
    buffer = np.zeros(size + 64, np.uint8)
    return buffer[to_cache_line(buffer) :]


@routine
def _row_costs(
    left: NDArray,
    right: NDArray,
    first: int,
    last: int,
    beyond: int,
    lanes: NDArray,
    mirror: NDArray,
    costs: NDArray,
    at: int,
) -> None:
    """The costs of columns first..last of one row. `mirror` takes the right's bytes, apart and reversed."""
    size = lanes.shape[1]
    pitch = len(mirror) // 3
    for i in range(last - max(first - size, 0)):
        word = right[np.uint64(last - 1 - i)]
        mirror[np.uint64(i)], mirror[np.uint64(pitch + i)], mirror[np.uint64(2 * pitch + i)] = (
            word,
            word >> 8,
            word >> 16,
        )
    for x in range(first, last):
        word, to = left[np.uint64(x)], at + (x - first) * size
        for level in range(0, size, _LEVELS):
            source = last - 1 - x + level
            cost = simd.popcount(simd.load(mirror, source, _LEVELS) ^ word)
            cost += simd.popcount(simd.load(mirror, pitch + source, _LEVELS) ^ word >> 8)
            cost += simd.popcount(simd.load(mirror, 2 * pitch + source, _LEVELS) ^ word >> 16)
            if x < level + _LEVELS - 1:
                cost = simd.where(simd.load(_NUMBERS, 0, _LEVELS) >= max(x - level + 1, 0), beyond, cost)
            simd.store(costs, to + level, simd.maximum(cost, simd.load(lanes, level, _LEVELS)))


@helper
def _advance(
    before: NDArray,
    source: int,
    least: np.uint8,
    costs: NDArray,
    at: int,
    lanes: NDArray,
    step: int,
    jump: int,
    after: NDArray,
    to: int,
) -> np.uint8:
    """One pixel along a path. Returns its least cost."""
    size, lowest = lanes.shape[1], simd.splat(np.uint8(255), _LEVELS)
    below = wall = simd.splat(np.uint8(_WALL), _LEVELS)
    own = simd.load(before, source, _LEVELS)
    for level in range(0, size, _LEVELS):
        # Shuffles, since a load that straddles two recent stores would wait for both.
        above = simd.load(before, source + level + _LEVELS, _LEVELS) if level + _LEVELS < size else wall
        beside = simd.minimum(straddle(below, own, -1), straddle(own, above, 1))
        path, below, own = simd.minimum(own, beside + step), own, above
        path = simd.minimum(path - least, jump) + simd.load(costs, at + level, _LEVELS)
        simd.store(after, to + level, path)
        lowest = simd.minimum(path, lowest)
    return simd.least(lowest)


@routine
def _advance_row(
    paths: NDArray,
    source: int,
    to: int,
    least: NDArray,
    costs: NDArray,
    at: int,
    edges: NDArray,
    lanes: NDArray,
    penalties: tuple[int, int, int, int],
) -> None:
    """One row along the vertical paths of some columns. `edges` are the lower row's codes."""
    size, (step, jump, at_edge, _) = lanes.shape[1], penalties
    for x in range(len(edges)):
        penalty, offset = at_edge if edges[x] >> 25 & 1 else jump, x * size
        least[x] = _advance(
            paths, source + offset, least[x], costs, at + offset, lanes, step, penalty, paths, to + offset
        )


@kernel
def _note_paths(
    left: NDArray,
    right: NDArray,
    lanes: NDArray,
    penalties: tuple[int, int, int, int],
    upward: bool,
    notes: NDArray,
    lows: NDArray,
    start: int,
    stop: int,
) -> None:
    """The vertical paths as they enter each block, for strips start..stop of 128 columns."""
    (height, width), size = left.shape, lanes.shape[1]
    mirror, costs = np.zeros(3 * (128 + size), np.uint8), _aligned(128 * size)
    for first in range(128 * start, 128 * stop, 128):
        last = min(first + 128, width)
        span = (last - first) * size
        paths, least, now, spare = (
            _aligned(2 * span + 2 * _LEVELS),
            np.zeros(128, np.uint8),
            _LEVELS,
            _LEVELS + span,
        )
        for turn in range(height):
            y = height - 1 - turn if upward else turn
            if turn == 0 or (y + upward) % _BLOCK == 0:
                copy_row(notes, (y // _BLOCK * width + first) * size, paths, now, span)
                copy_row(lows, y // _BLOCK * width + first, least, 0, last - first)
            _row_costs(left[y], right[y], first, last, penalties[3], lanes, mirror, costs, np.int64(0))
            edges = left[min(y + upward, height - 1), first:last]
            _advance_row(paths, now, spare, least, costs, np.int64(0), edges, lanes, penalties)
            now, spare = spare, now


@routine
def _finish_row(
    left: NDArray,
    paths: NDArray,
    up: int,
    down: int,
    costs: NDArray,
    at: int,
    lanes: NDArray,
    levels: int,
    penalties: tuple[int, int, int, int],
    sides: NDArray,
    keys: NDArray,
    out: NDArray,
) -> None:
    """Run both horizontal paths at once, so that each hides the other's waiting, and pick the winners."""
    width, size, (step, jump, at_edge, _) = len(left), lanes.shape[1], penalties
    backward, shift, rightmost, leftmost = (width + 3) * size, 4 * keys.itemsize, np.uint8(0), np.uint8(0)
    for x in range(width):
        other = width - 1 - x
        penalty, to = at_edge if left[x] >> 24 & 1 else jump, (x + 2) * size
        rightmost = _advance(
            sides, to - size, rightmost, costs, at + x * size, lanes, step, penalty, sides, to
        )
        penalty, to = (
            at_edge if left[np.uint64(min(other + 1, width - 1))] >> 24 & 1 else jump,
            backward + other * size,
        )
        leftmost = _advance(
            sides, to + size, leftmost, costs, at + other * size, lanes, step, penalty, sides, to
        )
    numbers, mask = width + size, (1 << shift) - 1
    for i in range(numbers):
        keys[i] = -1
    # Columns a vector apart touch the same vectors of the right's keys, so no load straddles a recent store.
    for phase in range(_LEVELS):
        for x in range(phase, width, _LEVELS):
            own, lowest = (x + 2) * size, simd.splat(keys.dtype.type(-1), _LEVELS)
            for level in range(0, size, _LEVELS):
                offset = x * size + level
                total = simd.load(sides, own + level, _LEVELS) + simd.load(sides, backward + offset, _LEVELS)
                total += simd.load(paths, up + offset, _LEVELS) + simd.load(paths, down + offset, _LEVELS)
                total |= simd.load(lanes, size + level, _LEVELS)
                simd.store(sides, own + level, total)
                key = simd.convert(total, keys.dtype) << shift | simd.load(keys, numbers + level, _LEVELS)
                lowest, there = simd.minimum(key, lowest), width - 1 - x + level
                simd.store(keys, there, simd.minimum(key, simd.load(keys, there, _LEVELS)))
            out[np.uint64(x)] = simd.least(lowest) & mask
    for x in range(width):
        best = np.int64(out[x])
        back, own = np.int64(keys[np.uint64(width - 1 - x + best)] & mask), np.uint64((x + 2) * size + best)
        before, here, after = (
            np.int32(sides[own - np.uint64(1)]),
            np.int32(sides[own]),
            np.int32(sides[own + np.uint64(1)]),
        )
        rise = max(int(max(before, after) - here - 3 * step), int(abs(before - after)), 8)
        part = np.int64(np.float32(16 * (before - after) + 17 * rise) / np.float32(2 * rise)) - 8
        agreed = (best <= x) & (abs(back - best) <= 1) & (left[x] >> 26 == 0)
        out[x] = 16 * best + part * ((best > 0) & (best < levels - 1)) if agreed else _UNKNOWN


@kernel
def _match_blocks(
    left: NDArray,
    right: NDArray,
    lanes: NDArray,
    levels: int,
    penalties: tuple[int, int, int, int],
    notes: NDArray,
    lows: NDArray,
    numbers: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """`notes` and `lows` hold the upward paths and then, if there is more than one band, the downward."""
    (height, width), size, zero = left.shape, lanes.shape[1], np.int64(0)
    span, blocks = width * size, -(-height // _BLOCK)
    mirror, costs = np.zeros(3 * (width + size), np.uint8), _aligned(_BLOCK * span)
    paths, sides = _aligned((_BLOCK + 3) * span + 2 * _LEVELS), _aligned((2 * width + 5) * size)
    rising, falling = np.zeros(width, np.uint8), np.zeros(width, np.uint8)
    keys = np.empty(width + 2 * size, numbers.dtype)
    copy_row(keys, width + size, numbers, 0, size)
    down, spare = _LEVELS + (_BLOCK + 1) * span, _LEVELS + (_BLOCK + 2) * span
    if start:
        copy_row(paths, down, notes, (blocks + start) * span, span)
        copy_row(falling, 0, lows, (blocks + start) * width, width)
    for block in range(start, stop):
        top, rows = block * _BLOCK, min(_BLOCK, height - block * _BLOCK)
        copy_row(paths, _LEVELS + rows * span, notes, block * span, span)
        copy_row(rising, 0, lows, block * width, width)
        for row in range(rows - 1, -1, -1):
            at, edges = row * span, left[min(top + row + 1, height - 1)]
            _row_costs(left[top + row], right[top + row], zero, width, penalties[3], lanes, mirror, costs, at)
            _advance_row(paths, _LEVELS + at + span, _LEVELS + at, rising, costs, at, edges, lanes, penalties)
        for row in range(rows):
            at, own = row * span, left[top + row]
            _advance_row(paths, down, spare, falling, costs, at, own, lanes, penalties)
            down, spare = spare, down
            _finish_row(
                own,
                paths,
                _LEVELS + at,
                down,
                costs,
                at,
                lanes,
                levels,
                penalties,
                sides,
                keys,
                out[top + row],
            )


def match_codes(left: NDArray, right: NDArray, levels: int, penalties: tuple[int, int, int, int]) -> NDArray:
    (_, height, width), size = left.shape, -(-levels // _LEVELS) * _LEVELS
    numbers: NDArray = np.arange(size, dtype=np.uint16 if size <= 256 else np.uint32)
    # The least cost of each level, and what keeps spare levels from winning.
    lanes = [_SPARE * (numbers >= levels), 255 * (numbers >= levels)]
    table, blocks, threads = frozen(np.array(lanes, np.uint8)), -(-height // _BLOCK), get_threads()
    directions = 1 + (threads > 1)
    notes, lows = (
        np.empty((directions, blocks * width * size), np.uint8),
        np.empty((directions, blocks * width), np.uint8),
    )
    # The downward paths are wanted only as far as the start of the last band.
    last_start = blocks * (threads - 1) // threads * _BLOCK
    out = np.empty(left.shape, np.uint16)
    for *pair, result in zip(frozen(left), frozen(right), out, strict=True):
        for direction in range(directions):
            how: tuple[object, ...] = table, penalties, direction == 0, notes[direction], lows[direction]
            rows = last_start + 1 if direction else height
            parts = (each[:rows] for each in pair)
            run_bands(_note_paths, -(-width // 128), *parts, *how, cost=rows * 16 * size)
        how = table, levels, penalties, notes.reshape(-1), lows.reshape(-1), numbers, result
        run_bands(_match_blocks, blocks, *pair, *how, cost=width * 4 * size)
    return out


@kernel
def _speckle_rows(
    padded: NDArray,
    shape: tuple[int, ...],
    min_agreeing: int,
    spacing: int,
    tolerance: int,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    _, height, width = shape
    pitch = width + 4 * spacing
    for row in range(start, stop):
        corner = (row + row // height * 4 * spacing) * pitch
        for x in range(0, width, 32):
            own, agreeing = (
                simd.load(padded, corner + 2 * spacing * (pitch + 1) + x, 32),
                simd.splat(np.uint16(0), 32),
            )
            for down in range(5):
                for right in range(5):
                    other = simd.load(padded, corner + spacing * (down * pitch + right) + x, 32)
                    apart = simd.maximum(other, own) - simd.minimum(other, own)
                    agreeing += simd.convert(apart <= tolerance, np.uint16)
            store_part(out, row * width + x, simd.where(agreeing > min_agreeing, own, _UNKNOWN), width - x)


def drop_speckles(values: NDArray, min_agreeing: int, spacing: int, tolerance: int) -> NDArray:
    out, margins = np.empty(values.shape, np.uint16), (2 * spacing, 2 * spacing)
    arguments = (
        with_slack(np.pad(values, ((0, 0), margins, margins), "edge")),
        values.shape,
        min_agreeing,
        spacing,
        tolerance,
    )
    _, height, width = values.shape
    run_bands(_speckle_rows, len(out) * height, *arguments, out.reshape(-1), cost=4 * width)
    return out


@kernel
def _shared_rows(
    left: NDArray, right: NDArray, values: NDArray, highest: int, out: NDArray, start: int, stop: int
) -> None:
    for row in range(start, stop):
        for x in range(left.shape[1]):
            level, word = (values[row, x] + 8) >> 4, np.int64(left[row, x])
            here = simd.count_bits((word ^ right[row, np.uint64(max(x - level, 0))]) & 0xFFFFFF)
            matched = values[row, x] != _UNKNOWN
            if matched & (level >= highest):
                matched = here < simd.count_bits((word ^ right[row, max(x - level - 1, 0)]) & 0xFFFFFF)
            out[row, x] = 240 - 10 * here if matched else 120


def shared_bits(left: NDArray, right: NDArray, values: NDArray, highest: int) -> NDArray:
    rows = [frozen(each).reshape(-1, left.shape[2]) for each in (left, right, values)]
    out = np.empty(rows[0].shape, np.uint8)
    run_bands(_shared_rows, len(out), *rows, highest, out, cost=2 * left.shape[2])
    return out.reshape(left.shape)


@kernel
def _fill_rows(values: NDArray, out: NDArray, start: int, stop: int) -> None:
    width = values.shape[1]
    for row in range(start, stop):
        known = _UNKNOWN
        for x in range(width):
            out[row, x] = known = known if values[row, x] == _UNKNOWN else values[row, x]
        known = _UNKNOWN if known != _UNKNOWN else 0
        for x in range(width - 1, -1, -1):
            known = known if values[row, x] == _UNKNOWN else values[row, x]
            out[row, x] = min(out[row, x], known)


def fill_from_background(values: NDArray) -> NDArray:
    rows = frozen(values).reshape(-1, values.shape[2])
    out = np.empty(rows.shape, np.uint16)
    run_bands(_fill_rows, len(rows), rows, out, cost=2 * rows.shape[1])
    return out.reshape(values.shape)


@kernel
def _grade_rows(
    planes: NDArray,
    span: NDArray,
    smoothed: NDArray,
    kept: NDArray,
    evidence: NDArray,
    levels: tuple[int, int],
    values: NDArray,
    valid: NDArray,
    confidence: NDArray,
    start: int,
    stop: int,
) -> None:
    chance, enough = np.int32(levels[0]), np.int32(levels[1])
    most, scale = 2 * (levels[1] - levels[0]), np.float32(0.5 / (enough - chance))
    for row in range(start, stop):
        shows = span[row * len(span) // len(planes)] > 0
        for x in range(planes.shape[1]):
            nothing = planes[row, x] - planes[row, x]  # or NaN
            values[row, x] = np.float32(smoothed[row, x]) * np.float32(1 / 16) + nothing
        for x in range(planes.shape[1]):
            above = np.int32(evidence[row, x] - chance) * np.int32(shows & (kept[row, x] != _UNKNOWN))
            valid[row, x] = above > enough - chance
            confidence[row, x] = np.float32(np.int32(min(max(int(above), 0), most))) * scale


def grade_evidence(
    planes: NDArray,
    span: NDArray,
    smoothed: NDArray,
    kept: NDArray,
    evidence: NDArray,
    chance: int,
    enough: int,
) -> tuple[NDArray, ...]:
    fields, width = (
        tuple(np.empty(planes.shape, dtype) for dtype in (np.float32, bool, np.float32)),
        planes.shape[2],
    )
    first, *others = (frozen(each).reshape(-1, width) for each in (planes, smoothed, kept, evidence))
    outputs = (each.reshape(-1, width) for each in fields)
    run_bands(
        _grade_rows, len(first), first, frozen(span), *others, (chance, enough), *outputs, cost=2 * width
    )
    return fields
