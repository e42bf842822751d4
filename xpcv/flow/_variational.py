"""Flow as the minimum of one energy over the whole image: constancy plus smoothness."""

from functools import reduce
from operator import add, mul

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.dispatch import op
from xpcv.filters._separable import filter_planes
from xpcv.filters._taps import CENTRAL, IDENTITY
from xpcv.flow._coarse_to_fine import resize_flow
from xpcv.flow._constancy import Constancy, data_terms, pull_back, with_margin

_SIDES = ((0, 1), (1, 0), (0, -1), (-1, 0))
OVER_RELAXATION = 1.8


@op("variational")
def relax_flow(
    terms: Array, flow: Array, stiffness: Array, softness: float, sweeps: int, factor: float
) -> Array:
    """The flow after `sweeps` of red-black over-relaxation, by `factor`, toward the least energy.

    `terms` are the `data_terms` of a step. Two neighbours are tied by the lesser of their (B, H, W)
    `stiffness`, which a `softness` above 0 divides by √(the difference in their flow² + softness²).
    """
    xp, (_, _, height, width) = namespace(terms, flow, stiffness), flow.shape
    (a11, a12, a22, b1, b2), (u, v) = xp.unstack(terms, axis=1), xp.unstack(flow, axis=1)

    def neighbors(planes: Array) -> list[Array]:
        padded = extend(planes, (1, 1), (1, 1), "constant")
        return [shifted(padded, 1, *side) for side in _SIDES]

    def pulled(planes: Array) -> Array:
        return reduce(add, map(mul, ties, neighbors(planes)))

    ties: list[Array] = []
    for other_u, other_v, other in zip(neighbors(u), neighbors(v), neighbors(stiffness), strict=True):
        du, dv, tie = other_u - u, other_v - v, xp.minimum(stiffness, other)
        ties.append(tie / xp.sqrt(du * du + dv * dv + softness**2) if softness else tie)
        b1, b2 = b1 + ties[-1] * du, b2 + ties[-1] * dv
    total = reduce(add, ties)
    scale = factor / xp.maximum(xp.maximum(a11 * a22 - a12 * a12, 0.0) + total * (a11 + a22 + total), 1e-30)
    m11, m12, m22 = (a22 + total) * scale, -a12 * scale, (a11 + total) * scale
    y, x = (xp.arange(side, device=device(flow)) for side in (height, width))
    red, du, dv = (y[:, None] + x) % 2 == 0, xp.zeros_like(u), xp.zeros_like(v)
    for color in [red, ~red] * sweeps:
        r1, r2 = b1 + pulled(du), b2 + pulled(dv)
        du = xp.where(color, (1 - factor) * du + m11 * r1 + m12 * r2, du)
        dv = xp.where(color, (1 - factor) * dv + m12 * r1 + m22 * r2, dv)
    return flow + xp.stack([du, dv], axis=1)


@op("variational")
def refine_by_relaxing(
    first: Array,
    second: Array,
    flow: Array,
    stiffness: Array,
    constancy: Constancy,
    relaxation: tuple[float, int, float],
    iterations: int,
) -> Array:
    """One level: enlarge the flow to the frames' size, then warp, linearise and `relax_flow`, repeatedly."""
    padded, flow = with_margin(second), resize_flow(flow, first.shape[1:])
    for _ in range(iterations):
        terms = data_terms(first, pull_back(padded, flow), constancy, None)
        flow = relax_flow(terms, flow, stiffness, *relaxation)
    return flow


@op("variational")
def edge_stiffness(planes: Array, smoothness: float, edge: float) -> Array:
    """`smoothness`, halved where the gradient is `edge`. Gradients above 1, or unknown, count as 1."""
    xp = namespace(planes)
    x, y = filter_planes(planes, IDENTITY, CENTRAL), filter_planes(planes, CENTRAL, IDENTITY)
    gradient = xp.sqrt(x * x + y * y)
    return smoothness / (1 + xp.where(gradient < 1, gradient, 1.0) / edge)
