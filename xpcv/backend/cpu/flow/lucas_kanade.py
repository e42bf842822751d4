"""The kernel for an iteration of dense Lucas-Kanade flow."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import (
    LANES,
    MIRROR,
    border_index,
    copy_row,
    extend_line,
    to_cache_line,
    weigh,
)
from xpcv.backend.cpu.filters.separable import filter_two_down, prepared_taps
from xpcv.backend.cpu.flow.constancy import fits_32_bits, load8, pull_row, term_row
from xpcv.backend.threads import run_bands


@helper
def _solve_row(terms: NDArray, pitch: int, flow: NDArray, y: int, damping: float, out: NDArray) -> None:
    _, height, width = flow.shape
    for first in range(0, width, 8):
        x = min(first, width - 8)
        a11, a12, a22 = load8(terms, x), load8(terms, x + pitch), load8(terms, x + 2 * pitch)
        u, v = load8(flow, y * width + x), load8(flow, (height + y) * width + x)
        r1, r2 = (
            load8(terms, x + 3 * pitch) - a11 * u - a12 * v,
            load8(terms, x + 4 * pitch) - a12 * u - a22 * v,
        )
        scale = 1 / (simd.maximum(a11 * a22 - a12 * a12, 0) + (a11 + a22 + damping) * damping)
        simd.store(out, y * width + x, u + ((a22 + damping) * r1 - a12 * r2) * scale)
        simd.store(out, (height + y) * width + x, v + ((a11 + damping) * r2 - a12 * r1) * scale)


@kernel
def _step_pairs(
    first: NDArray,
    padded: NDArray,
    flow: NDArray,
    constancy: tuple[float, ...],
    taps: NDArray,
    damping: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """Pairs of rows. The terms that they pool lie in a ring, a row's five side by side with their margins."""
    _, _, height, width = flow.shape
    radius, pairs, depth = len(taps) // 2, (height + 1) // 2, min(len(taps) + 1, height)
    margin = (radius + 7) // 8 * 8
    pitch = (width + 2 * margin + 15) // 16 * 16
    size = 5 * pitch
    room = np.zeros((depth + 3) * size + 2 * LANES, np.float32)
    room = room[to_cache_line(room) :]
    lines, pooled, warped = (
        room[depth * size :],
        np.zeros(size + LANES, np.float32),
        np.zeros(3 * width, np.float32),
    )
    down, across = np.empty(len(taps) + 1, np.int64), np.arange(len(taps)) + margin - radius
    row = known = 0
    for pair in range(start, stop):
        image, y = pair // pairs, pair % pairs * 2
        us, vs = flow[image, 0], flow[image, 1]
        if pair == start or y == 0:
            known = max(y - radius, 0)
            row = known - 2
        while row < min(y + radius + 2, height):
            copy_row(warped, 0, warped, width, 2 * width)
            if 0 <= row + 1 < height:
                pull_row(padded[image], us[row + 1], vs[row + 1], row + 1, height, width, warped[2 * width :])
            if row >= known:
                near, terms = first[image, max(row - 1, 0) * width :], room[row % depth * size + margin :]
                term_row(near, warped, us[row], vs[row], width, 0 < row < height - 1, constancy, terms, pitch)
            row += 1
        for i in range(len(down)):
            down[i] = border_index(y + i - radius, height, MIRROR) % depth * size
        filter_two_down(lines, 0, size, room, size, down, taps)
        for second in range(min(2, height - y)):
            for term in range(5):
                at = second * size + term * pitch
                extend_line(lines, at + margin, width, 1, radius, MIRROR)
                for x in range(0, width, LANES):
                    simd.store(pooled, term * pitch + x, weigh(lines, across, at + x, taps, 1))
            _solve_row(pooled, pitch, flow[image], y + second, damping, out[image])


def step_windows(
    first: NDArray,
    padded: NDArray,
    flow: NDArray,
    constancy: tuple[float, ...],
    taps: tuple[float, ...],
    damping: float,
) -> NDArray:
    count, height, width = first.shape
    if width < 10 or not fits_32_bits(padded):
        return NotImplemented
    out, inputs = (
        np.empty(flow.shape, np.float32),
        (frozen(first).reshape(count, -1), frozen(padded), frozen(flow)),
    )
    options = tuple(map(float, constancy)), prepared_taps(taps, np.float32)[0], damping
    run_bands(_step_pairs, count * -(-height // 2), *inputs, *options, out, cost=40 * width)
    return out
