"""Horn and Schunck's dense flow."""

from typing import Literal

from xpcv._typing import (
    Array,
    ArrayLike,
    ChannelAxis,
    HasAlpha,
)
from xpcv.backend.arrays import as_array, is_array, like, namespace
from xpcv.backend.checks import choice, integer, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import Layout
from xpcv.flow._coarse_to_fine import coarse_to_fine, joint_span, read_pair, to_vectors
from xpcv.flow._constancy import Constancy, median_of_flow
from xpcv.flow._lucas_kanade import window_flow
from xpcv.flow._variational import OVER_RELAXATION, refine_by_relaxing

_ALPHA = 0.02


def _as_start(start: ArrayLike | None, first: Array, second: Array, layout: Layout) -> Array | None:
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
    a: ArrayLike,
    b: ArrayLike,
    *,
    alpha: float | None = None,
    levels: int | None = None,
    iterations: int = 3,
    start: ArrayLike | Literal["lucas_kanade"] | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Estimate the flow that minimises (Iₓu + Iᵧv + Iₜ)² + α²(|∇u|² + |∇v|²) (Horn and Schunck 1981).

    Each level of the pyramid ends with a median filter.

    Parameters
    ----------
    a, b : array, shape (..., H, W) or (..., H, W, C)
        The first and the second frame, in the same units. Their luminance is used.
    alpha : float, optional
        In the image's units; more gives smoother flow. The default is 2% of the image's contrast.
    levels : int, optional
        The number of pyramid levels. By default as many as fit.
    iterations : int
        How often each level warps `b` back and solves again.
    start : array of shape (..., H, W, 2) or "lucas_kanade", optional
        A flow to begin from. It is refined at full size alone, unless `levels` is given.

    Returns
    -------
    flow : float32 array, shape (..., H, W, 2)
        The motion (u, v) of each pixel of `a`.

    Examples
    --------
    >>> import skimage.data
    >>> photo = skimage.data.camera()[100:200, 200:300]
    >>> horn_schunck(photo[:-1, 3:], photo[1:, :-3])[50, 50].round().tolist()
    [3.0, -1.0]
    """
    iterations = integer(iterations, "iterations", least=1)
    alpha = None if alpha is None else number(alpha, "alpha", above=0)
    first, second, layout = read_pair(a, b, channel_axis, has_alpha)
    xp, start = namespace(first), _as_start(start, first, second, layout)
    relative = _ALPHA if alpha is None else clamp(alpha / joint_span(first, second)[:, None, None], 1e-4, 1e4)

    def refine(first: Array, second: Array, flow: Array) -> Array:
        stiffness, relaxation = relative**2 * xp.ones_like(first), (0.0, 16, OVER_RELAXATION)
        return median_of_flow(
            refine_by_relaxing(first, second, flow, stiffness, Constancy(), relaxation, iterations)
        )

    levels = 1 if levels is None and start is not None else levels
    return to_vectors(
        coarse_to_fine(first, second, refine, ratio=0.5, levels=levels, start=start),
        layout,
    )
