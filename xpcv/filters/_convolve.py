"""Correlation and convolution with any kernel: separable, direct or by FFT, whichever is quickest."""

import math

from xpcv._typing import Array, ArrayLike, Border, ChannelAxis, HasAlpha
from xpcv.backend.alpha import may_be_alpha
from xpcv.backend.arrays import as_array, device, dtype_name, is_host, like, namespace
from xpcv.backend.borders import INDEX_BORDERS, extend
from xpcv.backend.checks import within_limit
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, measurement_dtype, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.plans import planned
from xpcv.backend.primitives import fast_length
from xpcv.backend.weighting import weigh_by_alpha
from xpcv.filters._integral import window_sums
from xpcv.filters._separable import filter_stack
from xpcv.filters._taps import Taps

_MAX_DIRECT_TAPS = 900
_MAX_KEPT_TAPS = 2**14


@op("convolve")
def correlate_valid(stack: Array, kernel: Array) -> Array:
    """Correlate a float stack with a kernel of its dtype, wherever the kernel fits."""
    xp = namespace(stack, kernel)
    height, width = stack.shape[1] - kernel.shape[0] + 1, stack.shape[2] - kernel.shape[1] + 1
    total = xp.zeros((stack.shape[0], height, width, stack.shape[3]), dtype=stack.dtype, device=device(stack))
    for y in range(kernel.shape[0]):
        for x in range(kernel.shape[1]):
            total += kernel[y, x] * stack[:, y : y + height, x : x + width, :]
    return total


def correlate_valid_by_fft(stack: Array, kernel: Array) -> Array:
    """`correlate_valid` in float64, so that the rounding of a bright pixel stays out of dark ones."""
    xp = namespace(stack, kernel)
    _, height, width, _ = stack.shape
    rows, columns = fast_length(height), fast_length(width)

    def spectrum(values: Array) -> Array:
        grown = extend(values, (0, rows - values.shape[1]), (0, columns - values.shape[2]), "constant")
        return xp.fft.rfftn(xp.astype(grown, xp.float64), axes=(1, 2))

    known = xp.isfinite(stack)
    product = spectrum(xp.where(known, stack, 0.0)) * xp.conj(spectrum(kernel[None, :, :, None]))
    result = xp.fft.irfft(xp.fft.ifft(product, axis=1), n=columns, axis=2)
    result = result[:, : height - kernel.shape[0] + 1, : width - kernel.shape[1] + 1, :]
    return xp.where(window_sums(xp.astype(~known, xp.int32), kernel.shape) > 0, xp.nan, result)


@op("convolve")
def correlate_padded(
    stack: Array, kernel: Array, rows: tuple[int, int], columns: tuple[int, int], border: str, by_fft: bool
) -> Array:
    """`correlate_valid` of any stack, in the dtype of the kernel, after `extend` by a border of index."""
    padded = extend(cast(stack, kernel.dtype), rows, columns, border)
    return cast((correlate_valid_by_fft if by_fft else correlate_valid)(padded, kernel), kernel.dtype)


def _factors(kernel: Array) -> tuple[Taps, Taps] | None:
    """The column and row whose product a host kernel is, to the precision of its dtype, if there are any."""
    xp = namespace(kernel)
    tolerance = 1e-14 if working_dtype(kernel) == xp.float64 else 3e-7
    kernel = xp.astype(kernel, xp.float64)
    y, x = divmod(int(abs(kernel).argmax()), kernel.shape[1])
    pivot = float(kernel[y, x]) or 1.0
    column, row = kernel[:, x], kernel[y, :] / pivot
    if not abs(column[:, None] * row - kernel).max() <= tolerance * abs(pivot):
        return None
    return tuple(column.tolist()), tuple(row.tolist())


def _as_kernel(kernel: ArrayLike) -> Array:
    kernel = as_array(kernel, "kernel")
    if kernel.ndim != 2 or 0 in kernel.shape:
        raise ValueError(f"kernel must have two axes and not be empty, got shape {kernel.shape}")
    within_limit("XPCV_MAX_WINDOW", max(kernel.shape), "the kernel's side")
    return kernel


@cached_on_device
def _kept_kernel(reference: Array, packed: bytes, shape: tuple[int, ...], dtype: str) -> Array:
    return namespace(reference).reshape(like(memoryview(packed).cast("d"), reference, dtype), shape)


def _gain(kernel: Array, stack: Array) -> float | Array:
    """The sum of a kernel that averages, or 0 if it has negative weights."""
    xp = namespace(kernel)
    weights = xp.astype(kernel, xp.float64)
    total = xp.where(xp.min(weights) < 0, 0.0, xp.sum(weights))
    return float(total) if is_host(kernel) else like(total, stack, working_dtype(stack))


def _correlate(
    image: ArrayLike,
    kernel: Array,
    flip: bool,
    border: str,
    fill: ArrayLike,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
) -> Array:
    stack, layout = as_stack(image, channel_axis, has_alpha)
    gain = _gain(kernel, stack) if may_be_alpha(stack.shape[3], layout.dtype, has_alpha) else 0.0
    stack, result, dtype, fill = weigh_by_alpha(
        stack, layout, measurement_dtype(stack), border, fill, gain=gain
    )
    if flip:
        kernel = namespace(kernel).flip(kernel, axis=(0, 1))
    before = [(side - flip) // 2 for side in kernel.shape]
    centered = before == [side // 2 for side in kernel.shape]
    # Looking into a kernel on a device would make the host wait for it.
    if centered and is_host(kernel) and (factors := _factors(kernel)) is not None:
        return result.restore(filter_stack(stack, *factors, dtype, border, fill))
    rows, columns = ((lead, side - 1 - lead) for lead, side in zip(before, kernel.shape, strict=True))
    work, size = working_dtype(stack), math.prod(kernel.shape)
    if is_host(kernel) and not is_host(stack) and size <= _MAX_KEPT_TAPS:
        weights = _kept_kernel(stack, kernel.astype("float64").tobytes(), kernel.shape, dtype_name(work))
    else:
        weights = like(kernel, stack, work)
    if border not in INDEX_BORDERS:
        stack = extend(cast(stack, work), rows, columns, border, fill)
        rows, columns, border = (0, 0), (0, 0), "nearest"
    return result.restore(
        correlate_padded(stack, weights, rows, columns, border, size > _MAX_DIRECT_TAPS), dtype
    )


@planned
@public
def correlate(
    image: ArrayLike,
    kernel: ArrayLike,
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Correlate an image with a 2-D kernel.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    kernel : array, shape (h, w)
        The weights. Element `shape // 2` lies on the pixel.

    Returns
    -------
    filtered : array
        Same shape as `image`: float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> correlate(numpy.array([[0, 0, 1, 0, 0]]), [[1, 2, 4]]).tolist()
    [[0.0, 4.0, 2.0, 1.0, 0.0]]
    """
    return _correlate(image, _as_kernel(kernel), False, border, fill, channel_axis, has_alpha)


@planned
@public
def convolve(
    image: ArrayLike,
    kernel: ArrayLike,
    *,
    border: Border = "mirror",
    fill: ArrayLike = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Convolve an image with a 2-D kernel, so that a single bright pixel turns into the kernel.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    kernel : array, shape (h, w)
        The weights. Element `shape // 2` lies on the pixel.

    Returns
    -------
    filtered : array
        Same shape as `image`: float32, or float64 for float64.

    Examples
    --------
    >>> import numpy
    >>> convolve(numpy.array([[0, 0, 1, 0, 0]]), [[1, 2, 4]]).tolist()
    [[0.0, 1.0, 2.0, 4.0, 0.0]]
    """
    return _correlate(image, _as_kernel(kernel), True, border, fill, channel_axis, has_alpha)
