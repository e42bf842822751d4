"""The kernel for hysteresis, which floods bit planes."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.blocks import copy_items
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.threads import run_bands

WEAK, STRONG = 1, 2


@kernel
def _pack_rows(candidates: NDArray, width: int, weak: NDArray, strong: NDArray, start: int, stop: int) -> int:
    """One bit for each pixel of an image, below a blank row. Returns how many are weak."""
    count, last = 0, np.zeros(64, np.uint8)
    for y in range(start, stop):
        for x in range(0, width, 64):
            at, inside = y * width + x, -1 if x + 64 <= width else (1 << width - x) - 1
            if at + 64 <= len(candidates):
                pixels = simd.load(candidates, at, 64)
            else:
                copy_items(last, 0, candidates, at, width - x)
                pixels = simd.load(last, 0, 64)
            faint, firm = simd.bits(pixels == WEAK) & inside, simd.bits(pixels == STRONG) & inside
            weak[y + 1, 1 + (x >> 6)], strong[y + 1, 1 + (x >> 6)] = faint, firm
            count += simd.count_bits(faint)
    return count


@helper
def _claim(
    weak: NDArray, strong: NDArray, word: int, touched: np.uint64, queue: NDArray, tail: np.int64
) -> np.int64:
    """Make the `touched` weak pixels of a word strong, and queue it if there were any."""
    at = np.uint64(word)
    gained = weak[at] & touched
    weak[at] ^= gained
    strong[at] |= gained
    queue[np.uint64(tail)] = word
    return tail + (gained != 0)


@kernel
def _flood(weak: NDArray, strong: NDArray, pitch: int, queue: NDArray) -> None:
    """Spread `strong` through `weak` by words. A queue, unlike a stack, lets the steps overlap."""
    one, last = np.uint64(1), np.uint64(63)
    head = tail = np.int64(0)
    for word in range(len(strong)):
        queue[np.uint64(tail)] = word
        tail += strong[word] != 0
    while head < tail:
        at = queue[np.uint64(head)]
        head += 1
        pixels = strong[at]
        runs = pixels | weak[at]
        pixels |= runs & ~(runs + pixels)  # a carry travels up each run, and doubling shifts go down it
        for shift in range(6):
            pixels |= runs & pixels >> (one << np.uint64(shift))
            runs &= runs >> (one << np.uint64(shift))
        strong[at], weak[at], own = pixels, weak[at] & ~pixels, np.int64(at)
        spread = pixels | pixels << one | pixels >> one
        tail = _claim(weak, strong, own - pitch, spread, queue, tail)
        tail = _claim(weak, strong, own + pitch, spread, queue, tail)
        if pixels << last | pixels >> last:
            for side in range(-1, 2):
                tail = _claim(weak, strong, own + side * pitch - 1, pixels << last, queue, tail)
                tail = _claim(weak, strong, own + side * pitch + 1, pixels >> last, queue, tail)


def link_edges(candidates: NDArray) -> NDArray:
    _, height, width = candidates.shape
    pitch, linked = -(-width // 64) + 2, []
    for image in candidates:
        weak, strong = np.zeros((2, height + 2, pitch), np.uint64)
        faint = sum(run_bands(_pack_rows, height, flat(image), width, weak, strong, cost=width / 16))
        # A word is queued at the start, and again only when it gains a pixel.
        _flood(weak.reshape(-1), strong.reshape(-1), pitch, np.empty(weak.size + faint + 1, np.uint64))
        linked.append(strong[1:-1, 1:-1])
    packed = np.stack(linked).astype("<u8", copy=False).view(np.uint8)
    return np.unpackbits(packed, axis=2, count=width, bitorder="little").view(bool)
