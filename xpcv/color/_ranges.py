"""The absolute range of values, for the few jobs that need one: colour spaces, drawing and files."""

from collections.abc import Callable, Sequence

from xpcv._typing import Array, DType, HasAlpha, ValueRange
from xpcv.backend.alpha import alpha_flags, may_be_alpha
from xpcv.backend.arrays import dtype_name, is_host, namespace, to_numpy
from xpcv.backend.checks import number
from xpcv.backend.dtypes import cast, integer_limits, is_float, working_dtype

FLOAT_LIMIT = 2.0  # floats above this do not plausibly span 0–1


def checked_range(value_range: Sequence[float]) -> tuple[float, float]:
    if not hasattr(value_range, "__len__") or len(value_range) != 2:
        raise ValueError(f"value_range must be (low, high), got {value_range!r}")
    low = number(value_range[0], "value_range")
    return low, number(value_range[1], "the top of value_range", above=low)


def _reduce(extreme: Callable[..., Array], x: Array, axis: int | tuple[int, ...] | None) -> Array:
    """Reduce the last of several axes first on a device: CuPy gives each result of a reduction one block."""
    if not isinstance(axis, tuple) or is_host(x):
        return extreme(x, axis=axis)
    longest = max(axis, key=lambda each: (x.shape[each] > 4, each))  # channels are too few to help
    return extreme(extreme(x, axis=longest, keepdims=True), axis=axis)


def finite_extremes(x: Array, axis: int | tuple[int, ...] | None = None) -> tuple[Array, Array]:
    """The least and greatest finite values as floats; the least is the greater if there are none."""
    xp = namespace(x)
    if not is_float(x.dtype):
        x = xp.astype(x, xp.uint8) if x.dtype == xp.bool else x
        return xp.astype(_reduce(xp.min, x, axis), xp.float64), xp.astype(
            _reduce(xp.max, x, axis), xp.float64
        )
    if is_host(x):  # where looking costs no wait, and NaN is rare
        minimum, maximum = xp.min(x, axis=axis), xp.max(x, axis=axis)
        if xp.all(xp.isfinite(minimum) & xp.isfinite(maximum)):
            return minimum, maximum
    finite, largest = xp.isfinite(x), float(xp.finfo(x.dtype).max)
    return _reduce(xp.min, xp.where(finite, x, largest), axis), _reduce(
        xp.max, xp.where(finite, x, -largest), axis
    )


def absolute_range(image: Array, value_range: ValueRange = None) -> tuple[float, float]:
    """The values of black and white: given, by integer dtype, or 0–1 for floats that plausibly are."""
    if value_range is not None:
        return checked_range(value_range)
    if not is_float(image.dtype) and (top := integer_limits(image.dtype)[1]) < 2**16:
        return 0.0, float(top)
    # Wide integers come from Python lists and arithmetic; nobody means 2**63 as white.
    white, limit = (1.0, FLOAT_LIMIT) if is_float(image.dtype) else (255.0, 255.0)
    if namespace(image).max(image) <= limit:
        return 0.0, white
    greatest = float(finite_extremes(image)[1])  # NaN and infinity say nothing of the range
    if greatest > limit:
        raise ValueError(
            f"image is {dtype_name(image.dtype)} with values up to {greatest:g}, beyond the range 0 to "
            f"{white:g}; pass value_range=(black, white), such as value_range=(0, 255)"
        )
    return 0.0, white


def to_unit(image: Array, value_range: ValueRange = None) -> Array:
    """Floats in which black is 0 and white is 1."""
    black, white = absolute_range(image, value_range)
    return (namespace(image).astype(image, working_dtype(image)) - black) / (white - black)


def to_depth(image: Array, dtype: DType, value_range: ValueRange = None) -> Array:
    """The image over the whole range of an integer `dtype`."""
    if image.dtype == dtype and value_range is None:
        return image
    return cast(to_unit(image, value_range) * integer_limits(dtype)[1], dtype)


def _visible_range(image: Array) -> ValueRange:
    """The range in which to show an image without one, or None for its dtype's."""
    if dtype_name(image.dtype) in ("bool", "uint8"):
        return None
    least, greatest = map(float, to_numpy(finite_extremes(image)))
    # Filters overshoot black a little. Values far below it are signed, and half of them would be lost.
    if least < -max(greatest / 2, 1 / 255):
        raise ValueError(
            f"image has negative values, which would show black; pass value_range=({least:g}, {greatest:g})"
        )
    if dtype_name(image.dtype) in ("uint16", "int16") and greatest < 2**14:  # a sensor of fewer bits
        return 0, next(2**bits - 1 for bits in (8, 10, 12, 14) if greatest < 2**bits)
    return None


def image_to_depth(image: Array, dtype: DType, value_range: ValueRange = None) -> Array:
    """`to_depth` for a channels-last image. `value_range` is that of its colours, and not of its alpha."""
    if value_range is None and image.dtype != dtype:
        value_range = _visible_range(
            image[..., :-1] if image.ndim > 2 and image.shape[-1] in (2, 4) else image
        )
    pixels = to_depth(image, dtype, value_range)
    if value_range is not None and image.ndim > 2 and image.shape[-1] in (2, 4):
        greatest = float(finite_extremes(image[..., -1])[1])
        own = dtype_name(image.dtype) in ("uint8", "bool") or (is_float(image.dtype) and greatest <= 1)
        levels = None if own else (0, max(greatest, checked_range(value_range)[1], 1))
        pixels[..., -1] = to_depth(image[..., -1], dtype, levels)
    return pixels


def to_opaque_bytes(stack: Array, value_range: ValueRange = None, has_alpha: HasAlpha = "auto") -> Array:
    """Grey or RGB uint8, from channels-last pixels. Transparency shows white."""
    xp = namespace(stack)
    if stack.shape[-1] not in (2, 4):
        return image_to_depth(stack, xp.uint8, value_range)
    if not may_be_alpha(stack.shape[-1], stack.dtype, has_alpha):
        return image_to_depth(stack[..., :-1], xp.uint8, value_range)
    images = xp.reshape(stack, (-1, *stack.shape[-3:]))
    pixels = image_to_depth(stack, xp.uint8, value_range)
    present = xp.reshape(alpha_flags(images, has_alpha), (*stack.shape[:-3], 1, 1, 1))
    opacity = xp.where(present, xp.astype(pixels[..., -1:], xp.float32) / 255, 1.0)
    ink = 255 - xp.astype(pixels[..., :-1], xp.float32)
    return cast(255 - ink * opacity, xp.uint8)
