"""The separable filter that blurs, derivatives and pyramids all share."""

from typing import Any

from xpcv.backend.arrays import Array, DType, dtype_name, namespace
from xpcv.backend.borders import extend
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.filters.padding import with_border
from xpcv.filters.taps import Taps, gaussian_taps

_PIXEL_TYPES = ("uint8", "float32", "uint16", "float64")


def _correlate_axis(x: Array, taps: Taps, axis: int, border: str) -> Array:
    size, last = x.shape[axis], len(taps) - 1
    margins = (len(taps) // 2, last // 2)
    padded = extend(x, margins, (0, 0), border) if axis == 1 else extend(x, (0, 0), margins, border)

    def at(offset: int) -> Array:
        return (
            padded[:, offset : offset + size, ...] if axis == 1 else padded[:, :, offset : offset + size, ...]
        )

    # Opposite taps are paired, which halves the products and gives a flat image exactly no derivative.
    total = taps[last // 2] * at(last // 2) if last % 2 == 0 else 0.0
    for i in range(len(taps) // 2):
        if taps[i] == taps[last - i]:
            total += taps[i] * (at(i) + at(last - i))
        elif taps[i] == -taps[last - i]:
            total += taps[i] * (at(i) - at(last - i))
        else:
            total += taps[i] * at(i) + taps[last - i] * at(last - i)
    return total


@op("filters")
def correlate_separable(stack: Array, taps_y: Taps, taps_x: Taps, border: str, dtype: DType) -> Array:
    """Correlate along y and then x. Tap `len // 2` lies on the pixel; `border` is a border of index.

    The stack and `dtype` are uint8, uint16, float32 or float64, and the sums float32 unless one is float64.
    """
    xp = namespace(stack)
    values = xp.astype(stack, xp.float64 if xp.float64 in (stack.dtype, dtype) else xp.float32, copy=False)
    return cast(_correlate_axis(_correlate_axis(values, taps_y, 1, border), taps_x, 2, border), dtype)


def filter_stack(
    stack: Array, taps_y: Taps, taps_x: Taps, dtype: DType, border: str = "mirror", fill: Any = 0
) -> Array:
    """`correlate_separable` for any dtypes and any border."""
    work = working_dtype(stack)
    if dtype_name(stack.dtype) not in _PIXEL_TYPES:
        stack = cast(stack, work)
    direct = dtype if dtype_name(dtype) in _PIXEL_TYPES else work

    def run(values: Array, edge: str) -> Array:
        return correlate_separable(values, taps_y, taps_x, edge, direct)

    return cast(with_border(run, stack, (len(taps_y), len(taps_x)), border, fill, work), dtype)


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
