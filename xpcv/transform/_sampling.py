"""Reading an image between its pixels."""

from collections.abc import Callable
from typing import Any

from xpcv._typing import Array, DType
from xpcv.backend.arrays import device, dtype_name, namespace
from xpcv.backend.borders import BORDERS, INDEX_BORDERS, border_fill, border_index
from xpcv.backend.checks import choice
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import PIXEL_TYPES, cast, clamp, is_float, working_dtype
from xpcv.backend.primitives import cache_chunks, gather

ORDERS = (0, 1, 3)
# A position within this of a pixel's centre or edge counts as on it, so that rounding errors decide nothing.
_SNAP = 1e-7
# Positions beyond this are nowhere, whatever the border.
_FAR = 2.0**30


def cubic_weight(distance: Array) -> Array:
    """Keys' kernel with a = -1/2, which is exact on parabolas (Keys 1981)."""
    xp = namespace(distance)
    t = xp.abs(distance)
    outer = xp.where(t < 2, ((2.5 - 0.5 * t) * t - 4) * t + 2, 0.0)
    return xp.where(t < 1, (1.5 * t - 2.5) * t * t + 1, outer)


def is_inside(x: Array, y: Array, shape: tuple[int, ...]) -> Array:
    """Whether the pixel nearest to each position belongs to an image of `shape`."""
    x, y = x + (0.5 + _SNAP), y + (0.5 + _SNAP)
    return (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])


def _taps(position: Array, size: int, order: int, border: str, work: DType) -> list[tuple[Array, Array]]:
    """The index and weight of each pixel that a position draws on along one axis."""
    xp = namespace(position)
    whole = xp.floor(position + (_SNAP if order else 0.5 + _SNAP))
    part, first = xp.astype(position - whole, work), xp.astype(whole, xp.int32)
    part *= xp.astype(part >= _SNAP, work)
    if order == 3:
        weights = {step: cubic_weight(part - step) for step in range(-1, 3)}
    else:
        weights = {0: 1 - part, 1: part} if order else {0: part}
    return [(border_index(first + step, size, border), weight) for step, weight in weights.items()]


def _interpolate(stack: Array, x: Array, y: Array, order: int, border: str, fill: Array) -> Array:
    xp = namespace(stack, x, y, fill)
    count, height, width, channels = stack.shape
    if border == "constant":
        known, border = is_inside(x, y, (height, width)), "nearest"
    else:
        known = (xp.abs(x) < _FAR) & (xp.abs(y) < _FAR)
    pixels, work = xp.reshape(stack, (-1, channels)), working_dtype(stack)
    first_pixel = xp.arange(count, device=device(stack))[:, None, None] * (height * width)
    columns, total = _taps(xp.where(known, x, 0.0), width, order, border, work), 0.0
    for row, down in _taps(xp.where(known, y, 0.0), height, order, border, work):
        start = first_pixel + row * width
        for column, across in columns:
            values = gather(pixels, start + column)
            if order == 0:
                return xp.where(known[..., None], values, fill[:, None, None, :])
            weight = (down * across)[..., None]
            term = weight * xp.astype(values, work, copy=False)
            total += xp.where(weight == 0, 0.0, term) if is_float(stack.dtype) else term
    return xp.where(known[..., None], cast(total, stack.dtype), fill[:, None, None, :])


def _in_bands(stack: Array, shape: tuple[int, ...], positions: Callable[[slice], Any], *how: Any) -> Array:
    """Interpolate a few rows at a time, at `positions(rows)`, so that the temporaries stay small."""
    xp = namespace(stack)
    stack = xp.reshape(xp.reshape(stack, (-1,)), stack.shape)  # a strided stack is copied once, here
    out = xp.empty((stack.shape[0], *shape, stack.shape[3]), dtype=stack.dtype, device=device(stack))
    for rows in cache_chunks(shape[0], stack.shape[0] * shape[1], stack):
        out[:, rows, ...] = _interpolate(stack, *positions(rows), *how)
    return out


def project_grid(matrices: Array, shape: tuple[int, int], band: slice = slice(None)) -> tuple[Array, Array]:
    """Where (B, 3, 3) matrices take each pixel of an image of `shape`: x and y, each (B, H, W)."""
    xp = namespace(matrices)
    rows, columns = (xp.arange(side, dtype=xp.float64, device=device(matrices)) for side in shape)
    m, rows = matrices[..., None, None], rows[band]
    x, y, w = (
        m[:, i, 0, ...] * columns + (m[:, i, 1, ...] * rows[:, None] + m[:, i, 2, ...]) for i in range(3)
    )
    return x / w, y / w


@op("sampling")
def sample_at(stack: Array, xy: Array, order: int, border: str, fill: Array) -> Array:
    """A stack's values, in its dtype, at (B or 1, H, W, 2) float positions.

    `border` is a border of index or "constant". The (B, C) `fill`, in the stack's dtype, stands where a
    position is not finite and, with "constant", where it is off the image; it is never blended in.
    """
    xp = namespace(stack, xy)

    def positions(rows: slice) -> Any:
        return xp.unstack(cast(xy[:, rows, ...], xp.float64), axis=3)

    return _in_bands(stack, xy.shape[1:3], positions, order, border, fill)


@op("sampling")
def sample_projected(
    stack: Array, matrices: Array, shape: tuple[int, int], order: int, border: str, fill: Array
) -> Array:
    """`sample_at` the positions of `project_grid`."""
    return _in_bands(stack, shape, lambda rows: project_grid(matrices, shape, rows), order, border, fill)


def sampled_form(stack: Array, order: int, dtype: DType) -> Array:
    """The stack in a dtype that the kernels take and that loses nothing on the way to `dtype`."""
    xp = namespace(stack)
    if dtype_name(stack.dtype) in PIXEL_TYPES and stack.dtype == dtype:
        return stack
    if order == 0 and stack.dtype == dtype and dtype_name(dtype).endswith("int64"):
        return stack  # labels above 2**53 would not survive as floats
    return cast(stack, xp.float64 if dtype == xp.float64 else working_dtype(stack))


def prepare(stack: Array, order: int, border: str, fill: Any, dtype: DType) -> tuple[Array, str, Array]:
    """A caller's stack, border and fill as the sampling ops take them."""
    choice(order, "order", ORDERS)
    choice(border, "border", BORDERS)
    stack = sampled_form(stack, order, dtype)
    values = namespace(stack).broadcast_to(border_fill(stack, border, fill)[:, 0, 0, :], stack.shape[::3])
    return stack, border if border in INDEX_BORDERS else "constant", values


def sample_planes(planes: Array, xy: Array, order: int = 1) -> Array:
    """(B, H, W) planes at (B or 1, ..., 2) positions, as floats. The border repeats."""
    xp = namespace(planes, xy)
    stack = (planes if is_float(planes.dtype) else cast(planes, xp.float32))[..., None]
    grid = xp.reshape(clamp(xy, -_FAR / 2, _FAR / 2), (xy.shape[0], 1, -1, 2))
    nothing = xp.full((planes.shape[0], 1), xp.nan, dtype=stack.dtype, device=device(planes))
    return xp.reshape(sample_at(stack, grid, order, "nearest", nothing), (planes.shape[0], *xy.shape[1:-1]))
