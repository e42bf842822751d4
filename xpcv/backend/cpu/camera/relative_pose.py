"""Kernels for the Sampson distances of poses. They read the matches by column, so that loops vectorise."""

import math

import numpy as np

from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.triples import Floats


@helper
def _combine(weights: Floats, columns: Floats, out: Floats) -> None:
    """The sum of nine weighted columns."""
    a, b, c, d, e, f, g, h, i = weights[:9]
    for at in range(len(out)):
        top = a * columns[0, at] + b * columns[1, at] + c * columns[2, at] + d * columns[3, at]
        out[at] = (
            top
            + e * columns[4, at]
            + f * columns[5, at]
            + g * columns[6, at]
            + h * columns[7, at]
            + i * columns[8, at]
        )


@kernel
def _fill_errors(columns: Floats, forms: Floats, slack: float, out: Floats) -> None:
    terms = np.empty((7, columns.shape[1]))
    for model in range(len(forms)):
        form, line = forms[model], out[model]
        if math.isnan(form[0]):
            line[:] = np.inf
            continue
        for term in range(5):
            _combine(form, columns[10 + 9 * term :], terms[term])
        _combine(form[9:], columns[10:], terms[5])
        _combine(form[18:], columns[4:], terms[6])
        for at in range(len(line)):
            length = terms[1, at] ** 2 + terms[2, at] ** 2 + terms[3, at] ** 2 + terms[4, at] ** 2
            error = terms[0, at] ** 2 / length
            line[at] = error if (terms[5, at] > -slack * slack) & (terms[6, at] > -slack) else np.inf


def epipolar_errors(points: Floats, forms: Floats, slack: float) -> Floats:
    out = np.empty((len(forms), len(points)))
    _fill_errors(frozen(points.T), frozen(forms), slack, out)
    return out


@kernel
def _fill_rows(columns: Floats, changes: Floats, out: Floats) -> None:
    count = columns.shape[1]
    slopes, ratio, scale = np.empty((2, 4, count)), np.empty(count), np.empty(count)
    for model in range(len(changes)):
        for row in range(5, -1, -1):
            line, own, last = out[model, row], slopes[1 if row == 5 else 0], slopes[1]
            _combine(changes[model, row], columns[10:], line)
            for term in range(4):
                _combine(changes[model, row], columns[19 + 9 * term :], own[term])
            if row == 5:
                for at in range(count):
                    inverse = 1 / (last[0, at] ** 2 + last[1, at] ** 2 + last[2, at] ** 2 + last[3, at] ** 2)
                    ratio[at], scale[at] = line[at] * inverse, math.sqrt(inverse)
                line *= scale
                continue
            for at in range(count):
                growth = own[0, at] * last[0, at] + own[1, at] * last[1, at]
                growth += own[2, at] * last[2, at] + own[3, at] * last[3, at]
                line[at] = (line[at] - growth * ratio[at]) * scale[at]


def epipolar_rows(points: Floats, changes: Floats) -> Floats:
    out = np.empty((len(changes), 6, len(points)))
    _fill_rows(frozen(points.T), frozen(changes), out)
    return out
