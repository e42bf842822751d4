"""Reading an image between its pixels."""

from collections.abc import Callable
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, DType
from xpcv.backend.arrays import device, dtype_name, is_host, like, namespace
from xpcv.backend.borders import BORDERS, INDEX_BORDERS, border_fill, border_index
from xpcv.backend.checks import choice
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import PIXEL_TYPES, cast, clamp, is_float, working_dtype
from xpcv.backend.primitives import (
    cache_chunks,
    chunks,
    constant,
    gather,
    scatter,
    sum_by_index,
    true_positions,
)
from xpcv.geometry._matrices import invert

ORDERS = (0, 1, 3)


class SamplingLimits(NamedTuple):
    """The tolerances of sampling, in the order in which kernels take them."""

    # A position within this of a pixel's centre or edge is on it, so that rounding errors decide nothing.
    snap: float = 1e-7
    # Positions beyond this are nowhere, whatever the border.
    far: float = 2.0**30
    # A matrix whose determinant is this much smaller than its terms is singular.
    max_condition: float = 1e13
    # A pixel that spans s source pixels averages int(s + lead) of them either way: s rounded, halves down.
    lead: float = 0.499
    # The cap on that. Outside the source it is low, since a border that repeats has no end of pixels.
    max_inside: int = 64
    max_outside: int = 4


LIMITS = SamplingLimits()


def cubic_weight(distance: Array) -> Array:
    """Keys' kernel with a = -1/2, which is exact on parabolas (Keys 1981)."""
    xp = namespace(distance)
    t = xp.abs(distance)
    # In factors, so that no weight cancels to zero just beside a root, and hides a missing pixel.
    outer = xp.where(t < 2, (0.5 - 0.5 * t) * (t - 2) ** 2, 0.0)
    return xp.where(t < 1, (1 - t) * ((1 - 1.5 * t) * t + 1), outer)


def is_inside(x: Array, y: Array, shape: tuple[int, ...], snap: float = LIMITS.snap) -> Array:
    """Whether the pixel nearest to each position belongs to an image of `shape`."""
    x, y = x + (0.5 + snap), y + (0.5 + snap)
    return (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])


def axis_taps(
    position: Array, size: int, order: int, border: str, work: DType, snap: float
) -> list[tuple[Array, Array]]:
    """The index and weight of each pixel that a position draws on along one axis."""
    xp = namespace(position)
    whole = xp.floor(position + (snap if order else 0.5 + snap))
    part, first = xp.astype(position - whole, work), xp.astype(whole, xp.int32)
    part = part - constant(xp.where(part < snap, part, 0.0))
    if order == 3:
        weights = {step: cubic_weight(part - step) for step in range(-1, 3)}
    else:
        weights = {0: 1 - part, 1: part} if order else {0: part}
    return [(border_index(first + step, size, border), weight) for step, weight in weights.items()]


def has_value(x: Array, y: Array, shape: tuple[int, ...], border: str, limits: SamplingLimits) -> Array:
    if border == "constant":
        return is_inside(x, y, shape, limits.snap)
    return (namespace(x).abs(x) < limits.far) & (namespace(y).abs(y) < limits.far)


def _blend(
    stack: Array, x: Array, y: Array, order: int, border: str, limits: SamplingLimits
) -> tuple[Array, Array]:
    """The unrounded values at (B or 1, H, W) positions, and which positions have one."""
    xp = namespace(stack, x, y)
    count, height, width, channels = stack.shape
    known, fold = (
        has_value(x, y, (height, width), border, limits),
        "nearest" if border == "constant" else border,
    )
    pixels, work = xp.reshape(stack, (-1, channels)), working_dtype(stack)
    first_pixel = xp.arange(count, device=device(stack))[:, None, None] * (height * width)
    columns, terms = axis_taps(xp.where(known, x, 0.0), width, order, fold, work, limits.snap), []
    for row, down in axis_taps(xp.where(known, y, 0.0), height, order, fold, work, limits.snap):
        start = first_pixel + row * width
        for column, across in columns:
            values = gather(pixels, start + column)
            if order == 0:
                return values, known
            weight = (down * across)[..., None]
            if is_float(stack.dtype) and not (is_host(values) and xp.all(xp.isfinite(values))):
                values = xp.where((weight != 0) | xp.isfinite(values), values, 0.0)
            terms.append(weight * xp.astype(values, work, copy=False))
    return sum(terms[1:], terms[0]), known


def _in_bands(
    stack: Array, shape: tuple[int, ...], fill: Array, blend: Callable[[Array, slice], tuple[Array, Array]]
) -> Array:
    """Run `blend(stack, rows)` on a few rows at a time, so that the temporaries stay small."""
    xp = namespace(stack, fill)
    stack = xp.reshape(xp.reshape(stack, (-1,)), stack.shape)  # a strided stack is copied once, here
    out = xp.empty((stack.shape[0], *shape, stack.shape[3]), dtype=stack.dtype, device=device(stack))
    for rows in cache_chunks(shape[0], stack.shape[0] * shape[1], stack):
        values, known = blend(stack, rows)
        out[:, rows, ...] = xp.where(known[..., None], cast(values, stack.dtype), fill[:, None, None, :])
    return out


def _tent_means(image: Array, pixels: Array, border: str, limits: SamplingLimits) -> Array:
    """For (10, N) pixels of a (1, H, W, C) image, the (N, C) means of bilinear samples under a tent.

    A pixel is its position, the derivatives of that along x and along y, the relative derivatives of the
    homogeneous weight, and its samples on each side.
    """
    xp = namespace(image, pixels)
    sides = 2 * xp.astype(pixels[8:, :], xp.int64) - 1
    sizes = sides[0, :] * sides[1, :]
    owner = xp.repeat(xp.arange(sizes.shape[0], device=device(image)), sizes)
    rank = xp.arange(owner.shape[0], device=device(image)) - xp.take(xp.cumulative_sum(sizes) - sizes, owner)
    u, v, u_x, v_x, u_y, v_y, w_x, w_y, across, down = xp.unstack(xp.take(pixels, owner, axis=1))
    columns = xp.take(sides[0, :], owner)
    i = (xp.astype(rank % columns, xp.float64) + 1 - across) / across
    j = (xp.astype(rank // columns, xp.float64) + 1 - down) / down
    scale = 1 / (1 + i * w_x + j * w_y)
    x, y = u + (i * u_x + j * u_y) * scale, v + (i * v_x + j * v_y) * scale
    values, known = _blend(image, x[None, None, :], y[None, None, :], 1, border, limits)
    weight = xp.where(known[0, 0, :], (1 - xp.abs(i)) * (1 - xp.abs(j)), 0.0)[:, None]
    terms = xp.where(weight > 0, weight * xp.astype(values[0, 0, ...], xp.float64), 0.0)
    return sum_by_index(owner, sizes.shape[0], terms) / sum_by_index(owner, sizes.shape[0], weight)


def may_shrink(matrices: Array, shape: tuple[int, int], lead: float) -> bool:
    """Whether any pixel might span two of the source's, by a bound from the result's corners."""
    xp = namespace(matrices)
    corners = like(
        [[0, shape[1], 0, shape[1]], [0, 0, shape[0], shape[0]], [1] * 4], matrices, matrices.dtype
    )
    u, v, w = xp.unstack((matrices @ corners)[:, :, None, :], axis=1)
    of_u, of_v, of_w = xp.unstack(matrices[:, :, :2, None], axis=1)
    stretch = xp.max(xp.hypot(of_u * w - u * of_w, of_v * w - v * of_w), axis=(1, 2))
    nearest = xp.maximum(xp.maximum(xp.min(w, axis=(1, 2)), -xp.max(w, axis=(1, 2))), 0.0)
    return not xp.all(stretch < (2 - lead) * nearest**2)


def _blend_projected(
    stack: Array,
    rows: slice,
    matrices: Array,
    shape: tuple[int, int],
    order: int,
    border: str,
    limits: SamplingLimits,
    averages: bool,
) -> tuple[Array, Array]:
    xp, (u, v) = namespace(stack), project_grid(matrices, shape, rows)
    values, known = _blend(stack, u, v, order, border, limits)
    if not averages:
        return values, known
    y, x = (xp.arange(side, dtype=xp.float64, device=device(stack)) for side in shape)
    m = matrices[..., None, None]
    w = m[:, 2, 0, ...] * x + (m[:, 2, 1, ...] * y[rows, None] + m[:, 2, 2, ...])
    jacobian = [
        (m[:, i, axis, ...] - each * m[:, 2, axis, ...]) / w
        for axis in (0, 1)
        for i, each in enumerate((u, v))
    ]
    jacobian += [m[:, 2, axis, ...] / w for axis in (0, 1)]
    cap = limits.max_outside + (limits.max_inside - limits.max_outside) * xp.astype(
        is_inside(u, v, stack.shape[1:3], limits.snap), xp.float64
    )
    across, down = (clamp(xp.floor(xp.hypot(*jacobian[i : i + 2]) + limits.lead), 1.0, cap) for i in (0, 2))
    shrinks = known & (across * down > 1)
    for image in range(stack.shape[0] if xp.any(shrinks) else 0):
        own = image % matrices.shape[0]
        fields = xp.reshape(xp.stack([each[own, ...] for each in (u, v, *jacobian, across, down)]), (10, -1))
        chosen, flat = true_positions(shrinks[own, ...]), xp.reshape(values[image, ...], (-1, stack.shape[3]))
        samples = 4 * int(xp.max(xp.where(shrinks, across * down, 1.0)))
        for part in chunks(chosen.shape[0], samples, 2**19):
            means = _tent_means(
                stack[image : image + 1, ...], xp.take(fields, chosen[part], axis=1), border, limits
            )
            scatter(flat, chosen[part], means, "set")
        values[image, ...] = xp.reshape(flat, values.shape[1:])
    return values, known


@op("sampling")
def inverse_or_nan(matrices: Array, max_condition: float) -> Array:
    """The inverses of (B, 3, 3) matrices, which are NaN if one is singular but for rounding."""
    xp, inverses = namespace(matrices), invert(matrices)
    condition = xp.sum(xp.abs(matrices * inverses.mT), axis=(1, 2), keepdims=True)
    return xp.where(condition < max_condition, inverses, xp.nan)


def project_grid(matrices: Array, shape: tuple[int, int], band: slice = slice(None)) -> tuple[Array, Array]:
    """Where (B, 3, 3) matrices take each pixel of an image of `shape`: x and y, each (B, H, W)."""
    xp = namespace(matrices)
    rows, columns = (xp.arange(side, dtype=xp.float64, device=device(matrices)) for side in shape)
    per_column, per_row, shift = xp.unstack(matrices[..., None, None], axis=2)
    x, y, w = xp.unstack(per_column * columns + (per_row * rows[band, None] + shift), axis=1)
    return x / w, y / w


@op("sampling")
def sample_positions(
    stack: Array, xy: Array, order: int, border: str, fill: Array, limits: SamplingLimits
) -> Array:
    """A stack's values, in its dtype, at (B or 1, H, W, 2) float positions.

    `border` is a border of index or "constant". The (B or 1, C) `fill`, in the stack's dtype, stands where a
    position is not finite and, with "constant", where it is off the image; it is never blended in.
    """
    xp = namespace(stack, xy)

    def blend(stack: Array, rows: slice) -> tuple[Array, Array]:
        x, y = xp.unstack(cast(xy[:, rows, ...], xp.float64), axis=3)
        return _blend(stack, x, y, order, border, limits)

    return _in_bands(stack, xy.shape[1:3], fill, blend)


def sample_at(stack: Array, xy: Array, order: int, border: str, fill: Array) -> Array:
    return sample_positions(stack, xy, order, border, fill, LIMITS)


@op("sampling")
def sample_projected(
    stack: Array,
    matrices: Array,
    inverted: bool,
    shape: tuple[int, int],
    order: int,
    border: str,
    fill: Array,
    limits: SamplingLimits,
) -> Array:
    """Warp by (B or 1, 3, 3) float64 matrices, which may be on the host, and may come `inverted` already.

    This is `sample_positions` at those of `project_grid`. But unless `order` is 0, a pixel that spans several
    of the source's is the mean of bilinear samples under a tent, which reaches to its neighbours' centres.
    """
    backward = like(matrices if inverted else inverse_or_nan(matrices, limits.max_condition), stack)
    averages = order > 0 and may_shrink(constant(backward), shape, limits.lead)
    return _in_bands(
        stack,
        shape,
        fill,
        lambda stack, rows: _blend_projected(stack, rows, backward, shape, order, border, limits, averages),
    )


def sampled_form(stack: Array, order: int, dtype: DType) -> Array:
    """The stack in a dtype that the kernels take and that loses nothing on the way to `dtype`."""
    xp = namespace(stack)
    if dtype_name(stack.dtype) in PIXEL_TYPES and stack.dtype == dtype:
        return stack
    if order == 0 and stack.dtype == dtype and dtype_name(dtype).endswith("int64"):
        return stack  # labels above 2**53 would not survive as floats
    return cast(stack, xp.float64 if dtype == xp.float64 else working_dtype(stack))


def prepare(stack: Array, order: int, border: str, fill: ArrayLike, dtype: DType) -> tuple[Array, str, Array]:
    """A caller's stack, border and fill as the sampling ops take them."""
    choice(order, "order", ORDERS)
    choice(border, "border", BORDERS)
    stack = sampled_form(stack, order, dtype)
    values = border_fill(stack, border, fill)[:, 0, 0, :]
    return stack, border if border in INDEX_BORDERS else "constant", values


def sample_planes(planes: Array, xy: Array, order: int = 1) -> Array:
    """(B, H, W) planes at (B or 1, ..., 2) positions, as floats. The border repeats."""
    xp = namespace(planes, xy)
    stack = (planes if is_float(planes.dtype) else cast(planes, xp.float32))[..., None]
    grid = xp.reshape(clamp(xy, -LIMITS.far / 2, LIMITS.far / 2), (xy.shape[0], 1, -1, 2))
    nothing = border_fill(stack, "constant", xp.nan)[:, 0, 0, :]
    return xp.reshape(sample_at(stack, grid, order, "nearest", nothing), (planes.shape[0], *xy.shape[1:-1]))
