"""The normal equations of homographies and fundamental matrices, summed eight matches at a time."""

import math

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.gathers import gather
from xpcv.backend.cpu.common.jit import helper, routine
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.cpu.common.shuffles import exchange
from xpcv.backend.cpu.common.triples import (
    Floats,
    Matrix,
    Number,
    Triple,
    apply,
    cofactors,
    dot,
    plus,
    rows_of,
    times,
    transposed,
)
from xpcv.backend.cpu.fit.two_views import eight_matches, store_unit

# The normal equations are summed in slots of eight lanes. Their 3×3 blocks take nine slots, or six if they
# are symmetric, and the gradient comes first.
_SUMS = 8 * 56
# The numbers that `take_step` works in: nine rows, sixteen apart; the model; a trial; and the slots' totals.
_WORK, _MODEL, _TRIAL, _TOTALS = 232, 144, 160, 176


def _slots(starts: tuple[tuple[int, ...], ...], symmetric: bool) -> list[int]:
    """The slot of each entry, in rows of twelve whose tenth is the gradient. The last slot stays zero."""
    slots = np.full((9, 12), 55)
    slots[:, 9] = range(9)
    for row, column in zip(*np.tril_indices(9), strict=True):
        i, j, start = row % 3, column % 3, starts[row // 3][column // 3]
        is_triangle = symmetric or row // 3 == column // 3
        offset = max(i, j) * (max(i, j) + 1) // 2 + min(i, j) if is_triangle else 3 * i + j
        slots[row, column] = slots[column, row] = start + offset if start else 55
    return slots.ravel().tolist()


# For a homography, whose blocks repeat, and then for a fundamental matrix.
_SLOTS = np.array(_slots(((9,), (0, 9), (15, 21, 27)), True) + _slots(((9,), (15, 24), (30, 39, 48)), False))
_IDENTITY = np.eye(9, 12)


@helper
def _add(sums: Floats, slot: int, value: Number) -> None:
    simd.store(sums, 8 * slot, simd.load(sums, 8 * slot, 8) + value)


@helper
def _add_three(sums: Floats, slot: int, values: Triple, factor: Number) -> None:
    _add(sums, slot, values[0] * factor)
    _add(sums, slot + 1, values[1] * factor)
    _add(sums, slot + 2, values[2] * factor)


@helper
def _add_block(sums: Floats, slot: int, values: Triple, factors: Triple) -> None:
    """An outer product."""
    _add_three(sums, slot, values, factors[0])
    _add_three(sums, slot + 3, values, factors[1])
    _add_three(sums, slot + 6, values, factors[2])


@helper
def _add_triangle(sums: Floats, slot: int, values: Triple, factors: Triple) -> None:
    """The lower half of a symmetric `_add_block`."""
    _add(sums, slot, values[0] * factors[0])
    _add(sums, slot + 1, values[0] * factors[1])
    _add(sums, slot + 2, values[1] * factors[1])
    _add_three(sums, slot + 3, values, factors[2])


@helper
def _add_epipolar(sums: Floats, jacobian: Matrix, error: Number, weight: Number) -> None:
    first, second, third = jacobian
    a, b, c = times(first, weight), times(second, weight), times(third, weight)
    _add_three(sums, 0, a, error)
    _add_three(sums, 3, b, error)
    _add_three(sums, 6, c, error)
    _add_triangle(sums, 9, first, a)
    _add_block(sums, 15, first, b)
    _add_triangle(sums, 24, second, b)
    _add_block(sums, 30, first, c)
    _add_block(sums, 39, second, c)
    _add_triangle(sums, 48, third, c)


@helper
def _add_transfer(
    sums: Floats, p: Triple, x: Number, y: Number, u: Number, v: Number, weight: Number
) -> None:
    """For a point that lands at (x, y), with the errors u and v."""
    a = times(p, weight)
    _add_block(sums, 0, a, (u, v, -(x * u + y * v)))
    _add_triangle(sums, 9, p, a)
    _add_triangle(sums, 15, p, times(a, -x))
    _add_triangle(sums, 21, p, times(a, -y))
    _add_triangle(sums, 27, p, times(a, x * x + y * y))


@helper
def _clear(sums: Floats) -> simd.Vector:
    zero = simd.splat(0.0, 8)
    for at in range(0, _SUMS, 8):
        simd.store(sums, at, zero)
    return zero


@routine
def arrange_matches(points: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each eight matches as five vectors: four coordinates and the weight, which is 1 if there are none.

    The last are padded with matches of (0, 0) to NaN, of no weight. With them come `sums` and `work`.
    """
    size = -(-len(points) // 8) * 40
    buffer = np.empty(8 + _WORK + _SUMS + size)
    work = buffer[to_cache_line(buffer) :]
    sums, blocks = work[_WORK:], work[_WORK + _SUMS : _WORK + _SUMS + size]
    for at in range(0, _WORK, 8):
        simd.store(work, at, simd.splat(0.0, 8))
    whole = len(points) // 8 * 8
    for row in range(0, whole, 8):
        (x, y, u, v), at = eight_matches(points, row), 5 * row
        simd.store(blocks, at, x)
        simd.store(blocks, at + 8, y)
        simd.store(blocks, at + 16, u)
        simd.store(blocks, at + 24, v)
        simd.store(blocks, at + 32, simd.load(weights, row, 8) if len(weights) else simd.splat(1.0, 8))
    for row in range(whole, len(blocks) // 5):
        at, is_real = 4 * whole + row, row < len(points)
        for column in range(4):
            blocks[at + 8 * column] = points[row, column] if is_real else 0.0 if column < 2 else np.nan
        blocks[at + 32] = weights[row] if row < len(weights) else is_real
    return blocks, sums, work


@helper
def gather_equations(
    blocks: Floats, model: Floats, epipolar: bool, threshold: float, softness: float, sums: Floats
) -> int:
    """Sum the normal equations of the inliers, and return their number."""
    m, count, relative = rows_of(model, 0), 0, 1 / threshold**2
    columns_of_m, one = transposed(m), simd.splat(1.0, 8)
    _clear(sums)
    for at in range(0, len(blocks), 40):
        p = simd.load(blocks, at, 8), simd.load(blocks, at + 8, 8), one
        q = simd.load(blocks, at + 16, 8), simd.load(blocks, at + 24, 8), one
        x, y, z = apply(m, p)
        # A squared residual is `squares / norm`. Neither the branch nor a division waits for a division.
        if epipolar:
            u, v, _ = apply(columns_of_m, q)
            norm, error = x * x + y * y + u * u + v * v, dot(q, (x, y, z))
            squares = error * error * relative
        else:
            norm, u, v = z * z, x - q[0] * z, y - q[1] * z
            error = squares = (u * u + v * v) * relative
        fits = squares < norm
        if not simd.bits(fits):
            continue
        count += simd.count_bits(simd.bits(fits))
        weight = simd.where(fits, simd.load(blocks, at + 32, 8) / (norm + squares * softness), 0)
        u, v = simd.where(fits, u, 0), simd.where(fits, v, 0)
        if epipolar:
            error, q = simd.where(fits, error, 0), (simd.where(fits, q[0], 0), simd.where(fits, q[1], 0), one)
            pull = simd.where(fits, error / norm, 0)
            u, v, x, y = u * pull, v * pull, q[0] - x * pull, q[1] - y * pull
            first = x * p[0] - q[0] * u, x * p[1] - q[0] * v, x
            second = y * p[0] - q[1] * u, y * p[1] - q[1] * v, y
            third = p[0] - u, p[1] - v, one
            _add_epipolar(sums, (first, second, third), error, weight)
        else:
            scale = 1 / z
            _add_transfer(
                sums, p, simd.where(fits, x * scale, 0), simd.where(fits, y * scale, 0), u, v, weight
            )
    return count


@helper
def gather_linear_equations(blocks: Floats, epipolar: bool, sums: Floats) -> None:
    """Those of the DLT, or of the eight-point algorithm."""
    zero = _clear(sums)
    for at in range(0, len(blocks), 40):
        p, weight = (
            (simd.load(blocks, at, 8), simd.load(blocks, at + 8, 8), zero + 1),
            simd.load(blocks, at + 32, 8),
        )
        counts = weight > 0
        u, v = (
            simd.where(counts, simd.load(blocks, at + 16, 8), 0),
            simd.where(counts, simd.load(blocks, at + 24, 8), 0),
        )
        if epipolar:
            _add_epipolar(sums, (times(p, u), times(p, v), p), zero, weight)
        else:
            _add_transfer(sums, p, u, v, zero, zero, weight)


@helper
def _two_totals(sums: Floats, at: int) -> simd.Vector:
    a, b = exchange(simd.load(sums, at, 8), simd.load(sums, at + 8, 8), 1)
    return a + b


@helper
def _four_totals(sums: Floats, at: int) -> simd.Vector:
    a, b = exchange(_two_totals(sums, at), _two_totals(sums, at + 16), 2)
    return a + b


@helper
def total_slots(sums: Floats, epipolar: bool, work: Floats) -> None:
    for slot in range(0, 56 if epipolar else 40, 8):
        low, high = exchange(_four_totals(sums, 8 * slot), _four_totals(sums, 8 * slot + 32), 4)
        simd.store(work, _TOTALS + slot, low + high)


@helper
def normal_row(work: Floats, epipolar: bool, row: int) -> simd.Vector:
    """After `total_slots`: twelve lanes, of which the tenth is the gradient."""
    return gather(work, _TOTALS, _SLOTS, 108 * epipolar + 12 * row, 12, np.float64)


@helper
def take_step(
    model: Floats, epipolar: bool, sums: Floats, penalty: float, ridge: float, work: Floats
) -> float:
    """Move the model by the Gauss-Newton step, if that is finite, and return the step's squared length."""
    total_slots(sums, epipolar, work)
    trace, slots = 1e-30, 108 * epipolar
    for i in range(9):
        trace += work[np.uint64(_TOTALS + _SLOTS[slots + 13 * i])]
        work[_MODEL + i], work[_TRIAL + i] = model[i], 0
    if epipolar:
        store_unit(work, _TRIAL, cofactors(rows_of(model, 0)))
    for i in range(9):
        fixed = simd.load(work, _MODEL, 12) * model[i] + simd.load(work, _TRIAL, 12) * work[_TRIAL + i]
        row = normal_row(work, epipolar, i)
        simd.store(work, 16 * i, row + (fixed * penalty + simd.load(_IDENTITY, 12 * i, 12) * ridge) * trace)
    for pivot in range(9):  # Gauss-Jordan
        row = simd.load(work, 16 * pivot, 12) * (1 / work[17 * pivot])
        for i in range(9):
            simd.store(work, 16 * i, simd.load(work, 16 * i, 12) - row * work[16 * i + pivot])
        simd.store(work, 16 * pivot, row)
    length = 0.0
    for i in range(9):
        work[_TRIAL + i], length = model[i] - work[16 * i + 9], length + work[16 * i + 9] ** 2
    m = rows_of(work, _TRIAL)
    for _ in range(3 if epipolar else 0):  # back to rank two
        a, b, c = cofactors(m)
        pull = -dot(a, m[0]) / (dot(a, a) + dot(b, b) + dot(c, c))
        m = plus(m[0], a, pull), plus(m[1], b, pull), plus(m[2], c, pull)
    if math.isfinite(m[0][0] + length):
        store_unit(model, 0, m)
    return length
