"""Kernels for running a structured forest."""

import functools
from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.rows import LANES, MIRROR, border_index, copy_row, extend_line, round_up, store_part
from xpcv.backend.threads import run_bands

SIDE = 16
_WALKERS = 128


@kernel
def _gradient_rows(source: Any, shape: Any, out: Any, start: int, stop: int) -> None:
    _, _, height, width = shape
    pitch, plane = round_up(width + 2), height * width
    lines = np.zeros(9 * pitch, np.float32)
    for row in range(start, stop):
        origin, y = row // height * 3 * plane, row % height
        for i in range(9):
            copy_row(
                lines,
                i * pitch + 1,
                source,
                origin + i // 3 * plane + border_index(y + i % 3 - 1, height, MIRROR) * width,
                width,
            )
            extend_line(lines, i * pitch + 1, width, 1, 1, MIRROR)
        for x in range(0, width, LANES):
            dx = dy = simd.splat(np.float32(0), LANES)
            square = dx - 1
            for channel in range(3):
                at = (3 * channel + 1) * pitch + 1 + x
                across = (simd.load(lines, at + 1, LANES) - simd.load(lines, at - 1, LANES)) * 0.5
                down = (simd.load(lines, at + pitch, LANES) - simd.load(lines, at - pitch, LANES)) * 0.5
                other = across * across + down * down
                steeper = other > square
                dx, dy, square = (
                    simd.where(steeper, across, dx),
                    simd.where(steeper, down, dy),
                    simd.maximum(other, square),
                )
            inverse, at = 1 / (square + 1e-12), origin + y * width + x
            store_part(out, at, simd.sqrt(square), width - x)
            store_part(out, at + plane, (dx * dx - dy * dy) * inverse, width - x)
            store_part(out, at + 2 * plane, dx * dy * 2 * inverse, width - x)


def strongest_gradient(planes: Any) -> Any:
    count, _, height, width = planes.shape
    out = np.empty(planes.shape, np.float32)
    run_bands(_gradient_rows, count * height, flat(planes), planes.shape, out.reshape(-1), cost=4 * width)
    return out


@kernel
def _descend_rows(
    values: Any, shape: Any, offsets: Any, roots: Any, nodes: Any, out: Any, start: int, stop: int
) -> None:
    """Many walkers take one step each in turn, without branches, so that their cache misses overlap."""
    _, height, width, depth = shape
    _, rows, columns, used = out.shape
    slots, at = np.empty(_WALKERS, np.uint32), np.empty(_WALKERS, np.uint32)
    reached, following = np.empty(_WALKERS, np.int32), np.empty(_WALKERS, np.int32)
    for row in range(start, stop):
        image, y = row // rows, row % rows
        for tree in range(used):
            for first in range(0, columns, _WALKERS):
                origin, size = ((image * height + y) * width + first) * depth, min(_WALKERS, columns - first)
                even, odd = (
                    roots[((y & 1) * used + tree) % len(roots)],
                    roots[((~y & 1) * used + tree) % len(roots)],
                )
                for i in range(size):
                    slots[i], at[i] = i, odd if i & 1 else even
                going = size
                while going:
                    for i in range(going):
                        test, child = nodes[at[i], 0], nodes[at[i], 1]
                        feature, corner = np.uint64(test >> 16), origin + slots[i] * depth
                        value = np.int32(values[np.uint64(corner + offsets[feature, 0])])
                        value -= np.int32(values[np.uint64(corner + offsets[feature, 1])])
                        simd.prefetch(nodes, 2 * child)
                        following[i] = child + ((value > np.int16(test)) & (child >= 0))
                    kept = 0
                    for i in range(going):
                        slot, node = slots[i], following[i]
                        reached[slot], slots[np.uint64(kept)], at[np.uint64(kept)] = ~node, slot, node
                        kept += node >= 0
                    going = kept
                for i in range(size):
                    out[image, y, first + i, tree] = reached[i]


@functools.lru_cache(maxsize=2)
def _places(features: tuple[int, ...]) -> np.ndarray:
    return np.array(features).reshape(-1, 2, 3)


def descend(channels: Any, features: tuple[int, ...], roots: Any, nodes: Any, used: int) -> Any:
    count, height, width, depth = channels.shape
    offsets = frozen(_places(features) @ [width * depth, depth, 1], np.int32)
    out = np.empty((count, height - SIDE + 1, width - SIDE + 1, used), np.int32)
    arguments = flat(channels), channels.shape, offsets, frozen(roots), frozen(nodes), out
    run_bands(_descend_rows, count * out.shape[1], *arguments, cost=100 * width)
    return out


@helper
def _row_mask(words: Any, at: int, lanes: Any) -> Any:
    return (lanes & words[np.uint64(at)]) != 0


@helper
def _rank_segment(
    inside: Any, segment: int, reach: int, patch: Any, words: Any, lanes: Any, ranks: Any
) -> None:
    """Lower `ranks` where a segment, given as a word for each row, is the closest in colour so far."""
    near = inside
    for _ in range(reach):
        simd.store(words, 1, near)
        near |= near << 1 | near >> 1 | simd.load(words, 0, SIDE) | simd.load(words, 2, SIDE)
    simd.store(words, 32, inside)
    simd.store(words, 48, near)
    red = green = blue = lanes ^ lanes
    for row in range(SIDE):
        own = _row_mask(words, 32 + row, lanes)
        red += simd.where(own, simd.load(patch, 3 * SIDE * row, SIDE), 0)
        green += simd.where(own, simd.load(patch, 3 * SIDE * row + SIDE, SIDE), 0)
        blue += simd.where(own, simd.load(patch, 3 * SIDE * row + 2 * SIDE, SIDE), 0)
    size = np.uint32(simd.total(simd.popcount(inside)))
    means = (
        np.uint32(simd.total(red)) // size,
        np.uint32(simd.total(green)) // size,
        np.uint32(simd.total(blue)) // size,
    )
    for row in range(SIDE):
        distance = simd.splat(np.int16(0), SIDE)
        for channel in range(3):
            distance += abs(
                simd.convert(simd.load(patch, SIDE * (3 * row + channel), SIDE), np.int16) - means[channel]
            )
        rank = distance << 3 | simd.where(_row_mask(words, 32 + row, lanes), distance ^ distance, 4) | segment
        best = simd.load(ranks, SIDE * row, SIDE)
        simd.store(
            ranks, SIDE * row, simd.where(_row_mask(words, 48 + row, lanes), simd.minimum(best, rank), best)
        )


@kernel
def _paint_rows(
    leaves: Any, masks: Any, colors: Any, height: int, width: int, reach: int, start: int, stop: int
) -> Any:
    """The votes of some rows of one image's patches, from the first patch's top row. A vector is one row."""
    votes = np.zeros((2 * (stop - start) + SIDE - 2) * width, np.uint16)
    patch, words = np.empty(3 * SIDE * SIDE, np.uint16), np.zeros(64, np.uint16)
    ranks, labels = np.empty(SIDE * SIDE, np.int16), np.zeros(SIDE * (SIDE + 2), np.int16)
    for lane in range(SIDE):
        patch[lane] = 1 << lane
    lanes = simd.load(patch, 0, SIDE)
    for y in range(start, stop):
        for x in range(leaves.shape[1]):
            for tree in range(leaves.shape[2]):
                simd.prefetch(masks, 2 * SIDE * leaves[y, min(x + 2, leaves.shape[1] - 1), tree])
            loaded = False
            for tree in range(leaves.shape[2]):
                if leaves[y, x, tree] == 0:
                    continue
                for row in range(0 if loaded else SIDE):
                    for channel in range(3):
                        pixels = simd.load(colors, (channel * height + 2 * y + row) * width + 2 * x, SIDE)
                        simd.store(patch, SIDE * (3 * row + channel), pixels)
                loaded = True
                low = simd.load(masks, 2 * SIDE * leaves[y, x, tree], SIDE)
                high = simd.load(masks, 2 * SIDE * leaves[y, x, tree] + SIDE, SIDE)
                for row in range(SIDE):
                    simd.store(ranks, SIDE * row, simd.splat(np.int16(32767), SIDE))
                for segment in range(4):
                    inside = (low if segment & 1 else ~low) & (high if segment & 2 else ~high)
                    if simd.bits(inside != 0):
                        _rank_segment(inside, segment, reach, patch, words, lanes, ranks)
                for row in range(SIDE + 2):
                    simd.store(
                        labels, SIDE * row, simd.load(ranks, SIDE * min(max(row - 1, 0), SIDE - 1), SIDE) & 3
                    )
                for row in range(SIDE):
                    at, target = SIDE * (row + 1), (2 * (y - start) + row) * width + 2 * x
                    own = simd.load(labels, at, SIDE)
                    edge = (own != simd.load(labels, at - SIDE, SIDE)) | (
                        own != simd.load(labels, at + SIDE, SIDE)
                    )
                    edge |= (own != simd.load(labels, at - 1, SIDE)) & (lanes != 1)
                    edge |= (own != simd.load(labels, at + 1, SIDE)) & (lanes != 1 << SIDE - 1)
                    simd.store(votes, target, simd.load(votes, target, SIDE) + simd.convert(edge, np.uint16))
    return start, votes


def paint_masks(leaves: Any, masks: Any, colors: Any, reach: int) -> Any:
    count, _, height, width = colors.shape
    out = np.zeros((count, height * width), np.int32)
    for image in range(count):
        arguments = frozen(leaves[image]), flat(masks), flat(colors[image]), height, width, reach
        for start, votes in run_bands(_paint_rows, leaves.shape[1], *arguments, cost=200 * width):
            out[image, 2 * start * width :][: len(votes)] += votes
    return out.reshape(count, height, width)
