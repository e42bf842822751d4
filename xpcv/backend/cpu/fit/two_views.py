"""The minimal solvers of homographies and fundamental matrices."""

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
def _basis(corners: Matrix, fourth: Triple, min_area: float) -> tuple[Matrix, Triple, Number, Number]:
    """Of one sample, or a vector of them."""
    inverse = cofactors(corners)
    (a, b, c), whole = apply(inverse, fourth), dot(inverse[0], corners[0])
    sound = (abs(a) > min_area) & (abs(b) > min_area) & (abs(c) > min_area) & (abs(whole) > min_area)
    return inverse, (a, b, c), whole, sound


@helper
def _corners(points: Floats, rows: NDArray[np.int64], side: int) -> Matrix:
    return _point(points, rows[0], side), _point(points, rows[1], side), _point(points, rows[2], side)


@helper
def _scaled_rows(m: Matrix, factors: Triple) -> Matrix:
    return times(m[0], factors[0]), times(m[1], factors[1]), times(m[2], factors[2])


@helper
def _reciprocals(a: Triple) -> Triple:
    """Up to a common factor."""
    return a[1] * a[2], a[0] * a[2], a[0] * a[1]


@helper
def eight_matches(points: Floats, row: int) -> tuple[simd.Vector, simd.Vector, simd.Vector, simd.Vector]:
    rows = simd.load(points, 4 * row, 32)
    x, y = simd.strided(rows, 0, 4), simd.strided(rows, 1, 4)
    return x, y, simd.strided(rows, 2, 4), simd.strided(rows, 3, 4)


@helper
def _eight_pairs(samples: Floats, slot: int, at: int) -> tuple[Triple, Triple]:
    (x, y, u, v), one = eight_matches(samples, slot * samples.shape[1] + at), simd.splat(1.0, 8)
    return (x, y, one), (u, v, one)


@helper
def four_point(samples: Floats, min_area: float, out: Floats, at: int) -> int:
    """Solve eight of N samples, whose matches are (4, N, 4), into columns of (10, N) `out`.

    A column is a model of any length, and that length squared. Returns a bit for each that is sound.
    """
    p, q = _eight_pairs(samples, 0, at), _eight_pairs(samples, 1, at)
    r, s = _eight_pairs(samples, 2, at), _eight_pairs(samples, 3, at)
    corners = p[1], q[1], r[1]
    inverse, before, first, sound = _basis((p[0], q[0], r[0]), s[0], min_area)
    _, after, second, also_sound = _basis(corners, s[1], min_area)
    a, b, c = _reciprocals(before)
    m = product(transposed(corners), _scaled_rows(inverse, (a * after[0], b * after[1], c * after[2])))
    for i in range(3):
        for j in range(3):
            simd.store(out, (3 * i + j) * out.shape[1] + at, m[i][j])
    squares = dot(m[0], m[0]) + dot(m[1], m[1]) + dot(m[2], m[2])
    simd.store(out, 9 * out.shape[1] + at, squares)
    a, b, c = times((before[0] * after[0], before[1] * after[1], before[2] * after[2]), first * second)
    return simd.bits(sound & also_sound & (a > 0) & (b > 0) & (c > 0) & (squares < np.inf))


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
    right, before, _, sound = _basis(_corners(points, rows, 0), _point(points, rows[3], 0), min_area)
    left, after, _, also_sound = _basis(_corners(points, rows, 2), _point(points, rows[3], 2), min_area)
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
