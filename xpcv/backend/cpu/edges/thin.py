"""Non-maximum suppression, for the kernels that thin edges."""

from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper
from xpcv.backend.cpu.common.rows import LANES
from xpcv.backend.cpu.common.simd import Vector


@helper
def on_ridge(
    buffer: NDArray, above: int, middle: int, below: int, dx: Vector, dy: Vector, tie: float, min_tilt: float
) -> Vector:
    """Which of the magnitudes at `middle` peak along (`dx`, `dy`)."""
    run, rise = abs(dx), abs(dy)
    steep, rising = rise > run, (dx > 0) ^ (dy > 0)
    major, minor = simd.maximum(run, rise), simd.minimum(run, rise)
    minor = simd.where(minor > major * min_tilt, minor, 0)
    up_right, down_left = simd.load(buffer, above + 1, LANES), simd.load(buffer, below - 1, LANES)
    straight = simd.where(steep, simd.load(buffer, above, LANES), simd.load(buffer, middle - 1, LANES))
    diagonal = simd.where(rising, simd.where(steep, up_right, down_left), simd.load(buffer, above - 1, LANES))
    before = (major - minor) * straight + minor * diagonal
    straight = simd.where(steep, simd.load(buffer, below, LANES), simd.load(buffer, middle + 1, LANES))
    diagonal = simd.where(rising, simd.where(steep, down_left, up_right), simd.load(buffer, below + 1, LANES))
    after = (major - minor) * straight + minor * diagonal
    own = major * simd.load(buffer, middle, LANES)
    return (own > before * tie) & (own * tie >= after)
