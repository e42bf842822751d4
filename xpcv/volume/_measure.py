"""The table of measurements."""

import math
from typing import Literal

from xpcv._typing import Array, ArrayLike, PerImage
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dtypes import is_float
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, scatter, sum_by_index, true_positions
from xpcv.regions._label import MASK_VALUES
from xpcv.volume._axes import Spacing, Triple, as_spacing, as_volumes
from xpcv.volume._label import label_volumes


def _extreme(owners: Array, count: int, values: Array, how: Literal["min", "max"]) -> Array:
    xp = namespace(values)
    start = xp.full(count, math.inf if how == "min" else -math.inf, dtype=xp.float64, device=device(values))
    return scatter(start, owners, values, how)


def _values(owners: Array, count: int, values: Array) -> dict[str, Array]:
    """NaN is left out."""
    xp = namespace(values)
    if is_float(values.dtype):
        known = true_positions(~xp.isnan(values))
        owners, values = xp.take(owners, known), xp.take(values, known)
    values, sizes = xp.astype(values, xp.float64), xp.astype(sum_by_index(owners, count), xp.float64)
    mean = sum_by_index(owners, count, values) / sizes
    variance = sum_by_index(owners, count, (values - xp.take(mean, owners)) ** 2) / sizes
    ends = {how: xp.where(sizes > 0, _extreme(owners, count, values, how), xp.nan) for how in ("min", "max")}
    return {"mean": mean, "std": xp.sqrt(variance), **ends}


def _table(labels: Array, v: Array | None, spacing: Triple) -> dict[str, Array]:
    xp, (depth, height, width), flat = (
        namespace(labels, v),
        labels.shape,
        namespace(labels).reshape(labels, (-1,)),
    )
    # Runs along x are far fewer than voxels. Each ends where the next begins.
    begins = xp.ones(labels.shape, dtype=xp.bool, device=device(labels))
    begins[..., 1:] = labels[..., 1:] != labels[..., :-1]
    starts = true_positions(begins)
    lengths = xp.concat([starts[1:], xp.full_like(starts[:1], flat.shape[0])]) - starts
    filled = true_positions(xp.take(flat, starts) != 0)
    starts, lengths = xp.take(starts, filled), xp.take(lengths, filled)
    names = xp.sort(xp.unique_values(xp.take(flat, starts)))
    count, owners = names.shape[0], xp.searchsorted(names, xp.take(flat, starts))
    if (
        count == 1
        and int(names[0]) in MASK_VALUES
        and xp.max(parts := label_volumes(labels[None, ...], 26)) > 1
    ):
        return _table(parts[0, ...], v, spacing)

    length, x, y, z = (
        xp.astype(each, xp.float64)
        for each in (lengths, starts % width, starts // width % height, starts // (width * height))
    )
    voxels, spans = (
        sum_by_index(owners, count, length),
        {"x": (x, x + length), "y": (y, y + 1), "z": (z, z + 1)},
    )
    table = {"label": xp.astype(names, xp.int64), "volume": voxels * math.prod(spacing)}
    touches, steps = xp.zeros_like(voxels, dtype=xp.bool), dict(zip("zyx", spacing, strict=True))
    for axis, (low, high) in spans.items():
        table[axis] = sum_by_index(owners, count, length * (low + high - 1) / 2) / voxels * steps[axis]
    for end, how in enumerate(("min", "max")):
        for axis, side in zip("xyz", (width, height, depth), strict=True):
            bound = _extreme(owners, count, spans[axis][end], "max" if how == "max" else "min")
            table[f"{axis}{end}"], touches = bound * steps[axis], touches | (bound == end * side)
    table |= {"diameter": (6 / math.pi * table["volume"]) ** (1 / 3), "touches_border": touches}
    if v is not None:
        table |= _values(
            xp.repeat(owners, lengths), count, gather(xp.reshape(v, (-1,)), true_positions(flat != 0))
        )
    return table


@public
def measure(
    labels: ArrayLike, v: ArrayLike | None = None, *, spacing: Spacing = None
) -> PerImage[dict[str, Array]]:
    """Measure each labelled region, as columns that `pandas.DataFrame` takes.

    Parameters
    ----------
    labels : array, shape (..., D, H, W)
        Integers, with 0 for the background, or a mask, whose connected regions are measured.
    v : array of that shape, optional
        The values to measure in each region. NaN is left out.
    spacing : (dz, dy, dx), optional
        The sides of a voxel. By default 1.

    Returns
    -------
    table : dict of arrays, or a list of them for a batch
        `label`; `volume`; the centroid `x`, `y`, `z`; the box `x0` to `z1`, whose ends are exclusive; the
        `diameter` of a ball of equal volume; and `touches_border`. `v` adds `mean`, `std`, `min` and `max`.
    """
    (regions, layout), steps = as_volumes(labels, "labels"), as_spacing(spacing)
    xp, values = namespace(regions), None if v is None else as_volumes(v)[0]
    if is_float(regions.dtype):
        raise TypeError(f"labels must be integers or a bool mask, got {layout.dtype}")
    if values is not None and values.shape != regions.shape:
        raise ValueError(f"v must have the shape of labels, {(*layout.batch, *regions.shape[1:])}")
    regions = label_volumes(regions, 26) if regions.dtype == xp.bool else regions
    return layout.ragged(
        [
            _table(regions[i, ...], None if values is None else values[i, ...], steps)
            for i in range(regions.shape[0])
        ]
    )
