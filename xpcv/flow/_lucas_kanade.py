"""Dense Lucas-Kanade flow."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import integer
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.filters._separable import filter_planes
from xpcv.filters._taps import Taps
from xpcv.flow._coarse_to_fine import coarse_to_fine, read_pair, resize_flow, to_vectors
from xpcv.flow._constancy import Constancy, data_terms, pull_back, with_margin

WINDOW = 15
ITERATIONS = 3
_CONSTANCY = Constancy(brightness=1.0, gradient=1.0, softness=0.3, floor=0.01)
_DAMPING = 0.01


def _solve(terms: Array, flow: Array, damping: float) -> Array:
    """The flow that solves each pixel's `data_terms`, held to the old `flow` by `damping`."""
    xp = namespace(terms, flow)
    (a11, a12, a22, b1, b2), (u, v) = xp.unstack(terms, axis=1), xp.unstack(flow, axis=1)
    r1, r2 = b1 - a11 * u - a12 * v, b2 - a12 * u - a22 * v
    determinant = xp.maximum(a11 * a22 - a12 * a12, 0.0) + damping * (a11 + a22 + damping)
    steps = (a22 + damping) * r1 - a12 * r2, (a11 + damping) * r2 - a12 * r1
    return flow + xp.stack(steps, axis=1) / determinant[:, None, ...]


@op("lucas_kanade")
def step_windows(
    first: Array, padded: Array, flow: Array, constancy: Constancy, taps: Taps, damping: float
) -> Array:
    """One iteration: warp, linearise, pool over windows by an odd number of even `taps`, and solve."""
    xp, terms = namespace(first), data_terms(first, pull_back(padded, flow), constancy, flow)
    pooled = filter_planes(xp.reshape(terms, (-1, *first.shape[1:])), taps, taps)
    return _solve(xp.reshape(pooled, terms.shape), flow, damping)


@op("lucas_kanade")
def refine_by_windows(
    first: Array,
    second: Array,
    flow: Array,
    constancy: Constancy,
    taps: Taps,
    damping: float,
    iterations: int,
) -> Array:
    """One level: enlarge the flow to the frames' size, and repeat `step_windows`."""
    padded, flow = with_margin(second), resize_flow(flow, first.shape[1:])
    for _ in range(iterations):
        flow = step_windows(first, padded, flow, constancy, taps, damping)
    return flow


def window_flow(
    first: Array, second: Array, window: int = WINDOW, levels: int | None = None, iterations: int = ITERATIONS
) -> Array:
    """`lucas_kanade` from the planes of `read_pair`."""
    half = window // 2 + 1
    taps = tuple((half - abs(step)) / half**2 for step in range(1 - half, half))

    def refine(first: Array, second: Array, flow: Array) -> Array:
        return refine_by_windows(first, second, flow, _CONSTANCY, taps, _DAMPING, iterations)

    return coarse_to_fine(first, second, refine, ratio=0.5, levels=levels)


@public
def lucas_kanade(
    a: ArrayLike,
    b: ArrayLike,
    *,
    window: int = WINDOW,
    levels: int | None = None,
    iterations: int = ITERATIONS,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Estimate dense flow, taking all pixels in a window to move alike (Lucas and Kanade 1981).

    Pixels keep their gradient as well as their brightness, and count less toward the window's border and
    where they disagree. A window with too little texture keeps the motion of the coarser level.

    Parameters
    ----------
    a, b : array, shape (..., H, W) or (..., H, W, C)
        The first and the second frame, in the same units. Their luminance is used.
    window : int
        The side of the window, in pixels.
    levels : int, optional
        The number of pyramid levels. By default as many as fit.
    iterations : int
        How often each level warps `b` back and solves again.

    Returns
    -------
    flow : float32 array, shape (..., H, W, 2)
        The motion (u, v) of each pixel of `a`.

    Examples
    --------
    >>> import skimage.data
    >>> photo = skimage.data.camera()[100:200, 200:300]
    >>> lucas_kanade(photo[:-1, 3:], photo[1:, :-3])[50, 50].round().tolist()
    [3.0, -1.0]
    """
    window, iterations = (
        integer(window, "window", least=3, most=1001),
        integer(iterations, "iterations", least=1),
    )
    first, second, layout = read_pair(a, b, channel_axis, has_alpha)
    return to_vectors(window_flow(first, second, window, levels, iterations), layout)
