"""The launcher for one level of dense Lucas-Kanade flow."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import Argument, blocks, empty, launch
from xpcv.backend.cuda.filters.separable import correlate_separable
from xpcv.backend.cuda.flow.constancy import linearize

_MAX_RADIUS = 8


def refine_by_windows(
    first: Array,
    second: Array,
    flow: Array,
    constancy: tuple[float, ...],
    taps: tuple[float, ...],
    damping: float,
    iterations: int,
) -> Array:
    (count, height, width), radius = first.shape, len(taps) // 2
    for _ in range(iterations):
        out = empty((count, 2, height, width), "float32", first)
        if radius <= _MAX_RADIUS:
            tiles = count * blocks(height, 16) * blocks(width, 32)
            arguments: tuple[Argument, ...] = (
                first,
                second,
                flow,
                out,
                *flow.shape[2:],
                height,
                width,
                constancy,
            )
            launch("flow.lucas_kanade.step_tiles", tiles, 256, *arguments, taps[radius:], radius, damping)
        else:
            terms, flow = linearize(first, second, flow, constancy, whole=True)
            stack = namespace(terms).reshape(terms, (-1, height, width, 1))
            pooled = correlate_separable(stack, taps, taps, "mirror", "float32")
            tiles = count * blocks(height, 8) * blocks(width, 32)
            launch(
                "flow.lucas_kanade.solve_pixels", tiles, (32, 8), pooled, flow, out, height, width, damping
            )
        flow = out
    return flow
