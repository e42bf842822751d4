"""Kernels for thinning and linking edges."""

from typing import Any

import numpy as np

from xpcv.backend.cpu import simd
from xpcv.backend.cpu.jit import flat, frozen, helper, kernel
from xpcv.backend.cpu.rows import (
    LANES,
    MIRROR,
    border_index,
    copy_row,
    extend_line,
    filter_down,
    round_up,
    rows_with_slack,
    store_part,
    to_cache_line,
    weigh,
)
from xpcv.backend.threads import run_bands

WEAK, STRONG = 1, 2


@helper
def _differentiate(
    buffer: Any, above: int, middle: int, below: int, gradient: int, pitch: int, span: int
) -> None:
    """Sobel's filter on three blurred rows, into rows of magnitude, x and y that start a pixel later."""
    for x in range(0, span, 8):
        up_left, up_right = simd.load(buffer, above + x, 8), simd.load(buffer, above + x + 2, 8)
        down_left, down_right = simd.load(buffer, below + x, 8), simd.load(buffer, below + x + 2, 8)
        across = simd.load(buffer, middle + x + 2, 8) - simd.load(buffer, middle + x, 8)
        down = simd.load(buffer, below + x + 1, 8) - simd.load(buffer, above + x + 1, 8)
        dx = across * 0.25 + ((up_right - up_left) + (down_right - down_left)) * 0.125
        dy = down * 0.25 + ((down_left - up_left) + (down_right - up_right)) * 0.125
        simd.store(buffer, gradient + x, simd.sqrt(dx * dx + dy * dy))
        simd.store(buffer, gradient + pitch + x, dx)
        simd.store(buffer, gradient + 2 * pitch + x, dy)


@helper
def _on_ridge(buffer: Any, above: int, middle: int, below: int, dx: Any, dy: Any, tie: float) -> Any:
    """Which of the magnitudes at `middle` peak along (`dx`, `dy`)."""
    run, rise = abs(dx), abs(dy)
    steep, rising = rise > run, (dx > 0) ^ (dy > 0)
    major, minor = simd.maximum(run, rise), simd.minimum(run, rise)
    up_right, down_left = simd.load(buffer, above + 1, LANES), simd.load(buffer, below - 1, LANES)
    straight = simd.where(steep, simd.load(buffer, above, LANES), simd.load(buffer, middle - 1, LANES))
    diagonal = simd.where(rising, simd.where(steep, up_right, down_left), simd.load(buffer, above - 1, LANES))
    before = (major - minor) * straight + minor * diagonal
    straight = simd.where(steep, simd.load(buffer, below, LANES), simd.load(buffer, middle + 1, LANES))
    diagonal = simd.where(rising, simd.where(steep, down_left, up_right), simd.load(buffer, below + 1, LANES))
    after = (major - minor) * straight + minor * diagonal
    own = major * simd.load(buffer, middle, LANES)
    return (own > before * tie) & (own * tie >= after)


@kernel
def _grade_rows(
    source: Any, shape: Any, taps: Any, low: Any, high: Any, tie: float, out: Any, start: int, stop: int
) -> None:
    """Stream the mirrored image through two rings of three rows: blurred, and differentiated."""
    _, height, width, _ = shape
    pitch, margin = round_up(width + 4), len(taps) // 2 + 2
    buffer = np.zeros(13 * pitch + 2 * round_up(margin) + LANES, np.float32)
    blurred = to_cache_line(buffer)
    gradients, line = blurred + 3 * pitch, blurred + 12 * pitch + round_up(margin)
    down, across = np.empty(len(taps), np.int64), np.empty(len(taps), np.int64)
    for i in range(len(taps)):
        across[i] = line + i - margin
    for image in range(start // height, (stop - 1) // height + 1):
        first, last = max(start - image * height, 0), min(stop - image * height, height)
        weak, strong = low[image], high[image]
        for step in range(last - first + 4):
            above, middle, below = (step + 1) % 3 * pitch, (step + 2) % 3 * pitch, step % 3 * pitch
            filter_down(buffer, line, source, shape, (image, first + step - 2), taps, 1, MIRROR, down)
            extend_line(buffer, line, width, 1, margin, MIRROR)
            for x in range(0, width + 4, LANES):
                simd.store(buffer, blurred + below + x, weigh(buffer, across, x, taps, 1))
            _differentiate(
                buffer,
                blurred + above,
                blurred + middle,
                blurred + below,
                gradients + 3 * below,
                pitch,
                width + 2,
            )
            if step < 4:
                continue
            target = (image * height + first + step - 4) * width
            for x in range(0, width, LANES):
                at = gradients + x + 1
                magnitude = simd.load(buffer, at + 3 * middle, LANES)
                edge = magnitude >= weak
                if simd.bits(edge):
                    dx = simd.load(buffer, at + 3 * middle + pitch, LANES)
                    dy = simd.load(buffer, at + 3 * middle + 2 * pitch, LANES)
                    edge &= _on_ridge(buffer, at + 3 * above, at + 3 * middle, at + 3 * below, dx, dy, tie)
                grades = simd.convert(edge, np.uint8) + simd.convert(edge & (magnitude >= strong), np.uint8)
                store_part(out, target + x, grades, width - x)


def grade_edges(planes: Any, taps: Any, low: Any, high: Any, tie: float) -> Any:
    count, height, width = planes.shape
    out = np.empty(planes.shape, np.uint8)
    stack = planes[..., None]
    arguments = (
        rows_with_slack(stack),
        stack.shape,
        frozen(np.array(taps, np.float32)),
        frozen(low),
        frozen(high),
        tie,
    )
    run_bands(_grade_rows, count * height, *arguments, out.reshape(-1), cost=3 * width)
    return out


@kernel
def _crest_rows(strength: Any, smooth: Any, shape: Any, tie: float, out: Any, start: int, stop: int) -> None:
    _, height, width = shape
    pitch = round_up(width + 2)
    lines = np.zeros(6 * pitch, np.float32)  # three mirrored rows of each
    for row in range(start, stop):
        for i in range(6):
            at = (row - row % height + border_index(row % height + i % 3 - 1, height, MIRROR)) * width
            copy_row(lines, i * pitch + 1, strength if i < 3 else smooth, at, width)
            extend_line(lines, i * pitch + 1, width, 1, 1, MIRROR)
        for x in range(0, width, LANES):
            up, own, down = 3 * pitch + 1 + x, 4 * pitch + 1 + x, 5 * pitch + 1 + x
            even = simd.load(lines, down, LANES) + simd.load(lines, up, LANES)
            even -= simd.load(lines, own + 1, LANES) + simd.load(lines, own - 1, LANES)
            odd = simd.load(lines, down - 1, LANES) + simd.load(lines, up + 1, LANES)
            odd = (odd - (simd.load(lines, down + 1, LANES) + simd.load(lines, up - 1, LANES))) * 0.5
            larger = simd.sqrt(even * even + odd * odd) + abs(even)
            dx, dy = simd.where(even > 0, larger, odd), simd.where(even > 0, odd, larger)
            keep = _on_ridge(lines, 1 + x, pitch + 1 + x, 2 * pitch + 1 + x, dx, dy, tie)
            value = simd.minimum(simd.maximum(simd.load(lines, pitch + 1 + x, LANES), 0), 1)
            store_part(out, row * width + x, simd.where(keep, value, 0), width - x)


def keep_crests(strength: Any, smooth: Any, tie: float) -> Any:
    count, height, width = strength.shape
    out = np.empty(strength.shape, np.float32)
    arguments = flat(strength), flat(smooth), strength.shape, tie, out.reshape(-1)
    run_bands(_crest_rows, count * height, *arguments, cost=2 * width)
    return out


@kernel
def _pack_rows(grades: Any, width: int, weak: Any, strong: Any, start: int, stop: int) -> int:
    """One bit for each pixel of an image, below a blank row. Returns how many are weak."""
    count = 0
    for y in range(start, stop):
        for x in range(0, width, 64):
            at, faint, firm = y * width + x, 0, 0
            if at + 64 <= len(grades):
                pixels, inside = simd.load(grades, at, 64), -1 if x + 64 <= width else (1 << width - x) - 1
                faint, firm = simd.bits(pixels == WEAK) & inside, simd.bits(pixels == STRONG) & inside
            else:
                for lane in range(width - x):  # fewer than 64, at the image's end
                    faint |= (grades[at + lane] == WEAK) << lane
                    firm |= (grades[at + lane] == STRONG) << lane
            weak[y + 1, 1 + (x >> 6)], strong[y + 1, 1 + (x >> 6)] = faint, firm
            count += simd.count_bits(faint)
    return count


@helper
def _claim(weak: Any, strong: Any, word: Any, touched: Any, queue: Any, tail: int) -> int:
    """Make the `touched` weak pixels of a word strong, and queue it if there were any."""
    at = np.uint64(word)
    gained = weak[at] & touched
    weak[at] ^= gained
    strong[at] |= gained
    queue[np.uint64(tail)] = word
    return tail + (gained != 0)


@kernel
def _flood(weak: Any, strong: Any, pitch: int, queue: Any) -> None:
    """Spread `strong` through `weak` by words. A queue, unlike a stack, lets the steps overlap."""
    one, last = np.uint64(1), np.uint64(63)
    head = tail = 0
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
        for other in (own - pitch, own + pitch):
            tail = _claim(weak, strong, other, pixels | pixels << one | pixels >> one, queue, tail)
        if pixels << last | pixels >> last:
            for other in (own - pitch, own, own + pitch):
                tail = _claim(weak, strong, other - 1, pixels << last, queue, tail)
                tail = _claim(weak, strong, other + 1, pixels >> last, queue, tail)


def link_edges(grades: Any) -> Any:
    _, height, width = grades.shape
    pitch, linked = -(-width // 64) + 2, []
    for image in grades:
        weak, strong = np.zeros((2, height + 2, pitch), np.uint64)
        faint = sum(run_bands(_pack_rows, height, flat(image), width, weak, strong, cost=width / 16))
        # A word is queued at the start, and again only when it gains a pixel.
        _flood(weak.reshape(-1), strong.reshape(-1), pitch, np.empty(weak.size + faint + 1, np.uint64))
        linked.append(strong[1:-1, 1:-1])
    packed = np.stack(linked).astype("<u8", copy=False).view(np.uint8)
    return np.unpackbits(packed, axis=2, count=width, bitorder="little").view(bool)
