"""Fit lines, planes, circles and affine transforms to the moments of weighted rows."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper, leaf_routine, routine
from xpcv.backend.cpu.common.triples import (
    Floats,
    Matrix,
    Triple,
    apply,
    cofactors,
    dot,
    plus,
    plus_outer,
    product,
    times,
    transposed,
)
from xpcv.backend.models import AFFINE, CIRCLE, FLAT, KernelModel

# The kind, variant, dimensions, sample size and least relative variance.
Form: TypeAlias = tuple[int, int, int, int, float]
# The two sides' means; and the covariances of the first, of the second with the first, and of the second.
Moments: TypeAlias = tuple[Triple, Triple, Matrix, Matrix, Matrix]

SCRATCH = 32  # the numbers that `solve_rows` works in
_TRANSLATION, _SIMILARITY, _LINEAR = 0, 2, 3
_ZERO = 0.0, 0.0, 0.0
_MAX_SWEEPS, _ROUNDING = 30, 1e-17


def form_of(estimator: KernelModel) -> Form:
    e = estimator
    return e.kind or 0, e.variant, e.dimensions, e.sample_size, e.tolerances.min_variance


@routine
def weighted_rows(weights: Floats) -> tuple[NDArray[np.int64], Floats]:
    """The rows that have any weight, and their weights."""
    rows, kept, count = np.empty(len(weights), np.int64), np.empty(len(weights)), 0
    for row in range(len(weights)):
        rows[np.uint64(count)], kept[np.uint64(count)] = row, weights[row]
        count += weights[row] != 0
    return rows[:count], kept[:count]


@helper
def _terms(points: Floats, row: int, kind: int, size: int) -> tuple[Triple, Triple]:
    """Both sides of a row in 3-D. A circle's third coordinate is x² + y² (Kåsa)."""
    x, y = points[row, 0], points[row, 1]
    z = points[row, 2] if size == 3 else x * x + y * y if kind == CIRCLE else 0.0
    if kind != AFFINE:
        return (x, y, z), _ZERO
    return (x, y, z), (points[row, 3], points[row, 4], points[row, 5])


@helper
def moments(
    points: Floats, rows: NDArray[np.int64], weights: Floats, count: int, kind: int, size: int
) -> Moments:
    """Of the first `count` of some rows. Sums are taken about the first, so that little cancels."""
    origins = _terms(points, rows[0], kind, size)
    total, first, second = 0.0, _ZERO, _ZERO
    source = mixed = destination = _ZERO, _ZERO, _ZERO
    for i in range(count):
        (p, q), weight = _terms(points, np.uint64(rows[i]), kind, size), weights[i]
        p = plus(p, origins[0], -1.0)
        total, first, source = total + weight, plus(first, p, weight), plus_outer(source, p, p, weight)
        if kind == AFFINE:
            q = plus(q, origins[1], -1.0)
            second, mixed = plus(second, q, weight), plus_outer(mixed, q, p, weight)
            destination = plus_outer(destination, q, q, weight)
    scale = 1 / total
    return (
        plus(origins[0], first, scale),
        plus(origins[1], second, scale),
        _scaled(plus_outer(source, first, first, -scale), scale),
        _scaled(plus_outer(mixed, second, first, -scale), scale),
        _scaled(plus_outer(destination, second, second, -scale), scale),
    )


@helper
def _planar_moments(points: Floats, rows: NDArray[np.int64], weights: Floats, count: int) -> Moments:
    """`moments` of matches in 2-D, each of which is one vector."""
    origin, total = simd.load(points, 4 * rows[0], 4), 0.0
    sums = by_x = by_y = by_u = by_v = simd.splat(0.0, 4)
    for i in range(count):
        row = simd.load(points, 4 * rows[i], 4) - origin
        weighted, total = row * weights[i], total + weights[i]
        by_x, by_y, sums = by_x + weighted * row[0], by_y + weighted * row[1], sums + weighted
        by_u, by_v = by_u + weighted * row[2], by_v + weighted * row[3]
    scale = 1 / total
    mean = sums * scale
    x, y = by_x * scale - mean * mean[0], by_y * scale - mean * mean[1]
    u, v, mean = by_u * scale - mean * mean[2], by_v * scale - mean * mean[3], mean + origin
    return (mean[0], mean[1], 0.0), (mean[2], mean[3], 0.0), _block(x, y, 0), _block(u, v, 0), _block(u, v, 2)


@helper
def _block(top: simd.Vector, bottom: simd.Vector, lane: int) -> Matrix:
    return (top[lane], top[lane + 1], 0.0), (bottom[lane], bottom[lane + 1], 0.0), _ZERO


@helper
def _scaled(m: Matrix, factor: float) -> Matrix:
    return times(m[0], factor), times(m[1], factor), times(m[2], factor)


@helper
def _trace(m: Matrix) -> float:
    return m[0][0] + m[1][1] + m[2][2]


@helper
def _leading(m: Matrix, size: int, corner: float) -> Matrix:
    """The first rows and columns, with `corner` on the rest of the diagonal."""
    if size == 3:
        return m
    if size == 2:
        return (m[0][0], m[0][1], 0.0), (m[1][0], m[1][1], 0.0), (0.0, 0.0, corner)
    return (m[0][0], 0.0, 0.0), (0.0, corner, 0.0), (0.0, 0.0, corner)


@helper
def _inverse(m: Matrix) -> Matrix:
    minors = cofactors(m)
    return _scaled(transposed(minors), 1 / dot(minors[0], m[0]))


@helper
def _spans(scatter: Matrix, span: int, floor: float) -> bool:
    """Where it matters, the ratios of a matrix's invariants are its eigenvalues."""
    trace, minors = _trace(scatter), cofactors(scatter)
    least, pairs = floor * (trace + floor), _trace(minors)
    return (
        trace > least
        and (span < 2 or pairs > least * trace)
        and (span < 3 or dot(minors[0], scatter[0]) > least * pairs)
    )


@leaf_routine
def diagonalize(m: Floats, size: int) -> int:
    """Jacobi's method on a symmetric matrix with rows four apart. Returns the row of the least eigenvalue.

    The eigenvectors come as rows of a second such matrix after it.
    """
    pitch, area, step = 4, 16, 5
    for i in range(area):
        m[area + i] = 0
    for i in range(size):
        m[area + step * i] = 1
    for _ in range(_MAX_SWEEPS):
        settled = True
        for q in range(size):
            for p in range(q):
                off, gap = m[pitch * p + q], (m[step * q] - m[step * p]) / 2
                if abs(off) > _ROUNDING * (abs(m[step * p]) + abs(m[step * q])):
                    settled, tangent = (
                        False,
                        off / (gap + math.copysign(math.sqrt(gap * gap + off * off), gap)),
                    )
                    cosine = 1 / math.sqrt(1 + tangent * tangent)
                    sine, diagonal = (
                        tangent * cosine,
                        (m[step * p] - tangent * off, m[step * q] + tangent * off),
                    )
                    for i in range(size):
                        for at in (i, area + i):
                            a, b = m[at + pitch * p], m[at + pitch * q]
                            m[at + pitch * p], m[at + pitch * q] = (
                                cosine * a - sine * b,
                                sine * a + cosine * b,
                            )
                    for i in range(size):
                        m[pitch * i + p], m[pitch * i + q] = m[pitch * p + i], m[pitch * q + i]
                    m[step * p], m[step * q], m[pitch * p + q], m[pitch * q + p] = (
                        diagonal[0],
                        diagonal[1],
                        0,
                        0,
                    )
        if settled:
            break
    least = 0
    for i in range(size):
        least = i if m[step * i] < m[step * least] else least
    return least


@helper
def store(out: Floats, m: Matrix, pitch: int, size: int) -> None:
    for i in range(size):
        for j in range(size):
            out[pitch * i + j] = m[i][j]


@helper
def _rotation(m: Matrix, size: int, scratch: Floats) -> Matrix:
    """The nearest; in 3-D through the quaternion that is an eigenvector (Horn 1987)."""
    if size == 2:
        x, y = m[0][0] + m[1][1], m[1][0] - m[0][1]
        scale = 1 / math.sqrt(x * x + y * y)
        return (x * scale, -y * scale, 0.0), (y * scale, x * scale, 0.0), _ZERO
    for i in range(3):
        scratch[12 + i] = scratch[4 * i + 3] = m[(i + 1) % 3][(i + 2) % 3] - m[(i + 2) % 3][(i + 1) % 3]
        for j in range(3):
            scratch[4 * i + j] = (i == j) * _trace(m) - m[i][j] - m[j][i]
    scratch[15] = -_trace(m)
    at = 16 + 4 * diagonalize(scratch, size + 1)
    (x, y, z), w = (scratch[at], scratch[at + 1], scratch[at + 2]), scratch[at + 3]
    c, (a, b, d) = 2 * w * w - 1, times((x, y, z), 2 * w)
    return plus_outer(((c, -d, b), (d, c, -a), (-b, a, c)), (x, y, z), (x, y, z), 2.0)


@helper
def thinnest_direction(xx: float, xy: float, yy: float) -> Triple:
    gap = (xx - yy) / 2
    far = abs(gap) + math.sqrt(gap * gap + xy * xy) or 1.0
    return times((-xy, far, 0.0) if gap > 0 else (far, -xy, 0.0), 1 / math.sqrt(xy * xy + far * far))


@helper
def _fit_flat(mean: Triple, scatter: Matrix, form: Form, scratch: Floats, out: Floats) -> bool:
    _, vertical, size, _, floor = form
    if not _spans(_leading(scatter, size - vertical, 0.0), size - 1, floor):
        return False
    if vertical:
        a, b, _ = apply(_inverse(_leading(scatter, size - 1, 1.0)), scatter[size - 1])
        normal = (-a, 1.0, 0.0) if size == 2 else (-a, -b, 1.0)
    elif size == 2:
        normal = thinnest_direction(scatter[0][0], scatter[0][1], scatter[1][1])
    else:
        store(scratch, scatter, 4, size)
        at = 16 + 4 * diagonalize(scratch, size)
        normal = scratch[at], scratch[at + 1], scratch[at + 2]
    out[0], out[1], out[2] = normal
    out[size] = dot(normal, mean)
    return True


@helper
def _fit_circle(mean: Triple, scatter: Matrix, floor: float, out: Floats) -> bool:
    planar = _leading(scatter, 2, 0.0)
    if not cofactors(planar)[2][2] > floor * _trace(planar) ** 2:
        return False
    x, y, _ = times(apply(_inverse(_leading(scatter, 2, 1.0)), scatter[2]), 0.5)
    out[0], out[1], out[2] = x, y, math.sqrt(_trace(planar) + (mean[0] - x) ** 2 + (mean[1] - y) ** 2)
    return True


@helper
def _fit_affine(found: Moments, form: Form, scratch: Floats, out: Floats) -> bool:
    (_, variant, size, sample_size, floor), (first, second, source, mixed, destination) = form, found
    linear = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    if variant != _TRANSLATION:
        if not (_spans(source, sample_size - 1, floor) and _spans(destination, sample_size - 1, floor)):
            return False
        linear = (
            product(mixed, _inverse(_leading(source, size, 1.0)))
            if variant == _LINEAR
            else _rotation(mixed, size, scratch)
        )
    if variant == _SIMILARITY:
        linear = _scaled(
            linear,
            (dot(linear[0], mixed[0]) + dot(linear[1], mixed[1]) + dot(linear[2], mixed[2])) / _trace(source),
        )
    shift, square = plus(second, apply(linear, first), -1.0), _leading(linear, size, 1.0)
    if not (abs(dot(cofactors(square)[0], square[0])) > 0 and math.isfinite(dot(shift, shift))):
        return False
    store(out, linear, size + 1, size)
    for i in range(size):
        out[(size + 1) * i + size], out[(size + 1) * size + i] = shift[i], 0
    out[-1] = 1
    return True


@leaf_routine
def solve_rows(
    points: Floats,
    rows: NDArray[np.int64],
    weights: Floats,
    count: int,
    form: Form,
    scratch: Floats,
    out: Floats,
) -> bool:
    """Whether the first `count` of some rows determine a model. If not, `out` is left as it is."""
    kind, size = form[0], form[2]
    if kind == AFFINE:
        found = (
            _planar_moments(points, rows, weights, count)
            if size == 2
            else moments(points, rows, weights, count, AFFINE, 3)
        )
        return _fit_affine(found, form, scratch, out)
    mean, _, scatter, _, _ = moments(points, rows, weights, count, min(kind, CIRCLE), size)
    return (
        _fit_flat(mean, scatter, form, scratch, out)
        if kind == FLAT
        else _fit_circle(mean, scatter, form[4], out)
    )


@leaf_routine
def improve_rows(
    points: Floats,
    rows: NDArray[np.int64],
    weights: Floats,
    count: int,
    form: Form,
    scratch: Floats,
    model: Floats,
) -> bool:
    """`solve_rows`, but for a circle, which takes a Gauss-Newton step."""
    if form[0] != CIRCLE:
        return solve_rows(points, rows, weights, count, form, scratch, model)
    normal, target = (_ZERO, _ZERO, _ZERO), _ZERO
    for i in range(count):
        x, y = points[rows[i], 0] - model[0], points[rows[i], 1] - model[1]
        length = math.sqrt(x * x + y * y)
        jacobian = (x / length, y / length, 1.0) if length else (0.0, 0.0, 1.0)
        normal, target = (
            plus_outer(normal, jacobian, jacobian, weights[i]),
            plus(target, jacobian, weights[i] * (length - model[2])),
        )
    step = apply(_inverse(normal), target)
    if not math.isfinite(dot(step, step)):
        return False
    model[0], model[1], model[2] = plus((model[0], model[1], model[2]), step, 1.0)
    return True
