"""The kernel for the normal equations of ellipses."""

import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import frozen, kernel


@kernel
def _sum_equations(models: NDArray, feet: NDArray, weights: NDArray, out: NDArray) -> None:
    row = np.empty(6)
    for model in range(len(models)):
        a, b, angle = models[model, 2], models[model, 3], models[model, 4]
        turn_cos, turn_sin = math.cos(angle), math.sin(angle)
        for point in range(weights.shape[1]):
            cos, sin, weight = (
                feet[1, model, point],
                feet[2, model, point],
                weights[model % len(weights), point],
            )
            scale = 1 / math.sqrt((b * cos) ** 2 + (a * sin) ** 2)
            u, v = b * cos * scale, a * sin * scale
            row[0], row[1] = u * turn_cos - v * turn_sin, u * turn_sin + v * turn_cos
            row[2], row[3], row[4], row[5] = (
                u * cos,
                v * sin,
                v * a * cos - u * b * sin,
                feet[0, model, point],
            )
            for i in range(5):
                for j in range(6):
                    out[model, i, j] += weight * row[i] * row[j]


def ellipse_equations(models: NDArray, feet: tuple[NDArray, ...], weights: NDArray) -> NDArray:
    _sum_equations(frozen(models), np.array(feet), frozen(weights), out := np.zeros((len(models), 5, 6)))
    return out
