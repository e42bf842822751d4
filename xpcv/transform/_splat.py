"""Spreading each pixel over those that a warp read it from."""

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import scatter
from xpcv.transform._sampling import SamplingLimits, axis_taps, has_value, project_grid


@op("splat")
def splat_projected(
    stack: Array, backward: Array, shape: tuple[int, int], border: str, limits: SamplingLimits
) -> Array:
    """The adjoint of a bilinear `sample_projected` of float images of `shape`, by (B or 1, 3, 3) inverses."""
    xp, (count, rows, columns, channels) = namespace(stack, backward), stack.shape
    x, y = project_grid(backward, (rows, columns))
    known, fold = has_value(x, y, shape, border, limits), "nearest" if border == "constant" else border
    down, across = (
        axis_taps(xp.where(known, position, 0.0), size, 1, fold, stack.dtype, limits.snap)
        for position, size in zip((y, x), shape, strict=True)
    )
    first = xp.arange(count, device=device(stack))[:, None, None] * (shape[0] * shape[1])
    sums = xp.zeros((count * shape[0] * shape[1], channels), dtype=stack.dtype, device=device(stack))
    for row, row_weight in down:
        for column, column_weight in across:
            terms = xp.where(known[..., None], (row_weight * column_weight)[..., None] * stack, 0.0)
            pixels = xp.reshape(first + row * shape[1] + column, (-1,))
            scatter(sums, pixels, xp.reshape(terms, (-1, channels)), "add")
    return xp.reshape(sums, (count, *shape, channels))
