"""Flow as the minimum of one energy over the whole image: constancy plus smoothness."""

from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import as_array, device, is_array, like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import Layout
from xpcv.filters._separable import filter_planes
from xpcv.filters._taps import CENTRAL, IDENTITY
from xpcv.flow._coarse_to_fine import coarse_to_fine, joint_span, read_pair, resize_flow, to_vectors
from xpcv.flow._constancy import Constancy, data_terms, median_of_flow, pull_back, with_margin
from xpcv.flow._lucas_kanade import window_flow

_SIDES = ((0, 1), (1, 0), (0, -1), (-1, 0))
_OVER_RELAXATION = 1.8
_ALPHA = 0.02
_ROBUST_CONSTANCY = Constancy(brightness=0.5, gradient=1.0, softness=0.05, floor=0.01)
_FLOW_SOFTNESS = 0.02  # neighbours' flow that differs by less, in pixels, is smoothed as by Horn and Schunck
_EDGE = 0.05  # the slope, in contrasts per pixel, that halves the smoothness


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
        return sum(tie * other for tie, other in zip(ties, neighbors(planes), strict=True))

    ties = []
    for other_u, other_v, other in zip(neighbors(u), neighbors(v), neighbors(stiffness), strict=True):
        du, dv, tie = other_u - u, other_v - v, xp.minimum(stiffness, other)
        ties.append(tie / xp.sqrt(du * du + dv * dv + softness**2) if softness else tie)
        b1, b2 = b1 + ties[-1] * du, b2 + ties[-1] * dv
    total = sum(ties)
    scale = factor / xp.maximum(xp.maximum(a11 * a22 - a12 * a12, 0.0) + total * (a11 + a22 + total), 1e-30)
    m11, m12, m22 = (a22 + total) * scale, -a12 * scale, (a11 + total) * scale
    y, x = (xp.arange(side, device=device(flow)) for side in (height, width))
    red, du, dv = (y[:, None] + x) % 2 == 0, xp.zeros_like(u), xp.zeros_like(v)
    for turn in [red, ~red] * sweeps:
        r1, r2 = b1 + pulled(du), b2 + pulled(dv)
        du = xp.where(turn, (1 - factor) * du + m11 * r1 + m12 * r2, du)
        dv = xp.where(turn, (1 - factor) * dv + m12 * r1 + m22 * r2, dv)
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


def _as_start(start: Any, first: Array, second: Array, layout: Layout) -> Array | None:
    if start is None:
        return None
    if isinstance(start, str):
        choice(start, "start", ("lucas_kanade",))
        return window_flow(first, second)
    start = as_array(start, "start") if is_array(start) else like(as_array(start, "start"), first)
    xp, shape = namespace(first, start), (*layout.batch, *first.shape[1:], 2)
    if start.shape != shape:
        raise ValueError(f"start must be 'lucas_kanade' or flow of shape {shape}, got shape {start.shape}")
    start = xp.stack(xp.unstack(xp.reshape(xp.astype(start, xp.float32), (*first.shape, 2)), axis=3), axis=1)
    return xp.where(xp.abs(start) < 1e9, start, 0.0)


@public
def horn_schunck(
    a: Any,
    b: Any,
    *,
    alpha: float | None = None,
    levels: int | None = None,
    iterations: int = 3,
    start: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """The flow that minimises (Iₓu + Iᵧv + Iₜ)² + α²(|∇u|² + |∇v|²) (Horn and Schunck 1981).

    Parameters
    ----------
    alpha
        In the image's units; more gives smoother flow. The default is 2% of the picture's contrast.
    levels, iterations
        Each of `levels` halvings, by default as many as fit, warps `b` back and solves again `iterations`
        times, and ends with a median filter.
    start
        A flow to begin from, or "lucas_kanade". It is refined at full size alone, unless `levels` is given.

    >>> import skimage.data
    >>> photo = skimage.data.camera()[100:200, 200:300]
    >>> horn_schunck(photo[:-1, 3:], photo[1:, :-3])[50, 50].round().tolist()
    [3.0, -1.0]
    """
    iterations = integer(iterations, "iterations", least=1)
    alpha = None if alpha is None else number(alpha, "alpha", above=0)
    first, second, layout = read_pair(a, b, channel_axis)
    xp, start = namespace(first), _as_start(start, first, second, layout)
    relative = _ALPHA if alpha is None else clamp(alpha / joint_span(first, second)[:, None, None], 1e-4, 1e4)

    def refine(first: Array, second: Array, flow: Array) -> Array:
        stiffness, relaxation = relative**2 * xp.ones_like(first), (0.0, 16, _OVER_RELAXATION)
        return median_of_flow(
            refine_by_relaxing(first, second, flow, stiffness, Constancy(), relaxation, iterations)
        )

    levels = 1 if levels is None and start is not None else levels
    return to_vectors(
        coarse_to_fine(first, second, refine, ratio=0.5, levels=levels, start=start),
        layout,
    )


@public
def robust(
    a: Any,
    b: Any,
    *,
    smoothness: float = 1.0,
    levels: int | None = None,
    iterations: int = 5,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """The most accurate flow here: Horn and Schunck's energy with penalties that let motion have edges.

    The gradient stays constant as well as brightness, so light may change (Brox et al. 2004), and residuals
    are normalised (Zimmer et al. 2011). `smoothness` weakens across the image's edges, and a median filter
    follows each level (Sun, Roth and Black 2010).

    >>> import skimage.data
    >>> photo = skimage.data.camera()[100:200, 200:300]
    >>> robust(photo[:-1, 3:], photo[1:, :-3])[50, 50].round().tolist()
    [3.0, -1.0]
    """
    smoothness, iterations = (
        number(smoothness, "smoothness", least=1e-3, most=1e6),
        integer(iterations, "iterations", least=1),
    )
    first, second, layout = read_pair(a, b, channel_axis)

    def refine(first: Array, second: Array, flow: Array) -> Array:
        stiffness, relaxation = (
            edge_stiffness(first, smoothness, _EDGE),
            (_FLOW_SOFTNESS, 8, _OVER_RELAXATION),
        )
        return median_of_flow(
            refine_by_relaxing(first, second, flow, stiffness, _ROBUST_CONSTANCY, relaxation, iterations)
        )

    return to_vectors(coarse_to_fine(first, second, refine, ratio=0.7, levels=levels), layout)
