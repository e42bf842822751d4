"""The separable filter that blurs, derivatives and pyramids all share."""

from collections.abc import Callable

from xpcv._typing import Array, ArrayLike, DType
from xpcv.backend.arrays import dtype_name, namespace
from xpcv.backend.borders import BORDERS, INDEX_BORDERS, extend, margins
from xpcv.backend.checks import choice
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import PIXEL_TYPES, cast, measurement_dtype, working_dtype
from xpcv.filters._taps import BINOMIAL, CENTRAL, Taps, gaussian_taps


def _correlate_axis(x: Array, taps: Taps, axis: int, border: str) -> Array:
    size, last = x.shape[axis], len(taps) - 1
    margin = margins(len(taps))
    padded = extend(x, margin, (0, 0), border) if axis == 1 else extend(x, (0, 0), margin, border)

    def at(offset: int) -> Array:
        return (
            padded[:, offset : offset + size, ...] if axis == 1 else padded[:, :, offset : offset + size, ...]
        )

    # Opposite taps are paired, which halves the products and gives a flat image exactly no derivative.
    total = taps[last // 2] * at(last // 2) if last % 2 == 0 else namespace(x).zeros_like(x)
    for i in range(len(taps) // 2):
        if taps[i] == taps[last - i]:
            total += taps[i] * (at(i) + at(last - i))
        elif taps[i] == -taps[last - i]:
            total += taps[i] * (at(i) - at(last - i))
        else:
            total += taps[i] * at(i) + taps[last - i] * at(last - i)
    return total


@op("separable")
def correlate_separable(stack: Array, taps_y: Taps, taps_x: Taps, border: str, dtype: DType) -> Array:
    """Correlate along y and then x. Tap `len // 2` lies on the pixel; `border` is a border of index.

    The stack and `dtype` are uint8, uint16, float32 or float64, and the sums float32 unless one is float64.
    """
    xp = namespace(stack)
    values = xp.astype(stack, xp.float64 if xp.float64 in (stack.dtype, dtype) else xp.float32, copy=False)
    return cast(_correlate_axis(_correlate_axis(values, taps_y, 1, border), taps_x, 2, border), dtype)


@op("separable")
def correlate_terms(stack: Array, terms: tuple[tuple[Taps, Taps], ...], border: str, dtype: DType) -> Array:
    """The sum of `correlate_separable` over several (taps_y, taps_x), rounded once."""
    xp = namespace(stack)
    work = xp.float64 if xp.float64 in (stack.dtype, dtype) else xp.float32
    total = correlate_separable(stack, *terms[0], border, work)
    for term in terms[1:]:
        total += correlate_separable(stack, *term, border, work)
    return cast(total, dtype)


@op("separable")
def correlate_both_ways(
    stack: Array, smooth: Taps, differ: Taps, border: str, dtype: DType
) -> tuple[Array, Array]:
    """`correlate_separable` with `differ` along x and `smooth` along y, and the other way round."""
    x = correlate_separable(stack, smooth, differ, border, dtype)
    return x, correlate_separable(stack, differ, smooth, border, dtype)


def in_any_type(
    run: Callable[[Array, str, DType], Array],
    stack: Array,
    window: tuple[int, int],
    dtype: DType,
    border: str,
    fill: ArrayLike,
) -> Array:
    """`run(stack, border, dtype)`, which takes what `correlate_separable` does, for any dtypes and border."""
    work = working_dtype(stack)
    if dtype_name(stack.dtype) not in PIXEL_TYPES:
        stack = cast(stack, work)
    direct = dtype if dtype_name(dtype) in PIXEL_TYPES else work
    if choice(border, "border", BORDERS) in INDEX_BORDERS:
        return cast(run(stack, border, direct), dtype)
    down, right = window[0] // 2, window[1] // 2
    # Any other fill would be rounded or clamped in the image's own type.
    if not (border == "constant" and isinstance(fill, int) and 0 <= fill <= 255):
        stack = cast(stack, work)
    padded = run(extend(stack, (down, down), (right, right), border, fill), "nearest", direct)
    return cast(padded[:, down : down + stack.shape[1], right : right + stack.shape[2], :], dtype)


def filter_stack(
    stack: Array, taps_y: Taps, taps_x: Taps, dtype: DType, border: str = "mirror", fill: ArrayLike = 0
) -> Array:
    """`correlate_separable` for any dtypes and any border."""

    def run(values: Array, edge: str, direct: DType) -> Array:
        return correlate_separable(values, taps_y, taps_x, edge, direct)

    return in_any_type(run, stack, (len(taps_y), len(taps_x)), dtype, border, fill)


def filter_terms(
    stack: Array, terms: tuple[tuple[Taps, Taps], ...], dtype: DType, border: str, fill: ArrayLike
) -> Array:
    """`correlate_terms` for any dtypes and any border."""
    window = max(len(down) for down, _ in terms), max(len(across) for _, across in terms)
    return in_any_type(
        lambda values, edge, direct: correlate_terms(values, terms, edge, direct),
        stack,
        window,
        dtype,
        border,
        fill,
    )


def filter_both_ways(
    stack: Array, smooth: Taps, differ: Taps, dtype: DType, border: str = "mirror", fill: ArrayLike = 0
) -> tuple[Array, Array]:
    """`correlate_both_ways` into floats, for any dtype and any border."""
    if dtype_name(stack.dtype) in PIXEL_TYPES and border in INDEX_BORDERS:
        return correlate_both_ways(stack, smooth, differ, border, dtype)
    x = filter_stack(stack, smooth, differ, dtype, border, fill)
    return x, filter_stack(stack, differ, smooth, dtype, border, fill)


def filter_planes(planes: Array, taps_y: Taps, taps_x: Taps, border: str = "mirror") -> Array:
    """Filter (B, H, W) planes into float32."""
    return filter_stack(planes[..., None], taps_y, taps_x, namespace(planes).float32, border)[..., 0]


def blur_planes(planes: Array, sigma: float) -> Array:
    return filter_planes(planes, gaussian_taps(sigma), gaussian_taps(sigma))


def blur_known(planes: Array, sigma: float) -> Array:
    """Blur float planes from their finite pixels alone. The others stay NaN."""
    xp = namespace(planes)
    known = xp.isfinite(planes)
    weight = blur_planes(xp.astype(known, xp.uint8), sigma)
    return xp.where(known, blur_planes(xp.where(known, planes, 0.0), sigma) / weight, xp.nan)


def sobel_pair(planes: Array) -> tuple[Array, Array]:
    """Sobel's x and y derivatives of (B, H, W) planes, per pixel: float32, or float64 for float64."""
    x, y = filter_both_ways(planes[..., None], BINOMIAL, CENTRAL, measurement_dtype(planes))
    return x[..., 0], y[..., 0]
