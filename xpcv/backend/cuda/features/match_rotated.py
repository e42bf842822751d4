"""Launchers for `features._match_rotated`."""

import math

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import launch_each, zeros


def correlate_turned(padded: Array, choices: Array, bank: Array) -> Array:
    out, total = zeros((*choices.shape, 2), "float32", padded), math.prod(choices.shape)
    arguments = padded, choices, bank, out, total, *choices.shape[1:], bank.shape[2]
    launch_each("features.match_rotated.score_turned", 32 * total, *arguments)
    return out
