"""The whole-pixel shift between planes, from the phase of their cross spectrum (Kuglin and Hines, 1975)."""

import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import namespace, to_numpy
from xpcv.backend.dtypes import finite
from xpcv.backend.primitives import fast_length, host_step_if_small
from xpcv.filters._separable import blur_planes, filter_planes
from xpcv.filters._taps import gaussian_taps

_BACKGROUND = 3.0  # the blur whose removal lets borders and masks end without a step
_GRAIN = 1.0
# Chance gives many peaks of nearly one height.
_MIN_LEAD = 1.5
_NOISE_FLOOR = 0.1
_MIN_ECHO = 0.5  # of the plain correlation at the peak: stripes and lattices reach it at other shifts too


class Peak(NamedTuple):
    """Which of the moving planes correlates best, at what shift, and how many times better than elsewhere.

    `echoes` are other shifts that may fit as well, which whitening hides. One may be the peak's own, since
    on a smooth pattern the plain correlation is highest a few pixels away.
    """

    plane: int
    x: int
    y: int
    lead: float
    echoes: list[tuple[int, int]]

    @property
    def is_distinct(self) -> bool:
        return self.lead > _MIN_LEAD


def _detail(planes: Array) -> Array:
    """(B, H, W) planes without their background and their finest grain, and 0 where they are unknown."""
    xp, count, taps = namespace(planes), planes.shape[0], gaussian_taps(_BACKGROUND)
    both = xp.concat([finite(planes), xp.astype(xp.isfinite(planes), planes.dtype)])
    both = filter_planes(both, taps, taps, "constant")
    taper = both[count:, ...]
    for _ in range(4):  # near a border the background is seen from one side, and is wrong on a slope
        taper = taper * taper
    detail = blur_planes(finite(planes - both[:count, ...] / both[count:, ...]) * taper, _GRAIN)
    return detail / (xp.max(xp.abs(detail)) + 1e-30)


@host_step_if_small
def find_peak(moving: Array, fixed: Array) -> Peak:
    """For (B, h, w) planes and one (1, H, W), NaN where unknown. Padding keeps shifts from wrapping."""
    xp, moving, fixed = namespace(moving), _detail(moving), _detail(fixed)
    size = [fast_length(moving.shape[axis] + fixed.shape[axis]) for axis in (1, 2)]
    first, second = (xp.fft.rfftn(each, s=size, axes=(1, 2)) for each in (moving, fixed))
    cross = second * xp.conj(first)
    power = xp.abs(cross)
    # Frequencies far weaker than the mean hold noise, which whitening must not raise.
    white = cross * (1 / (power + _NOISE_FLOOR * xp.mean(power, axis=(1, 2), keepdims=True) + 1e-30))
    surfaces = xp.fft.irfftn(white, s=size, axes=(1, 2))
    plane, place = divmod(int(xp.argmax(xp.reshape(surfaces, (-1,)))), math.prod(size))
    both = xp.stack([surfaces[plane, ...], xp.fft.irfftn(cross[plane, ...], s=size, axes=(0, 1))])
    (y, x), around = divmod(place, size[1]), both
    for axis in (1, 2):
        around = xp.maximum(around, xp.maximum(xp.roll(around, 1, axis=axis), xp.roll(around, -1, axis=axis)))
    rivals = xp.where(both == around, both, 0.0)
    rivals[:, max(y - 1, 0) : min(y + 2, size[0]), max(x - 1, 0) : min(x + 2, size[1])] = 0.0
    rivals = xp.reshape(rivals, (2, -1))
    others, loudest = xp.max(rivals, axis=1), xp.argmax(rivals[1, :])
    rest = xp.where(rivals[1, :] < others[1], rivals[1, :], 0.0)
    heights, others, *echoes = to_numpy((both[:, y, x], others, loudest, xp.argmax(rest), xp.max(rest)))

    def shift(at: int) -> tuple[int, int]:
        y, x = divmod(at, size[1])
        return x - size[1] * (x >= fixed.shape[2]), y - size[0] * (y >= fixed.shape[1])

    lead = float(heights[0] / max(others[0], 1e-30))
    loud = [at for at, height in ((echoes[0], others[1]), echoes[1:]) if height > _MIN_ECHO * heights[1]]
    return Peak(plane, *shift(place), lead, [shift(int(at)) for at in loud])
