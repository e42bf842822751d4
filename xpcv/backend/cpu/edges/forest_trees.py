"""Kernels for running a structured forest."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import slide
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.common.rows import (
    copy_row,
)
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

SIDE, AREA = 16, 256
# Places in the scratch words of painting.
_INSIDE, _LOW, _HIGH, _OUTLINES = 0, 16, 32, 48
_TILE = 32  # windows
_PITCH = _TILE + SIDE - 1


@helper
def _walk(
    values: NDArray,
    offsets: NDArray,
    nodes: NDArray,
    walkers: NDArray,
    going: int,
    tests: NDArray,
    done: NDArray,
) -> None:
    """Take walkers to their leaves. Each is a word: corner in `values` << 42 | window << 32 | node.

    All take one step in turn, without branches, so that their cache misses overlap.
    """
    finished = np.uint64(0)
    while going:
        kept = np.uint64(0)
        for i in range(going):
            walker = walkers[i]
            node = np.uint32(walker)
            test, child = nodes[node, 0], nodes[node, 1]
            simd.prefetch(nodes, 2 * child)
            walkers[kept], tests[kept], done[finished] = walker - node + np.uint32(child), test, walker
            kept, finished = kept + np.uint64(child >= 0), finished + np.uint64(child < 0)
        going = int(np.int64(kept))
        for i in range(going):
            corner, feature = walkers[i] >> np.uint64(42), np.uint64(np.uint32(tests[i]) >> 16)
            a, b = values[corner + offsets[feature, 0]], values[corner + offsets[feature, 1]]
            walkers[i] += np.uint64(np.int32(a) - np.int32(b) > np.int16(tests[i]))


@kernel
def _descend_tiles(
    channels: NDArray,
    shape: tuple[int, ...],
    offsets: NDArray,
    roots: NDArray,
    nodes: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """A tile's channels stay in the cache for all the trees, and its windows share much of their paths."""
    _, height, width, depth = shape
    _, rows, columns, used = out.shape
    down, across = -(-rows // _TILE), -(-columns // _TILE)
    values, tests = np.empty(_PITCH * _PITCH * depth, np.uint16), np.empty(_TILE * _TILE, np.int32)
    walkers, done = np.empty(_TILE * _TILE, np.uint64), np.empty(_TILE * _TILE, np.uint64)
    for tile in range(start, stop):
        image, top, left = tile // across // down, tile // across % down * _TILE, tile % across * _TILE
        tall, wide = min(_TILE, rows - top), min(_TILE, columns - left)
        for y in range(tall + SIDE - 1):
            at = ((image * height + top + y) * width + left) * depth
            copy_row(values, y * _PITCH * depth, channels, at, (wide + SIDE - 1) * depth)
        for tree in range(2 * used):
            count, root, slot = 0, roots[tree % len(roots)], tree % used
            for y in range(tall):
                for x in range(y + tree // used & 1, wide, 2):
                    walkers[count] = (y * _PITCH + x) * depth << 42 | y * _TILE + x << 32 | root
                    count += 1
            _walk(values, offsets, nodes, walkers, count, tests, done)
            for i in range(count):
                below, beside = divmod(np.int64(done[i]) >> 32 & _TILE * _TILE - 1, _TILE)
                out[image, top + below, left + beside, slot] = ~nodes[np.uint32(done[i]), 1]


_offsets: dict[int, tuple[tuple[int, ...], NDArray]] = {}


def descend(
    channels: NDArray, features: tuple[int, ...], roots: NDArray, nodes: NDArray, used: int
) -> NDArray:
    count, height, width, depth = channels.shape
    if depth not in _offsets or _offsets[depth][0] is not features:  # hashing so long a table is slow
        offsets = frozen(np.reshape(features, (-1, 2, 3)) @ [_PITCH * depth, depth, 1], np.uint16)
        _offsets[depth] = features, offsets
    out = np.empty((count, height - SIDE + 1, width - SIDE + 1, used), np.int32)
    tiles = count * -(-out.shape[1] // _TILE) * -(-out.shape[2] // _TILE)
    arguments = flat(channels), channels.shape, _offsets[depth][1], frozen(roots), frozen(nodes), out
    run_bands(_descend_tiles, tiles, *arguments, cost=100 * _TILE**2)
    return out


@helper
def _row_mask(words: NDArray, at: int, lanes: Vector) -> Vector:
    return (lanes & words[np.uint64(at)]) != 0


@helper
def _grown(inside: Vector, radius: int) -> Vector:
    """A segment, given as a word for each row, with the pixels within `radius` steps of it."""
    for _ in range(radius):
        inside |= inside << 1 | inside >> 1 | slide(inside, 1) | slide(inside, -1)
    return inside


@helper
def _color_sums(inside: Vector, patch: NDArray, words: NDArray, lanes: Vector) -> tuple[np.int64, ...]:
    """The red, green and blue totals of a segment, and its size. Its words are left at _INSIDE."""
    simd.store(words, _INSIDE, inside)
    red = green = blue = lanes ^ lanes
    for row in range(SIDE):
        own = _row_mask(words, _INSIDE + row, lanes)
        red += simd.where(own, simd.load(patch, SIDE * row, SIDE), 0)
        green += simd.where(own, simd.load(patch, AREA + SIDE * row, SIDE), 0)
        blue += simd.where(own, simd.load(patch, 2 * AREA + SIDE * row, SIDE), 0)
    size = simd.total(simd.popcount(inside))
    return np.int64(simd.total(red)), np.int64(simd.total(green)), np.int64(simd.total(blue)), np.int64(size)


@helper
def _mean(sums: tuple[np.int64, ...]) -> tuple[np.uint32, ...]:
    size = np.uint32(max(int(sums[3]), 1))
    return np.uint32(sums[0]) // size, np.uint32(sums[1]) // size, np.uint32(sums[2]) // size


@helper
def _distances(patch: NDArray, row: int, mean: tuple[np.uint32, ...]) -> Vector:
    """Of two rows of pixels from a colour."""
    red = simd.convert(simd.load(patch, SIDE * row, 32), np.int16) - mean[0]
    green = simd.convert(simd.load(patch, AREA + SIDE * row, 32), np.int16) - mean[1]
    return (
        abs(red)
        + abs(green)
        + abs(simd.convert(simd.load(patch, 2 * AREA + SIDE * row, 32), np.int16) - mean[2])
    )


@helper
def _store_bits(words: NDArray, at: int, two_rows: Vector) -> None:
    simd.store(words, at, simd.reinterpret(simd.splat(np.uint32(simd.bits(two_rows)), 1), np.uint16))


@helper
def _sharpen_pair(
    inside: Vector, radius: int, patch: NDArray, totals: tuple[np.int64, ...], words: NDArray, lanes: Vector
) -> Vector:
    """Sharpen a segment against the rest of the patch, which is all that most masks need."""
    own = _color_sums(inside, patch, words, lanes)
    mean, other = (
        _mean(own),
        _mean((totals[0] - own[0], totals[1] - own[1], totals[2] - own[2], AREA - own[3])),
    )
    for row in range(0, SIDE, 2):
        here, there = _distances(patch, row, mean), _distances(patch, row, other)
        _store_bits(words, _LOW + row, here < there)
        _store_bits(words, _HIGH + row, here > there)
    joins = _grown(inside, radius) & simd.load(words, _LOW, SIDE)
    return (inside | joins) & ~(_grown(~inside, radius) & simd.load(words, _HIGH, SIDE))


@helper
def _sharpen_all(
    low: Vector, high: Vector, radius: int, patch: NDArray, words: NDArray, lanes: Vector, ranks: NDArray
) -> tuple[Vector, Vector]:
    """Sharpen up to four segments, which two bit planes number."""
    for row in range(SIDE):
        simd.store(ranks, SIDE * row, simd.splat(np.int16(32767), SIDE))
    for segment in range(4):
        inside = (low if segment & 1 else ~low) & (high if segment & 2 else ~high)
        if simd.bits(inside != 0) == 0:
            continue
        mean = _mean(_color_sums(inside, patch, words, lanes))
        simd.store(words, _LOW, _grown(inside, radius))
        for row in range(0, SIDE, 2):
            simd.store(ranks, AREA + SIDE * row, _distances(patch, row, mean) << 3 | segment)
        for row in range(SIDE):
            rank, best = simd.load(ranks, AREA + SIDE * row, SIDE), simd.load(ranks, SIDE * row, SIDE)
            rank = simd.minimum(best, simd.where(_row_mask(words, _INSIDE + row, lanes), rank, rank | 4))
            simd.store(ranks, SIDE * row, simd.where(_row_mask(words, _LOW + row, lanes), rank, best))
    for row in range(0, SIDE, 2):
        _store_bits(words, _LOW + row, simd.load(ranks, SIDE * row, 32) & 1 != 0)
        _store_bits(words, _HIGH + row, simd.load(ranks, SIDE * row, 32) & 2 != 0)
    return simd.load(words, _LOW, SIDE), simd.load(words, _HIGH, SIDE)


@helper
def _outline(plane: Vector) -> Vector:
    """The pixels of a bit plane that differ from one of their four neighbours."""
    return _grown(plane, 1) & _grown(~plane, 1)


@kernel
def _paint_rows(
    leaves: NDArray,
    masks: NDArray,
    colors: NDArray,
    height: int,
    width: int,
    radius: int,
    start: int,
    stop: int,
) -> tuple[int, NDArray]:
    """The votes of some rows of one image's patches, from the first patch's top row. A vector is one row."""
    votes = np.zeros((2 * (stop - start) + SIDE - 2) * width, np.uint16)
    patch, ranks = np.empty(3 * AREA, np.uint16), np.empty(2 * AREA, np.int16)
    _, columns, used = leaves.shape
    words = np.zeros(_OUTLINES + SIDE * used, np.uint16)
    for lane in range(SIDE):
        patch[lane] = 1 << lane
    lanes = simd.load(patch, 0, SIDE)
    for y in range(start, stop):
        for x in range(columns):
            drawn = 0
            for tree in range(used):
                ahead = 2 * SIDE * leaves[y, min(x + 4, columns - 1), tree]
                simd.prefetch(masks, ahead)
                simd.prefetch(masks, ahead + 2 * SIDE - 1)
                drawn |= leaves[y, x, tree]
            if drawn == 0:
                continue
            for channel in range(3):
                corner = (channel * height + 2 * y) * width + 2 * x
                for row in range(SIDE):
                    simd.store(
                        patch, channel * AREA + SIDE * row, simd.load(colors, corner + row * width, SIDE)
                    )
            totals, end = _color_sums(lanes | 0xFFFF, patch, words, lanes), _OUTLINES
            for tree in range(used):
                mask = 2 * SIDE * leaves[y, x, tree]
                if mask == 0:
                    continue
                low, high = simd.load(masks, mask, SIDE), simd.load(masks, mask + SIDE, SIDE)
                if simd.bits(high != 0):
                    low, high = _sharpen_all(low, high, radius, patch, words, lanes, ranks)
                    outline = _outline(low) | _outline(high)
                else:
                    outline = _outline(_sharpen_pair(low, radius, patch, totals, words, lanes))
                simd.store(words, end, outline)
                end += SIDE
            for at in range(_OUTLINES, end, SIDE):
                for row in range(SIDE):
                    target = (2 * (y - start) + row) * width + 2 * x
                    edge = simd.convert(_row_mask(words, at + row, lanes), np.uint16)
                    simd.store(votes, target, simd.load(votes, target, SIDE) + edge)
    return start, votes


def paint_masks(leaves: NDArray, masks: NDArray, colors: NDArray, radius: int) -> NDArray:
    count, _, height, width = colors.shape
    out = np.zeros((count, height * width), np.int32)
    for image in range(count):
        arguments = frozen(leaves[image]), flat(masks), flat(colors[image]), height, width, radius
        for start, votes in run_bands(_paint_rows, leaves.shape[1], *arguments, cost=200 * width):
            out[image, 2 * start * width :][: len(votes)] += votes
    return out.reshape(count, height, width)
