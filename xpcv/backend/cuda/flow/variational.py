"""Launchers for variational flow."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch
from xpcv.backend.cuda.flow.constancy import linearize

_SWEEPS_A_LAUNCH = 4


def relax_flow(
    terms: Array, flow: Array, stiffness: Array, softness: float, sweeps: int, factor: float
) -> Array:
    (count, height, width), steps = stiffness.shape, None
    tiles = count * blocks(height, 32) * blocks(width, 32)
    for left in range(sweeps, 0, -_SWEEPS_A_LAUNCH):
        out, now = empty(flow.shape, "float32", flow), min(left, _SWEEPS_A_LAUNCH)
        options = height, width, softness, now, factor, now == left
        launch("flow.variational.relax_tiles", tiles, (24, 24), terms, flow, stiffness, steps, out, *options)
        steps = out
    return flow if steps is None else steps


def refine_by_relaxing(
    first: Array,
    second: Array,
    flow: Array,
    stiffness: Array,
    constancy: tuple[float, ...],
    relaxation: tuple[float, int, float],
    iterations: int,
) -> Array:
    for _ in range(iterations):
        terms, flow = linearize(first, second, flow, constancy, whole=False)
        flow = relax_flow(terms, flow, stiffness, *relaxation)
    return flow


def edge_stiffness(planes: Array, smoothness: float, edge: float) -> Array:
    count, height, width = planes.shape
    out, tiles = empty(planes.shape, "float32", planes), count * blocks(height, 8) * blocks(width, 32)
    launch("flow.variational.weaken_pixels", tiles, (32, 8), planes, out, height, width, smoothness, edge)
    return out
