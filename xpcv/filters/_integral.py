"""The integral image (Crow 1984), and sums over windows from it."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace


def integral_image(planes: Array) -> Array:
    """(B, H + 1, W + 1, ...) sums of all pixels above and to the left, for integers or finite float64."""
    xp = namespace(planes)
    for axis in (1, 2):
        planes = xp.cumulative_sum(planes, axis=axis, dtype=planes.dtype, include_initial=True)
    return planes


def window_sums(planes: Array, window: tuple[int, ...]) -> Array:
    """The sum over every (height, width) window that fits, in (B, H, W, ...) integers or finite float64."""
    sums = integral_image(planes)
    sums = sums[:, window[0] :, ...] - sums[:, : -window[0], ...]
    return sums[:, :, window[1] :, ...] - sums[:, :, : -window[1], ...]
