"""The launcher that relaxes variational flow."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch

_SWEEPS_A_LAUNCH = 4


def relax_flow(
    terms: Array, flow: Array, stiffness: Array, softness: float, sweeps: int, factor: float
) -> Array:
    (count, height, width), steps = stiffness.shape, None
    tiles = count * blocks(height, 32) * blocks(width, 32)
    for left in range(sweeps, 0, -_SWEEPS_A_LAUNCH):
        out, now = empty(flow.shape, "float32", flow), min(left, _SWEEPS_A_LAUNCH)
        how = height, width, softness, now, factor, now == left
        launch("flow.variational.relax_tiles", tiles, (24, 24), terms, flow, stiffness, steps, out, *how)
        steps = out
    return steps
