"""The direction of a vector of gradients, for the kernels that bin them."""

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import helper
from xpcv.backend.cpu.common.simd import Vector


@helper
def turns(dx: Vector, dy: Vector) -> Vector:
    """atan2(dy, dx) / 2π, from 0 to 1, by a polynomial that is good to 4e-7. It is 0 for NaN."""
    run, rise = abs(dx), abs(dy)
    slope = simd.maximum(simd.minimum(run, rise) / simd.maximum(run, rise), 0)
    square = slope * slope
    angle = ((square * -0.00186548693 + 0.00838003615) * square - 0.0185308668) * square + 0.0308033983
    angle = ((angle * square - 0.0529386695) * square + 0.159151324) * slope
    angle = simd.where(rise > run, 0.25 - angle, angle)
    angle = simd.where(dx < 0, 0.5 - angle, angle)
    return simd.where(dy < 0, 1 - angle, angle)
