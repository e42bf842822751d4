"""Vectors of three numbers as tuples, and 3×3 matrices as tuples of rows, which stay in registers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import helper
from xpcv.backend.cpu.common.simd import Vector

Floats: TypeAlias = NDArray[np.float64]
# One number, or one for each of several points.
Number: TypeAlias = float | Vector
Triple: TypeAlias = tuple[Number, Number, Number]
Matrix: TypeAlias = tuple[Triple, Triple, Triple]


@helper
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def dot(a: Triple, b: Triple) -> Number:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def times(a: Triple, factor: Number) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def plus(a: Triple, b: Triple, factor: Number) -> Triple:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@helper
def plus_outer(m: Matrix, a: Triple, b: Triple, factor: Number) -> Matrix:
    return plus(m[0], b, a[0] * factor), plus(m[1], b, a[1] * factor), plus(m[2], b, a[2] * factor)


@helper
def apply(m: Matrix, v: Triple) -> Triple:
    return dot(m[0], v), dot(m[1], v), dot(m[2], v)


@helper
def transposed(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@helper
def product(a: Matrix, b: Matrix) -> Matrix:
    columns = transposed(b)
    return apply(columns, a[0]), apply(columns, a[1]), apply(columns, a[2])


@helper
def cofactors(m: Matrix) -> Matrix:
    return cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1])


@helper
def rows_of(models: Floats, at: int) -> Matrix:
    m = models
    return (m[at], m[at + 1], m[at + 2]), (m[at + 3], m[at + 4], m[at + 5]), (m[at + 6], m[at + 7], m[at + 8])
