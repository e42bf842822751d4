"""The launcher that correlates each window with its own rotation of a template."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import Argument, launch_each, zeros


def correlate_rotated(padded: Array, choices: Array, bank: Array) -> Array:
    out, total = zeros((*choices.shape, 2), "float32", padded), math.prod(choices.shape)
    arguments: tuple[Argument, ...] = padded, choices, bank, out, total, *choices.shape[1:], bank.shape[2]
    launch_each("features.match_rotated.score_rotated", 32 * total, *arguments)
    return out
