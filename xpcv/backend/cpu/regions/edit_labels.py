"""The kernel that grows labels along an axis."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.threads import run_bands


@helper
def _take_best(
    inputs: tuple[NDArray, ...], at: int, steps: tuple[int, ...], outputs: tuple[NDArray, ...], lanes: int
) -> None:
    """`steps` are how many there are before and after, and their length."""
    (labels, squares), (before, after, stride) = inputs, steps
    name, best = simd.load(labels, at, lanes), simd.load(squares, at, lanes)
    for turn in range(2, 2 * max(before, after) + 2):
        step = turn >> 1 if turn & 1 else -(turn >> 1)
        if -before <= step <= after:
            offer = simd.load(squares, at + step * stride, lanes) + step * step
            name = simd.where(offer < best, simd.load(labels, at + step * stride, lanes), name)
            best = simd.minimum(offer, best)
    simd.store(outputs[0], at, name)
    simd.store(outputs[1], at, best)


@kernel
def _offer_rows(
    labels: NDArray,
    squares: NDArray,
    shape: tuple[int, ...],
    down: bool,
    reach: int,
    names: NDArray,
    least: NDArray,
    start: int,
    stop: int,
) -> None:
    _, height, width = shape
    inputs, outputs = (labels, squares), (names, least)
    for row in range(start, stop):
        y, x = row % height, 0
        while x < width:
            if down:
                steps, whole = (min(reach, y), min(reach, height - 1 - y), width), x + 16 <= width
            else:
                steps = min(reach, x), min(reach, width - 1 - x), 1
                whole = reach <= x <= width - 16 - reach
            if whole:
                _take_best(inputs, row * width + x, steps, outputs, 16)
            else:
                _take_best(inputs, row * width + x, steps, outputs, 1)
            x += 16 if whole else 1


def nearest_along(planes: NDArray, squares: NDArray, axis: int, reach: int) -> tuple[NDArray, NDArray]:
    names, least = np.empty(planes.shape, planes.dtype), np.empty(planes.shape, squares.dtype)
    arguments = flat(planes), flat(squares), planes.shape, axis == 1, reach, names.ravel(), least.ravel()
    run_bands(_offer_rows, len(planes) * planes.shape[1], *arguments, cost=planes.shape[2] * reach / 2)
    return names, least
