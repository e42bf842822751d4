"""The guided filter."""

import functools

from xpcv._typing import Array, ArrayLike, ChannelAxis, DType, HasAlpha
from xpcv.backend.arrays import as_array, namespace
from xpcv.backend.checks import integer
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, finite, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_stack
from xpcv.color._gray import gray_planes, sparse_grid
from xpcv.color._tone import retone
from xpcv.filters._box import box_stack
from xpcv.filters._similar import tolerance_for
from xpcv.filters._taps import checked_window


@op("guided")
def fit_lines(
    lead: Array, squares: Array, values: Array, products: Array, floor: Array
) -> tuple[Array, Array]:
    """The slopes and intercepts of values over a guide, from the means of both and of their products."""
    xp, variance, covariance = namespace(lead), squares - lead * lead, products - lead * values
    slope = xp.where(variance <= 0, 0.0, covariance / (variance + floor))  # rounding can make it negative
    return slope, values - slope * lead


@op("guided")
def apply_lines(slope: Array, intercept: Array, lead: Array, dtype: DType) -> Array:
    return cast(slope * cast(lead, slope.dtype) + intercept, dtype)


@public
def guided(
    image: ArrayLike,
    radius: int,
    *,
    guide: ArrayLike | None = None,
    tolerance: float | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Smooth an image but for a guide's edges, in a time that ignores the radius (He, Sun and Tang 2010).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    radius : int
        Each window of side 2 radius + 1 is fitted as a linear function of the guide.
    guide : array, shape (..., H, W) or (..., H, W, C), optional
        One for each image; its luminance is used. By default each channel guides itself.
    tolerance : float, optional
        Variation of less than this σ, in the guide's units, is smoothed away. It is the root of the paper's
        ε, and by default a tenth of the guide's contrast.

    Returns
    -------
    smoothed : array
        Same shape and dtype as `image`.
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    xp, dtype, window = (
        namespace(stack),
        working_dtype(stack),
        checked_window(2 * integer(radius, "radius") + 1, "the window"),
    )
    grays = (
        None
        if guide is None
        else gray_planes(
            guide, "auto" if as_array(guide, "guide").ndim < 3 else channel_axis, False, name="guide"
        )[0]
    )
    if grays is not None and grays.shape != stack.shape[:3]:
        raise ValueError(f"guide must have the image's count and size {stack.shape[:3]}, got {grays.shape}")
    namespace(stack, grays)

    def change(gray: Array | None, colors: Array, shown: Array | None) -> Array:
        lead = colors if gray is None else gray[None, ..., None]
        floor = xp.maximum(xp.astype(tolerance_for(lead, shown, tolerance), dtype) ** 2, 1e-30)
        coverage = 1.0 if shown is None else box_stack(xp.astype(shown[..., None], dtype), window, dtype)

        def mean(values: Array) -> Array:
            if shown is None:
                return box_stack(values, window, dtype)
            return box_stack(xp.where(shown[..., None], cast(values, dtype), 0.0), window, dtype) / coverage

        offset = None
        if lead.dtype == xp.uint8 and shown is None:
            squares = xp.astype(lead, xp.uint16)
            squares *= squares
        else:
            # An offset would swamp the variance in float32.
            samples = xp.astype(lead[:, *sparse_grid(lead.shape[1:3]), :], dtype)
            offset = finite(xp.sum(finite(samples)) / xp.sum(xp.astype(xp.isfinite(samples), dtype)))
            lead = xp.astype(lead, dtype, copy=False) - offset
            squares = lead * lead
        moments = mean(lead), mean(squares)
        others = moments if gray is None else (mean(colors), mean(lead * cast(colors, dtype)))
        slope, intercept = fit_lines(*moments, *others, floor)
        if gray is None and offset is not None:
            intercept += offset
        result = apply_lines(mean(slope), mean(intercept), lead, colors.dtype)
        return result if shown is None else xp.where(shown[..., None], result, colors)

    if grays is None:
        return retone(functools.partial(change, None), stack, layout)
    single = Layout((1,), 3, layout.dtype, has_alpha)
    results = [
        retone(functools.partial(change, grays[i, ...]), stack[i : i + 1, ...], single)
        for i in range(stack.shape[0])
    ]
    return layout.restore(xp.concat(results))
