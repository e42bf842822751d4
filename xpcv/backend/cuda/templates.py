"""The launcher of rotation-free correlation. Plain correlation is left to its body, which runs on cuFFT."""

import math

from xpcv.backend.arrays import Array
from xpcv.backend.cuda.launcher import launch_each, zeros


def correlate_turned(padded: Array, choices: Array, bank: Array) -> Array:
    out, total = zeros((*choices.shape, 2), "float32", padded), math.prod(choices.shape)
    arguments = padded, choices, bank, out, total, *choices.shape[1:], bank.shape[2]
    launch_each("templates.score_turned", 32 * total, *arguments)
    return out
