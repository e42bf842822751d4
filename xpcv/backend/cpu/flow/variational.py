"""The kernel that relaxes variational flow."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.rows import copy_row, to_cache_line
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.cpu.flow.constancy import load8
from xpcv.backend.threads import run_bands

# The planes of a row in the ring. Each holds the even columns, and then the odd.
_M11, _M12, _M22, _B1, _B2, _RIGHT, _DOWN, _DU, _DV, _PLANES = range(10)


@helper
def _tie(lines: NDArray, own: int, other: int, pitch: int, softness: float) -> tuple[Vector, ...]:
    """`lines` holds u, v and the stiffness, `pitch` apart. Returns the tie, and its pull on u and on v."""
    du, dv = load8(lines, other) - load8(lines, own), load8(lines, other + pitch) - load8(lines, own + pitch)
    tie = simd.minimum(load8(lines, own + 2 * pitch), load8(lines, other + 2 * pitch))
    if softness:
        tie /= simd.sqrt(du * du + dv * dv + softness * softness)
    return tie, tie * du, tie * dv


@helper
def _split(ring: NDArray, at: int, half: int, values: Vector) -> None:
    simd.store(ring, at, simd.strided(values, 0, 2))
    simd.store(ring, at + half, simd.strided(values, 1, 2))


@helper
def _enter_row(
    ring: NDArray,
    to: int,
    half: int,
    lines: NDArray,
    rows: tuple[int, ...],
    pitch: int,
    width: int,
    softness: float,
    factor: float,
) -> None:
    """Set a row's equations up. `lines` holds the flow and stiffness of three `rows`, and then its terms."""
    above, own, below = rows
    for x in range(0, width, 8):
        right, down = (
            _tie(lines, own + x, own + x + 1, pitch, softness),
            _tie(lines, own + x, below + x, pitch, softness),
        )
        left, up = (
            _tie(lines, own + x, own + x - 1, pitch, softness),
            _tie(lines, own + x, above + x, pitch, softness),
        )
        total, at = right[0] + down[0] + left[0] + up[0], 9 * pitch + x
        a11, a12, a22 = load8(lines, at), load8(lines, at + pitch), load8(lines, at + 2 * pitch)
        scale = factor / simd.maximum(
            simd.maximum(a11 * a22 - a12 * a12, 0) + total * (a11 + a22 + total), 1e-30
        )
        slot = to + x // 2
        _split(ring, slot + 2 * half * _M11, half, (a22 + total) * scale)
        _split(ring, slot + 2 * half * _M12, half, -a12 * scale)
        _split(ring, slot + 2 * half * _M22, half, (a11 + total) * scale)
        _split(
            ring,
            slot + 2 * half * _B1,
            half,
            load8(lines, at + 3 * pitch) + right[1] + down[1] + left[1] + up[1],
        )
        _split(
            ring,
            slot + 2 * half * _B2,
            half,
            load8(lines, at + 4 * pitch) + right[2] + down[2] + left[2] + up[2],
        )
        _split(ring, slot + 2 * half * _RIGHT, half, right[0])
        _split(ring, slot + 2 * half * _DOWN, half, down[0])
    for x in range(0, 4 * half - 8, 8):
        simd.store(ring, to + 2 * half * _DU + x, simd.splat(np.float32(0), 8))


@helper
def _relax_row(ring: NDArray, rows: tuple[int, ...], half: int, odd: int, count: int, keep: float) -> None:
    """Update the even or the odd columns of the middle one of three `rows`."""
    above, own, below = rows[0] + odd * half, rows[1] + odd * half, rows[2] + odd * half
    before, pitch = rows[1] if odd else rows[1] + half - 1, 2 * half
    for x in range(0, count, 8):
        left, right = load8(ring, before + _RIGHT * pitch + x), load8(ring, own + _RIGHT * pitch + x)
        up, down = load8(ring, above + _DOWN * pitch + x), load8(ring, own + _DOWN * pitch + x)
        u, v = _DU * pitch + x, _DV * pitch + x
        r1 = (
            load8(ring, own + _B1 * pitch + x)
            + left * load8(ring, before + u)
            + right * load8(ring, before + u + 1)
        )
        r1 += up * load8(ring, above + u) + down * load8(ring, below + u)
        r2 = (
            load8(ring, own + _B2 * pitch + x)
            + left * load8(ring, before + v)
            + right * load8(ring, before + v + 1)
        )
        r2 += up * load8(ring, above + v) + down * load8(ring, below + v)
        m12 = load8(ring, own + _M12 * pitch + x)
        simd.store(
            ring, own + u, load8(ring, own + u) * keep + load8(ring, own + _M11 * pitch + x) * r1 + m12 * r2
        )
        simd.store(
            ring, own + v, load8(ring, own + v) * keep + m12 * r1 + load8(ring, own + _M22 * pitch + x) * r2
        )


@kernel
def _relax_rows(
    terms: NDArray,
    flow: NDArray,
    stiffness: NDArray,
    shape: tuple[int, ...],
    softness: float,
    turns: int,
    factor: float,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """All half sweeps run down the image together, each a row behind the last, so rows stay in cache.

    A band starts and ends `turns` rows further out, which is as far as its cut edges can be felt. Ties
    beyond an image's border are 0, so a batch is relaxed as one tall image.
    """
    count, height, width = shape
    plane, half, depth = height * width, (width + 15) // 16 * 8 + 8, turns + 3
    size, pitch = 2 * half * _PLANES, 2 * half
    ring, lines = np.zeros(depth * size + 32, np.float32), np.zeros(14 * pitch, np.float32)
    base, first, last = to_cache_line(ring) + 16, max(start - turns, 0), min(stop + turns, count * height)
    for row in range(first, stop + turns):
        image, y = row // height, row % height
        if row < last:
            for near in range(3):
                at = row * width + (near - 1) * width
                if 0 <= y + near - 1 < height:
                    copy_row(lines, 3 * near * pitch + 8, flow, at + image * plane, width)
                    copy_row(lines, (3 * near + 1) * pitch + 8, flow, at + (image + 1) * plane, width)
                    copy_row(lines, (3 * near + 2) * pitch + 8, stiffness, at, width)
                else:
                    lines[(3 * near + 2) * pitch : (3 * near + 3) * pitch] = 0
            for term in range(5):
                copy_row(lines, (9 + term) * pitch, terms, row * width + (4 * image + term) * plane, width)
            _enter_row(
                ring,
                base + row % depth * size,
                half,
                lines,
                (8, 3 * pitch + 8, 6 * pitch + 8),
                pitch,
                width,
                softness,
                factor,
            )
        for turn in range(max(0, row - last), min(turns, row - first)):
            own = row - 1 - turn
            rows = base + (own - 1) % depth * size, base + own % depth * size, base + (own + 1) % depth * size
            _relax_row(ring, rows, half, (own % height + turn) & 1, (width + 1) // 2, 1 - factor)
        done = row - turns
        if done >= start:
            for axis in range(2):
                to, at = (
                    done * width + (done // height + axis) * plane,
                    base + done % depth * size + (_DU + axis) * pitch,
                )
                for x in range(width // 2):
                    out[np.uint64(to + 2 * x)] = flow[np.uint64(to + 2 * x)] + ring[np.uint64(at + x)]
                    out[np.uint64(to + 2 * x + 1)] = (
                        flow[np.uint64(to + 2 * x + 1)] + ring[np.uint64(at + half + x)]
                    )
                if width & 1:
                    out[to + width - 1] = flow[to + width - 1] + ring[at + width // 2]


def relax_flow(
    terms: NDArray, flow: NDArray, stiffness: NDArray, softness: float, sweeps: int, factor: float
) -> NDArray:
    out, (count, height, width) = np.empty(flow.shape, np.float32), stiffness.shape
    arguments = (
        flat(terms),
        flat(flow),
        flat(stiffness),
        stiffness.shape,
        softness,
        2 * sweeps,
        factor,
        out.reshape(-1),
    )
    run_bands(_relax_rows, count * height, *arguments, cost=4 * width)
    return out
