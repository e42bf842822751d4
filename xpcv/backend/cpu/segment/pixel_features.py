"""The kernel that mixes opponent colours."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.threads import run_bands


@helper
def _level(value: float, low: float, gain: float, top: float) -> np.float32:
    return np.rint(min(max((value - low) * gain, -top), top)) if value == value else np.float32(0)


@kernel
def _mix_rows(
    planes: NDArray,
    low: NDArray,
    gain: NDArray,
    top: float,
    weights: tuple[float, ...],
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    _, channels, height, width = planes.shape
    for row in range(start, stop):
        image, y = row // height, row % height
        for channel in range(channels):
            source, target, dark, scale = (
                planes[image, channel, y],
                out[image, channel, y],
                low[image, channel],
                gain[image],
            )
            for x in range(width):
                target[x] = _level(source[x], dark, scale, top)
        if channels == 3:
            red, green, blue = out[image, 0, y], out[image, 1, y], out[image, 2, y]
            for x in range(width):
                r, g, b = red[x], green[x], blue[x]
                red[x] = weights[0] * r + weights[1] * g + weights[2] * b
                green[x] = weights[3] * r + weights[4] * g + weights[5] * b
                blue[x] = weights[6] * r + weights[7] * g + weights[8] * b


def mix_levels(
    planes: NDArray, low: NDArray, gain: NDArray, top: float, weights: tuple[float, ...]
) -> NDArray:
    out, (count, channels, height, width) = np.empty(planes.shape, np.float32), planes.shape
    inputs = (
        frozen(planes),
        frozen(low[:, :, 0, 0]),
        flat(gain),
        np.float32(top),
        tuple(map(np.float32, weights)),
    )
    run_bands(_mix_rows, count * height, *inputs, out, cost=channels * width)
    return out
