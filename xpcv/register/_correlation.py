"""The whole-pixel shift between planes, from the phase of their cross spectrum (Kuglin and Hines, 1975)."""

import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.dtypes import finite
from xpcv.backend.primitives import fast_length
from xpcv.filters import gaussian

_BACKGROUND = 3.0  # the blur whose removal lets borders and masks end without a step
# Chance gives many peaks of nearly one height, and so do stripes and lattices.
_MIN_LEAD = 1.5
_NOISE_FLOOR = 0.1


class Peak(NamedTuple):
    """Which of the moving planes correlates best, at what shift, and how many times better than elsewhere."""

    plane: int
    x: int
    y: int
    lead: float

    @property
    def is_distinct(self) -> bool:
        return self.lead > _MIN_LEAD


def detail(planes: Array) -> Array:
    """(B, H, W) planes without their background, and 0 where they are unknown."""
    xp = namespace(planes)
    both = xp.stack([finite(planes), xp.astype(xp.isfinite(planes), planes.dtype)])
    both = gaussian(both, _BACKGROUND, border="constant", channel_axis=None)
    taper = both[1, ...]
    for _ in range(4):  # near a border the background is seen from one side, and is wrong on a slope
        taper = taper * taper
    return finite(planes - both[0, ...] / both[1, ...]) * taper


def find_peak(moving: Array, fixed: Array) -> Peak:
    """For the `detail` of (B, h, w) planes and of one (1, H, W). Padding keeps shifts from wrapping."""
    xp = namespace(moving)
    size = [fast_length(moving.shape[axis] + fixed.shape[axis]) for axis in (1, 2)]
    first, second = (xp.fft.rfftn(each, s=size, axes=(1, 2)) for each in (moving, fixed))
    cross = second * xp.conj(first)
    power = xp.abs(cross)
    # Frequencies far weaker than the mean hold noise, which whitening must not raise.
    cross = cross * (1 / (power + _NOISE_FLOOR * xp.mean(power, axis=(1, 2), keepdims=True) + 1e-30))
    surfaces = xp.fft.irfftn(cross, s=size, axes=(1, 2))
    plane, place = divmod(int(xp.argmax(xp.reshape(surfaces, (-1,)))), math.prod(size))
    (y, x), surface = divmod(place, size[1]), surfaces[plane, ...]
    around = surface
    for axis in (0, 1):
        around = xp.maximum(around, xp.maximum(xp.roll(around, 1, axis=axis), xp.roll(around, -1, axis=axis)))
    rivals = xp.where(surface == around, surface, 0.0)
    rivals[y, x] = like(0.0, surface, surface.dtype)
    height, rival = to_numpy(xp.stack([surface[y, x], xp.max(rivals)])).tolist()
    x, y = x - size[1] * (x >= fixed.shape[2]), y - size[0] * (y >= fixed.shape[1])
    return Peak(plane, x, y, height / max(rival, 1e-30))
