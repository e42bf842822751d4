"""Kernels for the Sampson distances of poses. They read the matches by column, four at a time."""

import math

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.triples import (
    Floats,
    Matrix,
    Number,
    Triple,
    apply,
    cross,
    dot,
    plus,
    plus_outer,
    product,
    rows_of,
    times,
    transposed,
)

_LANES = 4


@helper
def _load(columns: Floats, first: int, at: int) -> Triple:
    count = columns.shape[1]
    at += first * count
    x, y = simd.load(columns, at, _LANES), simd.load(columns, at + count, _LANES)
    return x, y, simd.load(columns, at + 2 * count, _LANES)


@helper
def _slopes(columns: Floats, first: int, at: int, line: Triple) -> tuple[Number, Triple]:
    """The squared slope of the epipolar error in one photo, and half its derivative by the line."""
    by_x, by_y = _load(columns, first, at), _load(columns, first + 3, at)
    x, y = dot(by_x, line), dot(by_y, line)
    return x * x + y * y, plus(times(by_x, x), by_y, y)


@helper
def _pose(model: Floats) -> tuple[Matrix, Triple, Matrix]:
    """The rotation, the shift and the transposed essential matrix."""
    rotation, shift = rows_of(model, 0), (model[9], model[10], model[11])
    a, b, c = transposed(rotation)
    return rotation, shift, (cross(shift, a), cross(shift, b), cross(shift, c))


@kernel
def _fill_errors(columns: Floats, models: Floats, slack: float, out: Floats) -> None:
    count = columns.shape[1]
    for model in range(len(models)):
        rotation, shift, backward = _pose(models[model])
        epipole = apply(transposed(rotation), shift)
        for first in range(0, count, _LANES):
            at = min(first, count - _LANES)
            a, b = _load(columns, 4, at), _load(columns, 7, at)
            line = apply(transposed(backward), a)
            length = _slopes(columns, 10, at, apply(backward, b))[0] + _slopes(columns, 16, at, line)[0]
            ahead = (dot(cross(shift, b), line) > -slack * slack) & (dot(b, shift) - dot(a, epipole) > -slack)
            value = dot(b, line)
            simd.store(out, model * count + at, simd.where(ahead, value * value / length, np.inf))


def epipolar_errors(points: Floats, models: Floats, slack: float) -> Floats:
    if len(points) < _LANES:
        return NotImplemented
    out = np.empty((len(models), len(points)))
    _fill_errors(frozen(points.T), frozen(models), slack, out)
    return out


@kernel
def _step(columns: Floats, weights: Floats, damping: float, models: Floats) -> None:
    count, rows, sums, normal = (
        columns.shape[1],
        np.empty(6 * _LANES),
        np.empty(36 * _LANES),
        np.empty((5, 6)),
    )
    lanes = np.empty(_LANES)
    for lane in range(_LANES):
        lanes[lane] = lane
    for index in range(len(models)):
        model = models[index]
        rotation, shift, backward = _pose(model)
        across = cross(shift, (1.0, 0.0, 0.0) if abs(shift[0]) < 0.5 else (0.0, 1.0, 0.0))
        onward = cross(shift, across)
        for i in range(len(sums)):
            sums[i] = 0
        for first in range(0, count, _LANES):
            at = min(first, count - _LANES)  # the last four overlap those before
            a, b, weight = (
                _load(columns, 4, at),
                _load(columns, 7, at),
                simd.load(weights, index * count + at, 4),
            )
            line = apply(transposed(backward), a)
            (near, u), (far, v) = _slopes(columns, 10, at, apply(backward, b)), _slopes(columns, 16, at, line)
            value, scale = dot(b, line), 1 / (near + far)
            # The distance changes with E as p aᵀ + b uᵀ, over its slope.
            p, u = plus(b, v, -value * scale), apply(rotation, times(u, -value * scale))
            a = apply(rotation, a)
            turn = plus(cross(a, cross(p, shift)), cross(u, cross(b, shift)), 1.0)
            move = plus(cross(a, p), cross(u, b), 1.0)
            counts = (weight > 0) & (simd.load(lanes, 0, _LANES) >= first - at) & (scale > 0)
            terms = turn[0], turn[1], turn[2], dot(move, across), dot(move, onward), value
            for i in range(6):
                simd.store(rows, _LANES * i, simd.where(counts, terms[i], 0))
            weight = simd.where(counts, weight * scale, 0)
            for i in range(5):
                weighted = simd.load(rows, _LANES * i, _LANES) * weight
                for j in range(i, 6):
                    to = _LANES * (6 * i + j)
                    term = weighted * simd.load(rows, _LANES * j, _LANES)
                    simd.store(sums, to, simd.load(sums, to, _LANES) + term)
        for i in range(5):
            for j in range(6):
                normal[i, j] = simd.total(simd.load(sums, _LANES * (6 * min(i, j) + max(i, j)), _LANES))
            normal[i, i] += damping * normal[i, i] + 1e-30
        for pivot in range(5):  # Gauss-Jordan
            for j in range(5, pivot - 1, -1):
                normal[pivot, j] /= normal[pivot, pivot]
                for i in range(5):
                    normal[i, j] -= 0 if i == pivot else normal[i, pivot] * normal[pivot, j]
        x, y, z = half = times((normal[0, 5], normal[1, 5], normal[2, 5]), -0.5)
        gain = 2 / (1 + dot(half, half))  # Cayley's rotation
        x, y, z, same = gain * x, gain * y, gain * z, gain - 1
        rotation = product(
            plus_outer(((same, -z, y), (z, same, -x), (-y, x, same)), half, half, gain), rotation
        )
        shift = plus(plus(shift, across, -normal[3, 5]), onward, -normal[4, 5])
        for i in range(3):
            model[3 * i], model[3 * i + 1], model[3 * i + 2] = rotation[i]
            model[9 + i] = shift[i] / math.sqrt(dot(shift, shift))


def step_poses(points: Floats, models: Floats, weights: Floats, damping: float) -> Floats:
    if len(points) < _LANES:
        return NotImplemented
    out = np.array(models, order="C")
    _step(frozen(points.T), frozen(weights), damping, out)
    return out
