"""Dense flow with robust penalties."""

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.flow._coarse_to_fine import coarse_to_fine, read_pair, to_vectors
from xpcv.flow._constancy import Constancy, median_of_flow
from xpcv.flow._variational import OVER_RELAXATION, edge_stiffness, refine_by_relaxing

_ROBUST_CONSTANCY = Constancy(brightness=0.5, gradient=1.0, softness=0.05, floor=0.01)
_FLOW_SOFTNESS = 0.02  # neighbours' flow that differs by less, in pixels, is smoothed as by Horn and Schunck
_EDGE = 0.05  # the gradient, in contrasts per pixel, that halves the smoothness


@public
def robust(
    a: ArrayLike,
    b: ArrayLike,
    *,
    smoothness: float = 1.0,
    levels: int | None = None,
    iterations: int = 5,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Estimate dense flow with robust penalties, which let motion have edges. It is the most accurate here.

    The gradient stays constant as well as brightness, so light may change (Brox et al. 2004), and residuals
    are normalised (Zimmer et al. 2011). A median filter follows each level (Sun, Roth and Black 2010).

    Parameters
    ----------
    a, b : array, shape (..., H, W) or (..., H, W, C)
        The first and the second frame, in the same units. Their luminance is used.
    smoothness : float
        More gives smoother flow. It weakens across the image's edges.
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
    >>> robust(photo[:-1, 3:], photo[1:, :-3])[50, 50].round().tolist()
    [3.0, -1.0]
    """
    smoothness, iterations = (
        number(smoothness, "smoothness", least=1e-3, most=1e6),
        integer(iterations, "iterations", least=1),
    )
    first, second, layout = read_pair(a, b, channel_axis, has_alpha)

    def refine(first: Array, second: Array, flow: Array) -> Array:
        stiffness, relaxation = (
            edge_stiffness(first, smoothness, _EDGE),
            (_FLOW_SOFTNESS, 8, OVER_RELAXATION),
        )
        return median_of_flow(
            refine_by_relaxing(first, second, flow, stiffness, _ROBUST_CONSTANCY, relaxation, iterations)
        )

    return to_vectors(coarse_to_fine(first, second, refine, ratio=0.7, levels=levels), layout)
