"""Solve and refine homographies and fundamental matrices."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper
from xpcv.backend.cpu.common.triples import (
    Floats,
    Matrix,
    Number,
    Triple,
    apply,
    cofactors,
    cross,
    dot,
    product,
    rows_of,
    times,
    transposed,
)


@helper
def store_unit(out: Floats, at: int, m: Matrix) -> None:
    scale = 1 / math.sqrt(dot(m[0], m[0]) + dot(m[1], m[1]) + dot(m[2], m[2]))
    out[at], out[at + 1], out[at + 2] = times(m[0], scale)
    out[at + 3], out[at + 4], out[at + 5] = times(m[1], scale)
    out[at + 6], out[at + 7], out[at + 8] = times(m[2], scale)


@helper
def _point(points: Floats, row: int, side: int) -> Triple:
    at = np.uint64(4 * row + side)
    return points[at], points[at + np.uint64(1)], 1.0


@helper
def _basis(
    points: Floats, rows: NDArray[np.int64], side: int, min_area: float
) -> tuple[Matrix, Matrix, Triple, Number, bool]:
    corners = _point(points, rows[0], side), _point(points, rows[1], side), _point(points, rows[2], side)
    inverse = cofactors(corners)
    areas, whole = apply(inverse, _point(points, rows[3], side)), dot(inverse[0], corners[0])
    sound = min(min(abs(areas[0]), abs(areas[1])), min(abs(areas[2]), abs(whole))) > min_area
    return corners, inverse, areas, whole, sound


@helper
def _scaled_rows(m: Matrix, factors: Triple) -> Matrix:
    return times(m[0], factors[0]), times(m[1], factors[1]), times(m[2], factors[2])


@helper
def _reciprocals(a: Triple) -> Triple:
    """Up to a common factor."""
    return a[1] * a[2], a[0] * a[2], a[0] * a[1]


@helper
def four_point(points: Floats, rows: NDArray[np.int64], min_area: float, out: Floats, at: int) -> None:
    _, inverse, before, first, sound = _basis(points, rows, 0, min_area)
    corners, _, after, second, also_sound = _basis(points, rows, 2, min_area)
    orientation = first * second
    agree = (
        min(
            before[0] * after[0] * orientation,
            min(before[1] * after[1] * orientation, before[2] * after[2] * orientation),
        )
        > 0
    )
    if sound & also_sound & agree:
        growth = after[0] / before[0], after[1] / before[1], after[2] / before[2]
        store_unit(out, at, product(transposed(corners), _scaled_rows(inverse, growth)))


@helper
def _equation(points: Floats, row: int, left: Matrix, right: Matrix) -> tuple[Triple, Number, Number]:
    q, p = apply(left, _point(points, row, 2)), apply(right, _point(points, row, 0))
    last = q[2] * p[1]
    return (
        (q[0] * p[1] - last, q[0] * p[2] - last, q[1] * p[0] - last),
        q[1] * p[2] - last,
        q[2] * p[0] - last,
    )


@helper
def seven_point(points: Floats, rows: NDArray[np.int64], min_area: float, out: Floats, at: int) -> None:
    _, right, before, _, sound = _basis(points, rows, 0, min_area)
    _, left, after, _, also_sound = _basis(points, rows, 2, min_area)
    if not (sound and also_sound):
        return
    left, right = _scaled_rows(left, _reciprocals(after)), _scaled_rows(right, _reciprocals(before))
    one, two = _equation(points, rows[4], left, right), _equation(points, rows[5], left, right)
    three = _equation(points, rows[6], left, right)
    minors = cofactors((one[0], two[0], three[0]))
    inverse, scale = transposed(minors), -1 / dot(minors[0], one[0])
    a0, b0, c0 = times(apply(inverse, (one[1], two[1], three[1])), scale)
    a1, b1, c1 = times(apply(inverse, (one[2], two[2], three[2])), scale)
    f0, f1 = -(a0 + b0 + c0 + 1), -(a1 + b1 + c1 + 1)
    mixed, leading = c1 * f0 + c0 * f1, 1 / (b1 * c1 * f1)
    b, c = (a1 + b0 * c1 * f1 + b1 * mixed) * leading / 3, (a0 + b1 * c0 * f0 + b0 * mixed) * leading
    p, q = b * b - c / 3, b * (c / 2 - b * b) - b0 * c0 * f0 * leading / 2
    excess = q * q - p * p * p
    if excess > 0:
        cube = math.copysign((abs(q) + math.sqrt(excess)) ** (1 / 3), q)
        roots = cube + p / cube, 0.0, 0.0
    else:
        cosine = math.cos(math.acos(q / math.sqrt(p * p * p)) / 3)
        sine = math.sqrt(3 - 3 * cosine * cosine)
        roots = times((2 * cosine, -cosine - sine, sine - cosine), math.sqrt(p))
    for root in range(1 if excess > 0 else 3):
        t = roots[root] - b
        reduced = (0.0, a0 + a1 * t, b0 + b1 * t), (c0 + c1 * t, 0.0, 1.0), (t, f0 + f1 * t, 0.0)
        m = product(transposed(left), product(reduced, right))
        epipole, ahead, behind = cross(apply(m, (1.0, 0.7, 0.0)), apply(m, (0.0, 0.3, 1.0))), 0, 0
        for i in range(7):
            side = dot(cross(epipole, _point(points, rows[i], 2)), apply(m, _point(points, rows[i], 0)))
            ahead, behind = ahead + (side > 0), behind + (side < 0)
        if ahead == 7 or behind == 7:
            store_unit(out, at + 9 * root, m)


@helper
def plane_and_two_points(
    points: Floats, rows: NDArray[np.int64], plane: Floats, out: Floats, at: int
) -> None:
    m = rows_of(plane, 0)
    first = cross(apply(m, _point(points, rows[0], 0)), _point(points, rows[0], 2))
    epipole = cross(first, cross(apply(m, _point(points, rows[1], 0)), _point(points, rows[1], 2)))
    a, b, c = transposed(m)
    store_unit(out, at, transposed((cross(epipole, a), cross(epipole, b), cross(epipole, c))))


@helper
def _add(sums: Floats, slot: int, value: Number) -> None:
    simd.store(sums, 4 * slot, simd.load(sums, 4 * slot, 4) + value)


@helper
def _add_three(sums: Floats, slot: int, values: Triple, factor: Number) -> None:
    _add(sums, slot, values[0] * factor)
    _add(sums, slot + 1, values[1] * factor)
    _add(sums, slot + 2, values[2] * factor)


@helper
def _add_block(sums: Floats, slot: int, values: Triple, factors: Triple) -> None:
    """An outer product, as a 3×3 block of the 10×9 sums."""
    _add_three(sums, slot, values, factors[0])
    _add_three(sums, slot + 9, values, factors[1])
    _add_three(sums, slot + 18, values, factors[2])


@helper
def _add_triangle(sums: Floats, slot: int, values: Triple, factors: Triple) -> None:
    """The lower half of a symmetric `_add_block`."""
    _add(sums, slot, values[0] * factors[0])
    _add(sums, slot + 9, values[0] * factors[1])
    _add(sums, slot + 10, values[1] * factors[1])
    _add_three(sums, slot + 18, values, factors[2])


@helper
def gather_equations(
    columns: Floats, model: Floats, epipolar: bool, threshold: float, softness: float, sums: Floats
) -> int:
    """Add the lower blocks of the normal matrix, and the gradient as a tenth row, four lanes to an entry.

    `columns` is (5, N): matches and their weights, padded to whole vectors with matches of (0, 0) to NaN.
    Returns the number of inliers.
    """
    m, count, size, relative = rows_of(model, 0), 0, columns.shape[1], 1 / threshold**2
    columns_of_m, one = transposed(m), simd.splat(1.0, 4)
    for at in range(0, size, 4):
        p = simd.load(columns, at, 4), simd.load(columns, size + at, 4), one
        q = simd.load(columns, 2 * size + at, 4), simd.load(columns, 3 * size + at, 4), one
        x, y, z = apply(m, p)
        if epipolar:
            u, v, _ = apply(columns_of_m, q)
            scale, error = 1 / (x * x + y * y + u * u + v * v), dot(q, (x, y, z))
            squared = error * error * scale * relative
        else:
            scale = 1 / z
            x, y = x * scale, y * scale
            u, v = x - q[0], y - q[1]
            error = squared = (u * u + v * v) * relative
        fits = squared < 1
        if not simd.bits(fits):
            continue
        count += simd.count_bits(simd.bits(fits))
        scale, weight = simd.where(fits, scale, 0), simd.load(columns, 4 * size + at, 4)
        weight = simd.where(fits, weight / (1 + squared * softness), 0)
        x, y = simd.where(fits, x, 0), simd.where(fits, y, 0)
        u, v = simd.where(fits, u, 0), simd.where(fits, v, 0)
        if epipolar:
            error, q = simd.where(fits, error, 0), (simd.where(fits, q[0], 0), simd.where(fits, q[1], 0), one)
            pull, weight = error * scale, weight * scale
            u, v, x, y = u * pull, v * pull, q[0] - x * pull, q[1] - y * pull
            first = x * p[0] - q[0] * u, x * p[1] - q[0] * v, x
            second = y * p[0] - q[1] * u, y * p[1] - q[1] * v, y
            third = p[0] - u, p[1] - v, one
            a, b, c = times(first, weight), times(second, weight), times(third, weight)
            _add_triangle(sums, 0, first, a)
            _add_block(sums, 27, first, b)
            _add_triangle(sums, 30, second, b)
            _add_block(sums, 54, first, c)
            _add_block(sums, 57, second, c)
            _add_triangle(sums, 60, third, c)
            _add_three(sums, 81, a, error)
            _add_three(sums, 84, b, error)
            _add_three(sums, 87, c, error)
        else:
            p = times(p, scale)
            a = times(p, weight)
            _add_triangle(sums, 0, p, a)
            _add_triangle(sums, 54, p, times(a, -x))
            _add_triangle(sums, 57, p, times(a, -y))
            _add_triangle(sums, 60, p, times(a, x * x + y * y))
            _add_three(sums, 81, a, u)
            _add_three(sums, 84, a, v)
            _add_three(sums, 87, a, -(x * u + y * v))
    return count


@helper
def _entry(sums: Floats, slot: int) -> float:
    return simd.total(simd.load(sums, 4 * slot, 4))


@helper
def take_step(
    model: Floats, epipolar: bool, sums: Floats, penalty: float, ridge: float, normal: Floats, trial: Floats
) -> float:
    """Move the model by the Gauss-Newton step, if that is finite, and return the step's squared length.

    `normal` and `trial` are scratch of 120 and 12 numbers, zero at first.
    """
    # Rows have twelve lanes, of which the tenth is the gradient. For a homography, blocks repeat.
    for i in range(9):
        normal[12 * i + 9] = _entry(sums, 81 + i)
        for j in range(i + 1):
            at = 9 * i + j
            if not epipolar and j >= 3 and i < 6:
                at -= 30
            elif not epipolar and i >= 6 and j < 6 and j % 3 > i % 3:
                at = 9 * (6 + j % 3) + j - j % 3 + i % 3
            normal[12 * i + j] = normal[12 * j + i] = _entry(sums, at)
    trace = 1e-30
    for i in range(9):
        trace += normal[13 * i]
        normal[108 + i], trial[i] = model[i], 0
    if epipolar:
        store_unit(trial, 0, cofactors(rows_of(model, 0)))
    for i in range(9):
        normal[13 * i] += trace * ridge
        fixed = simd.load(normal, 108, 12) * model[i] + simd.load(trial, 0, 12) * trial[i]
        simd.store(normal, 12 * i, simd.load(normal, 12 * i, 12) + fixed * (trace * penalty))
    for pivot in range(9):  # Gauss-Jordan
        row = simd.load(normal, 12 * pivot, 12) * (1 / normal[13 * pivot])
        for i in range(9):
            simd.store(normal, 12 * i, simd.load(normal, 12 * i, 12) - row * normal[12 * i + pivot])
        simd.store(normal, 12 * pivot, row)
    length = 0.0
    for i in range(9):
        trial[i], length = model[i] - normal[12 * i + 9], length + normal[12 * i + 9] ** 2
    for _ in range(3 if epipolar else 0):
        m = rows_of(trial, 0)
        a, b, c = cofactors(m)
        pull = dot(a, m[0]) / (dot(a, a) + dot(b, b) + dot(c, c))
        for j in range(3):
            trial[j], trial[3 + j], trial[6 + j] = (
                m[0][j] - pull * a[j],
                m[1][j] - pull * b[j],
                m[2][j] - pull * c[j],
            )
    if math.isfinite(trial[0] + length):
        store_unit(model, 0, rows_of(trial, 0))
    return length
