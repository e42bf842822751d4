"""The kernel of the seam search."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.threads import run_bands

FORWARD, BACKWARD, MAP = range(3)  # in the order of seams.ENERGIES
_LANES = 16


@helper
def _close_gap(rows: NDArray, first: int, gap: int, width: int) -> int:
    """Delete one of `width` items by moving the shorter side, repeat the ends, and return the new start."""
    if 2 * gap < width:
        x = first + gap
        while x - _LANES >= first:
            x -= _LANES
            simd.store(rows, x + 1, simd.load(rows, x, _LANES))
        for at in range(x, first, -1):
            rows[np.uint64(at)] = rows[np.uint64(at - 1)]
        first += 1
    else:
        x = first + gap
        while x + _LANES < first + width:
            simd.store(rows, x, simd.load(rows, x + 1, _LANES))
            x += _LANES
        for at in range(x, first + width - 1):
            rows[np.uint64(at)] = rows[np.uint64(at + 1)]
    rows[first - 1], rows[first + width - 1] = rows[first], rows[first + width - 2]
    return first


@kernel
def _carve_images(
    planes: NDArray,
    biases: NDArray,
    guides: NDArray,
    pull: float,
    energy: int,
    seams: NDArray,
    start: int,
    stop: int,
) -> None:
    """Rows are padded. Each is carved in place just before the next search reads it, to spare the cache."""
    _, height, pitch = planes.shape
    full, kind = pitch - 1 - _LANES, planes.dtype.type
    ramp = simd.load(np.arange(_LANES).astype(planes.dtype), 0, _LANES)
    totals, turns = np.empty(2 * (pitch + 1), planes.dtype), np.empty(height * pitch, np.int8)
    firsts = np.empty(height, np.int64)
    for image in range(start, stop):
        rows = planes[image].reshape(-1)
        bias = biases[image if len(biases) else 0 : image + 1].reshape(-1)
        for y in range(height):
            firsts[y] = y * pitch + 1
        for step in range(seams.shape[1]):
            width, last, fresh = full - step, 1, pitch + 2
            for y in range(-1, height):
                if step and y + 1 < height:
                    if len(bias):
                        _close_gap(bias, firsts[y + 1], seams[image, step - 1, y + 1], width + 1)
                    firsts[y + 1] = _close_gap(rows, firsts[y + 1], seams[image, step - 1, y + 1], width + 1)
                if y < 0:
                    continue
                up, here, down = firsts[max(y - 1, 0)], firsts[y], firsts[min(y + 1, height - 1)]
                guide = guides[image, step, y] if len(guides) else 0
                for x in range(0, width, _LANES):
                    left, right = simd.load(rows, here + x - 1, _LANES), simd.load(rows, here + x + 1, _LANES)
                    above, own = simd.load(rows, up + x, _LANES), abs(right - left)
                    from_left, from_right = (
                        simd.load(totals, last + x - 1, _LANES),
                        simd.load(totals, last + x + 1, _LANES),
                    )
                    if energy == FORWARD:
                        from_left, from_right = from_left + abs(above - left), from_right + abs(above - right)
                    elif energy == BACKWARD:
                        own += abs(simd.load(rows, down + x, _LANES) - above)
                    else:
                        own = simd.load(rows, here + x, _LANES)
                    if len(bias):
                        own += simd.load(bias, here + x, _LANES)
                    if len(guides):
                        own += abs(ramp + (x - guide)) * pull
                    straight, sideways = (
                        simd.load(totals, last + x, _LANES),
                        simd.minimum(from_right, from_left),
                    )
                    turn = simd.where(from_right < from_left, simd.splat(np.int32(1), _LANES), -1)
                    simd.store(turns, y * pitch + x, simd.where(sideways < straight, turn, 0))
                    simd.store(totals, fresh + x, simd.minimum(sideways, straight) + own if y else own)
                totals[fresh - 1] = totals[fresh + width] = kind(np.inf)
                last, fresh = fresh, last
            column = 0
            for x in range(width):
                column = x if totals[last + x] < totals[last + column] else column
            for y in range(height - 1, -1, -1):
                seams[image, step, y] = column
                column += turns[y * pitch + column]


@kernel
def _mark_rows(seams: NDArray, left: NDArray, start: int, stop: int) -> None:
    _, height, width = left.shape
    columns = np.empty(width + 2, np.int32)
    for row in range(start, stop):
        image, y, first = row // height, row % height, 1
        for x in range(width):
            columns[x + 1] = x
        for step in range(seams.shape[1]):
            left[image, y, columns[first + seams[image, step, y]]] = False
            first = _close_gap(columns, first, seams[image, step, y], width - step)


def find_seams(
    plane: NDArray, energy: str, count: int, bias: NDArray | None, guides: NDArray | None, pull: float
) -> tuple[NDArray, NDArray]:
    images, height, width = plane.shape
    planes, biases = (
        np.empty((0, 0, 0), plane.dtype)
        if each is None
        else np.ascontiguousarray(np.pad(each, ((0, 0), (0, 0), (1, _LANES)), "edge"))
        for each in (plane, bias)
    )
    guides = frozen(np.empty((0, 0, 0)) if guides is None else guides, np.int32)
    seams, left = np.empty((images, count, height), np.int32), np.ones(plane.shape, bool)
    kind = ("forward", "backward", "map").index(energy)
    run_bands(_carve_images, images, planes, biases, guides, pull, kind, seams, cost=count * height * width)
    run_bands(_mark_rows, images * height, seams, left, cost=count * width / 16)
    return seams, left
