"""Connected components: the one labelling that hysteresis, regions and superpixels share."""

import math
from typing import Any

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, dtype_name, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import choice, number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import is_float
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_binary, as_planes
from xpcv.backend.primitives import gather, scatter, sum_by_index, true_positions


def join_sets(size: int, first: Array, second: Array) -> Array:
    """For each of 0..size-1, the least member of its set once each `first` is joined to its `second`."""
    xp = namespace(first, second)
    parent = xp.arange(size, dtype=first.dtype, device=device(first))
    while first.shape[0]:
        scatter(parent, xp.maximum(first, second), xp.minimum(first, second), "min")
        while xp.any((grandparent := xp.take(parent, parent)) != parent):
            parent = grandparent
        first, second = xp.take(parent, first), xp.take(parent, second)
        apart = true_positions(first != second)
        first, second = xp.take(first, apart), xp.take(second, apart)
    return parent


@op("label")
def connected_components(values: Array, connectivity: int) -> Array:
    """int32 labels of the regions of equal, non-zero value in bool, uint8, int32 or int64 planes.

    Each image is numbered from 1 in the raster order of its regions' first pixels.
    """
    xp = namespace(values)
    count, _, width = values.shape
    filled = values if values.dtype == xp.bool else values != 0
    pixels = true_positions(filled)
    if pixels.shape[0] == 0:
        return xp.zeros(values.shape, dtype=xp.int32, device=device(values))
    padded = extend(values, (1, 1), (1, 1), "constant")

    # Runs along the rows are the items to join, and only a run's first contact with another counts.
    continues = filled & (shifted(padded, 1, 0, -1) == values)
    starts = xp.reshape(filled & ~continues, (-1,))
    run = xp.cumulative_sum(xp.astype(starts, xp.int64))
    above = filled & (shifted(padded, 1, -1, 0) == values)
    above_left = filled & (shifted(padded, 1, -1, -1) == values)
    contacts = {0: above & ~(continues & above_left)}
    if connectivity == 8:
        contacts[-1] = above_left & ~above & ~continues
        contacts[1] = filled & (shifted(padded, 1, -1, 1) == values) & ~above
    lower = {step: true_positions(contact) for step, contact in contacts.items()}
    first = xp.take(run, xp.concat(list(lower.values())))
    second = xp.take(run, xp.concat([position + (step - width) for step, position in lower.items()]))
    root = join_sets(int(run[-1]) + 1, first, second)

    rank = xp.cumulative_sum(xp.astype(root == xp.arange(root.shape[0], device=device(root)), xp.int64))
    runs_before = xp.reshape(run - xp.astype(starts, xp.int64), (count, -1))[:, 0]
    labels = (
        gather(xp.take(rank, root), xp.reshape(run, values.shape)) - xp.take(rank, runs_before)[:, None, None]
    )
    return xp.astype(xp.where(filled, labels, 0), xp.int32)


def as_regions(mask: ArrayLike) -> tuple[Array, Layout]:
    """A caller's mask as `connected_components` takes it. Unequal integers stay unequal."""
    planes, layout = as_planes(mask, "mask")
    xp, name = namespace(planes), dtype_name(planes.dtype)
    if is_float(planes.dtype):
        return as_binary(mask, "mask")
    if name not in ("bool", "uint8"):
        planes = xp.astype(planes, xp.int64 if name.endswith("64") else xp.int32, copy=False)
    return planes, layout


@public
def label(mask: Any, *, connectivity: int = 8) -> Array:
    """Number the connected regions of a mask from 1, in raster order. The background is 0.

    `connectivity` is 8, or 4 to leave regions that only touch at a corner apart. The result is int32.

    >>> import numpy
    >>> label(numpy.array([[1, 0, 0, 1], [0, 1, 0, 1]], bool)).tolist()
    [[1, 0, 0, 2], [0, 1, 0, 2]]
    """
    planes, layout = as_regions(mask)
    return layout.unbatch(connected_components(planes, choice(connectivity, "connectivity", (4, 8))))


def as_labels(labels: Any, name: str) -> tuple[Array, Layout]:
    """A caller's labels as (B, H, W) integers. A bool mask gives its connected regions."""
    planes, layout = as_planes(labels, name)
    if is_float(planes.dtype):
        raise TypeError(f"{name} must be integers or a bool mask, got {layout.dtype}")
    return connected_components(planes, 8) if planes.dtype == namespace(planes).bool else planes, layout


def _slots(labels: Array) -> tuple[Array, int]:
    """Component labels made distinct across the batch, and a bound on them that needs no sync."""
    xp, (count, height, width) = namespace(labels), labels.shape
    room = height * width // 2 + 2
    firsts = room * xp.arange(count, device=device(labels))
    return labels + firsts[:, None, None], count * room


@public
def fill_holes(mask: Any) -> Array:
    """Fill every part of the background from which no path of side-by-side pixels reaches the border.

    >>> import numpy
    >>> fill_holes(numpy.array([[1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 1, 0]]))[1].tolist()
    [True, True, True, False]
    """
    planes, layout = as_binary(mask, "mask")
    xp = namespace(planes)
    slots, size = _slots(connected_components(~planes, 4))
    rim = xp.concat([slots[:, 0, :], slots[:, -1, :], slots[:, :, 0], slots[:, :, -1]], axis=None)
    enclosed = scatter(xp.ones(size, dtype=xp.bool, device=device(planes)), rim, False, "set")
    return layout.unbatch(planes | gather(enclosed, slots))


@public
def remove_small(mask: Any, area: float, *, connectivity: int = 8) -> Array:
    """The mask without its regions of fewer than `area` pixels.

    >>> import numpy
    >>> remove_small(numpy.array([[1, 0, 1, 1]]), 2).tolist()
    [[False, False, True, True]]
    """
    planes, layout = as_binary(mask, "mask")
    xp, least = namespace(planes), math.ceil(number(area, "area", least=0, most=2**31))
    slots, size = _slots(connected_components(planes, choice(connectivity, "connectivity", (4, 8))))
    return layout.unbatch(planes & gather(sum_by_index(xp.reshape(slots, (-1,)), size) >= least, slots))
