"""Blurring and sharpening. Results are pictures: they keep the dtype unless `dtype` says otherwise."""

from typing import Any

from xpcv._typing import Array, ChannelAxis, DType
from xpcv.backend.checks import number, pair
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.filters._separable import correlate_separable, filter_stack, in_any_type
from xpcv.filters._taps import checked_sigma, checked_window, gaussian_taps


@public
def gaussian(
    image: Any,
    sigma: Any,
    *,
    border: str = "mirror",
    fill: Any = 0,
    dtype: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Blur by a Gaussian of deviation `sigma`, one number or (down, across), and radius int(4σ + 0.5).

    >>> import numpy
    >>> gaussian(numpy.array([[0, 0, 0, 100, 100, 100]], "uint8"), 1).tolist()
    [[1, 6, 30, 70, 94, 99]]
    """
    stack, layout = as_stack(image, channel_axis)
    taps_y, taps_x = (gaussian_taps(checked_sigma(each)) for each in pair(sigma, "sigma"))
    return layout.restore(
        filter_stack(stack, taps_y, taps_x, layout.picture_dtype(dtype, stack), border, fill)
    )


@op("gaussian")
def window_means(stack: Array, window: tuple[int, int], border: str, dtype: DType) -> Array:
    """`correlate_separable` with equal taps."""
    taps_y, taps_x = ((1 / side,) * side for side in window)
    return correlate_separable(stack, taps_y, taps_x, border, dtype)


def box_stack(
    stack: Array, window: tuple[int, int], dtype: DType, border: str = "mirror", fill: Any = 0
) -> Array:
    return in_any_type(
        lambda values, *how: window_means(values, window, *how), stack, window, dtype, border, fill
    )


@public
def box(
    image: Any,
    size: Any,
    *,
    border: str = "mirror",
    fill: Any = 0,
    dtype: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """The mean over a window of `size`, one number or (height, width).

    >>> import numpy
    >>> box(numpy.array([[0, 0, 90, 0, 0]], "uint8"), 3).tolist()
    [[0, 30, 30, 30, 0]]
    """
    stack, layout = as_stack(image, channel_axis)
    return layout.restore(
        box_stack(stack, checked_window(size), layout.picture_dtype(dtype, stack), border, fill)
    )


@public
def sharpen(
    image: Any,
    *,
    sigma: float = 1.0,
    amount: float = 1.0,
    border: str = "mirror",
    fill: Any = 0,
    dtype: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Unsharp masking: add `amount` times the detail that a Gaussian of `sigma` removes.

    >>> import numpy
    >>> sharpen(numpy.array([[50, 50, 50, 100, 100, 100]], "uint8")).tolist()
    [[50, 47, 35, 115, 103, 100]]
    """
    stack, layout = as_stack(image, channel_axis)
    taps, amount = gaussian_taps(checked_sigma(sigma)), number(amount, "amount")
    work = working_dtype(stack)
    values, result = cast(stack, work), filter_stack(stack, taps, taps, work, border, fill)
    result -= values
    result *= -amount
    result += values
    return layout.restore(result, layout.picture_dtype(dtype, stack))
