"""The kernel of the five-point method. It finds the roots of Nistér's polynomial, in place of eigenvalues."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.triples import (
    Floats,
    Matrix,
    Triple,
    apply,
    cofactors,
    cross,
    dot,
    plus,
    product,
    rows_of,
    times,
    transposed,
)

_ORDER = "xxx yyy xxy xyy xxz wxx yyz wyy xyz wxy xzz wxz wwx yzz wyz wwy zzz wzz wwz www".split()  # noqa: SIM905
# The column of each product of three of (x, y, z, 1).
_COLUMNS = np.array([_ORDER.index("".join(sorted(each))) for each in itertools.product("xyzw", repeat=3)])
# Vectors of no special direction, which complete a basis.
_GENERIC = np.sin(np.arange(36.0) ** 2)
_MAX_STEPS, _TOLERANCE = 60, 1e-13


@helper
def _ray(rays: Floats, sample: int, i: int) -> Triple:
    return rays[sample, i, 0], rays[sample, i, 1], rays[sample, i, 2]


@helper
def _inner(basis: Floats, first: int, second: int) -> float:
    total = simd.load(basis, first, 8) * simd.load(basis, second, 8)
    return simd.total(total) + basis[first + 8] * basis[second + 8]


@helper
def _orthonormalize(basis: Floats) -> None:
    """Gram-Schmidt on nine rows of twelve lanes."""
    for i in range(9):
        for j in range(i):
            along = simd.load(basis, 12 * j, 12) * _inner(basis, 12 * i, 12 * j)
            simd.store(basis, 12 * i, simd.load(basis, 12 * i, 12) - along)
        scale = 1 / math.sqrt(_inner(basis, 12 * i, 12 * i))
        simd.store(basis, 12 * i, simd.load(basis, 12 * i, 12) * scale)


@helper
def _constrain(basis: Floats, columns: NDArray[np.int64], equations: Floats) -> None:
    """Add the ten cubic equations of an essential matrix in the span of the last four rows."""
    for i in range(4):
        for j in range(4):
            first, second = rows_of(basis, 60 + 12 * i), rows_of(basis, 60 + 12 * j)
            square, normal = product(first, transposed(second)), cross(first[0], second[1])
            trace = square[0][0] + square[1][1] + square[2][2]
            for k in range(4):
                third, at = rows_of(basis, 60 + 12 * k), columns[16 * i + 4 * j + k]
                cube = product(square, third)
                for row in range(3):
                    x, y, z = plus(cube[row], third[row], -trace / 2)
                    equations[60 * row + at] += x
                    equations[60 * row + 20 + at] += y
                    equations[60 * row + 40 + at] += z
                equations[180 + at] += dot(normal, third[2])


@helper
def _eliminate(equations: Floats) -> None:
    """Gauss-Jordan on ten rows of twenty."""
    for pivot in range(10):
        best = pivot
        for i in range(pivot, 10):
            best = i if abs(equations[20 * i + pivot]) > abs(equations[20 * best + pivot]) else best
        row = simd.load(equations, 20 * best, 20) * (1 / equations[20 * best + pivot])
        simd.store(equations, 20 * best, simd.load(equations, 20 * pivot, 20))
        for i in range(10):
            simd.store(equations, 20 * i, simd.load(equations, 20 * i, 20) - row * equations[20 * i + pivot])
        simd.store(equations, 20 * pivot, row)


@helper
def _hide_z(equations: Floats, entries: Floats, volume: Floats) -> None:
    """The (9, 5) polynomials in z of a matrix that annuls (x, y, 1), and its determinant; constants first."""
    for row in range(3):
        for column in range(3):
            last, count = 20 * (4 + 2 * row) + (12, 15, 19)[column], 3 + column // 2
            for power in range(5):
                own = equations[last - power] if power < count else 0.0
                entries[3 * row + column, power] = own - (
                    equations[last + 21 - power] if 0 < power <= count else 0.0
                )
    for i in range(11):
        volume[i] = 0
    for row in range(3):
        upper, lower = 3 * ((row + 1) % 3), 3 * ((row + 2) % 3)
        for i in range(4):
            for j in range(4):
                minor = entries[upper, i] * entries[lower + 1, j] - entries[upper + 1, i] * entries[lower, j]
                for k in range(5):
                    volume[i + j + k] += minor * entries[3 * row + 2, k]


@helper
def _evaluate(polynomials: Floats, row: int, degree: int, z: float) -> tuple[float, float]:
    value = slope = 0.0
    for power in range(degree, -1, -1):
        value, slope = value * z + polynomials[row, power], slope * z + value
    return value, slope


@helper
def _find_roots(chain: Floats, roots: Floats) -> int:
    """Those of `chain[10]` between -1 and 1. The roots of each derivative bracket those of the one before."""
    for degree in range(9, 0, -1):
        for power in range(degree + 1):
            chain[degree, power] = (power + 1) * chain[degree + 1, power + 1]
    count = 0
    for degree in range(1, 11):
        roots[count], brackets, count, left = 1.0, count + 1, 0, -1.0
        before = _evaluate(chain, degree, degree, left)[0]
        for i in range(brackets):
            right = roots[i]
            after = _evaluate(chain, degree, degree, right)[0]
            if before * after < 0:
                low, high, z = left, right, (left + right) / 2
                for _ in range(_MAX_STEPS):  # Newton's method, or bisection where that leaves the bracket
                    value, slope = _evaluate(chain, degree, degree, z)
                    low, high = (z, high) if value * before > 0 else (low, z)
                    step = value / slope
                    z = z - step if low <= z - step <= high else (low + high) / 2
                    if step * step < _TOLERANCE**2 or (degree < 10 and step * step < _TOLERANCE):
                        break
                roots[count], count = z, count + 1
            left, before = right, after
    return count


@helper
def _longest(m: Matrix) -> Triple:
    """The longest row, with length 1."""
    row = m[0] if dot(m[0], m[0]) >= dot(m[1], m[1]) else m[1]
    row = row if dot(row, row) >= dot(m[2], m[2]) else m[2]
    return times(row, 1 / math.sqrt(dot(row, row)))


@helper
def _decompose(essential: Matrix, a: Floats, b: Floats, sample: int, slack: float, out: Floats) -> bool:
    """Whether a pose of this matrix puts the five points ahead."""
    minors, (x, y, z) = cofactors(essential), transposed(essential)
    shift = _longest(transposed(minors))
    twist, total = transposed((cross(shift, x), cross(shift, y), cross(shift, z))), 0.0
    for i in range(5):
        out[i] = -dot(apply(twist, _ray(a, sample, i)), _ray(b, sample, i))
        total += out[i]
    sign, size, ahead, parallax = math.copysign(1.0, total), 0.0, True, 0.0
    rotation = (
        plus(minors[0], twist[0], -sign),
        plus(minors[1], twist[1], -sign),
        plus(minors[2], twist[2], -sign),
    )
    for i in range(5):
        out[5 + i] = dot(plus(_ray(b, sample, i), apply(rotation, _ray(a, sample, i)), -1.0), shift)
        parallax += out[5 + i]
    forward = -1.0 if parallax < 0 else 1.0
    for i in range(5):
        ahead &= (forward * out[5 + i] > -slack) & (sign * out[i] > -slack * slack)
    for i in range(3):
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = rotation[i]
        out[9 + i], size = forward * shift[i], size + dot(rotation[i], rotation[i])
    return ahead and abs(size - 3) < 1e-6


@kernel
def _solve(a: Floats, b: Floats, slack: float, out: Floats) -> int:
    basis, equations, entries, volume = np.empty(108), np.empty(200), np.empty((9, 5)), np.empty(11)
    chain, roots, matrix, found = np.empty((11, 11)), np.empty(11), np.empty(12), 0
    for sample in range(len(a)):
        for i in range(9):
            for j in range(12):
                value = 0.0
                if j < 9:
                    value = b[sample, i, j // 3] * a[sample, i, j % 3] if i < 5 else _GENERIC[9 * i - 45 + j]
                basis[12 * i + j] = value
        for i in range(200):
            equations[i] = 0
        _orthonormalize(basis)
        _constrain(basis, _COLUMNS, equations)
        _eliminate(equations)
        _hide_z(equations, entries, volume)
        first = found
        for inverted in range(2):  # the roots beyond 1 are the reciprocals of the reversed polynomial's
            for i in range(11):
                chain[10, i] = volume[10 - i if inverted else i]
            for root in range(_find_roots(chain, roots)):
                z = 1 / roots[root] if inverted else roots[root]
                for i in range(9):
                    matrix[i] = _evaluate(entries, i, 4, z)[0]
                x, y, w = _longest(cofactors(rows_of(matrix, 0)))
                mixed = simd.load(basis, 60, 12) * x + simd.load(basis, 72, 12) * y
                mixed = mixed + (simd.load(basis, 84, 12) * z + simd.load(basis, 96, 12)) * w
                simd.store(matrix, 0, mixed * math.sqrt(2 / (x * x + y * y + w * w * (z * z + 1))))
                if _decompose(rows_of(matrix, 0), a, b, sample, slack, matrix):
                    at, found = found, found + 1
                    while at > first and out[at - 1, 0] > matrix[0]:
                        simd.store(out, 12 * at, simd.load(out, 12 * at - 12, 12))
                        at -= 1
                    simd.store(out, 12 * at, simd.load(matrix, 0, 12))
    return found


def five_point(a: Floats, b: Floats, slack: float) -> Floats:
    out = np.empty((20 * len(a), 12))
    return out[: _solve(frozen(a), frozen(b), slack, out)]
