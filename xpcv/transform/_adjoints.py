"""Resizing and warps beside their adjoints, for the backward pass of autograd. They are found by name."""

from collections.abc import Callable
from typing import TypeAlias

from xpcv._typing import Array, DType
from xpcv.backend.arrays import host_namespace, like, namespace
from xpcv.backend.primitives import scatter, sum_by_index
from xpcv.transform import _resize, _sampling
from xpcv.transform._resize import Table
from xpcv.transform._sampling import SamplingLimits
from xpcv.transform._splat import splat_projected

Maps: TypeAlias = tuple[Callable[[Array], Array], Callable[[Array], Array]] | None


def transposed(table: Table, size: int) -> Table:
    """For each of the `size` pixels that a table draws on, those that it feeds."""
    xp, (indices, weights) = host_namespace, table
    sources = xp.reshape(indices, (-1,))
    order, counts = xp.argsort(sources), sum_by_index(sources, size)
    taps, sources = int(xp.max(counts)), sources[order]
    slots = sources * taps + xp.arange(sources.shape[0]) - (xp.cumulative_sum(counts) - counts)[sources]
    # Idle taps point at a pixel nearby, which is in the cache.
    nearby = xp.repeat(xp.arange(size) * indices.shape[0] // size, taps)
    fed = scatter(nearby, slots, order // indices.shape[1], "set")
    shares = scatter(xp.zeros(size * taps), slots, xp.reshape(weights, (-1,))[order], "set")
    return xp.reshape(xp.astype(fed, xp.int32), (size, taps)), xp.reshape(shares, (size, taps))


def resampler(rows: Table, columns: Table) -> Callable[[Array], Array]:
    def run(x: Array) -> Array:
        down, across = ((like(indices, x), like(weights, x, x.dtype)) for indices, weights in (rows, columns))
        return _resize.resample(x, down, across, x.dtype)

    return run


def resample(shape: tuple[int, int], planes: int, rows: Table, columns: Table, dtype: DType) -> Maps:
    return resampler(rows, columns), resampler(transposed(rows, shape[0]), transposed(columns, shape[1]))


def sample_projected(
    shape: tuple[int, int],
    planes: int,
    matrices: Array,
    inverted: bool,
    size: tuple[int, int],
    order: int,
    border: str,
    fill: Array,
    limits: SamplingLimits,
) -> Maps:
    """For bilinear warps that average nowhere and add no fill."""
    xp = host_namespace
    backward = matrices if inverted else _sampling.inverse_or_nan(matrices, limits.max_condition)
    if order != 1 or xp.any(fill != 0) or _sampling.may_shrink(backward, size, limits.lead):
        return None
    backward = xp.repeat(backward, planes, axis=0) if backward.shape[0] > 1 else backward

    def there(x: Array) -> Array:
        nothing = namespace(x).zeros_like(x[:1, 0, 0, :])
        return _sampling.sample_projected(x, backward, True, size, 1, border, nothing, limits)

    return there, lambda x: splat_projected(x, like(backward, x), shape, border, limits)
