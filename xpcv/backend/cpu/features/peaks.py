"""The kernel of the peak finder."""

from typing import Any

import numpy as np

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, frozen, helper, kernel
from xpcv.backend.threads import run_bands


@helper
def _leads(source: Any, origin: int, height: int, width: int, y: int, x: int, radius: int) -> bool:
    own = origin + y * width + x
    for row in range(max(y - radius, 0), min(y + radius + 1, height)):
        for other in range(
            origin + row * width + max(x - radius, 0), origin + row * width + min(x + radius + 1, width)
        ):
            if source[other] > source[own] or (source[other] == source[own] and other < own):
                return False
    return True


@kernel
def _peak_rows(source: Any, shape: Any, floor: Any, radius: int, out: Any, start: int, stop: int) -> None:
    """Vectors rule out nearly every pixel by its eight neighbours; the rest search windows that double."""
    _, height, width = shape
    for row in range(start, stop):
        y, level = row % height, floor[row // height]
        x = 0
        while x < width:
            at = row * width + x
            if 0 < y < height - 1 and 0 < x < width - 16:
                own, lanes, settled = simd.load(source, at, 16), 16, 1
                hopeful = simd.bits(own > level)
                if hopeful:
                    beaten = (simd.load(source, at - 1, 16) >= own) | (simd.load(source, at + 1, 16) > own)
                    for step in range(-1, 2):
                        beaten |= simd.load(source, at - width + step, 16) >= own
                        beaten |= simd.load(source, at + width + step, 16) > own
                    hopeful &= ~simd.bits(beaten)
            else:
                hopeful, lanes, settled = np.int64(source[at] > level), 1, 0
            while hopeful:
                lane, reach, leads = simd.lowest_bit(hopeful), settled, True
                hopeful &= hopeful - 1
                while leads and reach < radius:
                    reach = min(radius, 2 * reach + 1)
                    leads = _leads(source, (row - y) * width, height, width, y, x + lane, reach)
                out[at + lane] = leads
            x += lanes


def local_maxima(planes: Any, floor: Any, radius: int) -> Any:
    count, height, width = planes.shape
    out = np.zeros(planes.shape, bool)
    run_bands(
        _peak_rows,
        count * height,
        flat(planes),
        planes.shape,
        frozen(floor),
        radius,
        out.reshape(-1),
        cost=width,
    )
    return out
