"""Telling what JPEG leaves of noise from objects.

It flattens most blocks of a plain field. The few that keep a ripple or a step then stand far out of the rest.
"""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.dtypes import finite

_BLOCK = 8
# Steps between blocks have this many times the energy of those within them; with the second, blocks are flat.
_BLOCKY, _FLAT = 3.0, 30.0
_BOTH_WAYS = 0.75  # ripples reach this fraction as far to the other side
_MAX_COHERENCE = 0.25  # the correlation of neighbouring blocks, which larger things exceed
_MAX_REACH = 0.8  # of the brightest value: a mask or a drawing that keeps to the grid has more contrast


def _steps(gray: Array, phase: int) -> float:
    """The energy of the steps that follow every eighth row and column."""
    xp, before, after = namespace(gray), slice(phase, -1, _BLOCK), slice(phase + 1, None, _BLOCK)
    steps = gray[after, :] - gray[before, :], gray[:, after] - gray[:, before]
    return sum(float(xp.sum(xp.astype(finite(each), xp.float64) ** 2)) for each in steps)


def is_jpeg_noise(gray: Array, pixels: Array) -> bool:
    """Whether all the detail of an (H, W) view of some `pixels` is single blocks that step or ripple."""
    xp, (rows, columns) = namespace(gray), (side // _BLOCK for side in gray.shape)
    between, within = _steps(gray, _BLOCK - 1), (_steps(gray, 1) + _steps(gray, 3)) / 2
    if min(rows, columns) < 4 or not between > _BLOCKY * within:
        return False
    known = xp.isfinite(gray)
    detail = finite(gray - xp.mean(gray[known]))
    blocks = xp.reshape(detail[: rows * _BLOCK, : columns * _BLOCK], (rows, _BLOCK, columns, _BLOCK))
    means = xp.mean(blocks, axis=(1, 3))
    shared = xp.mean(means[1:, :] * means[:-1, :]) + xp.mean(means[:, 1:] * means[:, :-1])
    reaches = float(xp.max(detail)), -float(xp.min(detail))
    if shared > 2 * _MAX_COHERENCE * xp.mean(detail**2):
        return False
    if between < _FLAT * within and min(reaches) < _BOTH_WAYS * max(reaches):
        return False
    own = namespace(pixels)  # `gray` may be a copy on the host
    brightest = own.max(finite(own.astype(pixels, own.float32)))
    return max(reaches) < _MAX_REACH * float(brightest)
