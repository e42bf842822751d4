"""Connected components: the one labelling that hysteresis, regions and superpixels share."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, dtype_name, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import choice
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import is_float
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_binary, as_planes
from xpcv.backend.primitives import gather, scatter, true_positions

# What files make of true. Labels with only one of these are a mask.
MASK_VALUES = (1, 255, 65535)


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
def label(mask: ArrayLike, *, connectivity: int = 8) -> Array:
    """Number the connected regions of a mask from 1, in raster order.

    Parameters
    ----------
    mask : array, shape (..., H, W)
        Zero and NaN are background. Unequal integers never join; non-zero floats all count as true.
    connectivity : {4, 8}
        With 4, pixels that touch only at a corner are not neighbours.

    Returns
    -------
    labels : int32 array, shape (..., H, W)
        The background is 0.

    Examples
    --------
    >>> import numpy
    >>> label(numpy.array([[1, 0, 0, 1], [0, 1, 0, 1]], bool)).tolist()
    [[1, 0, 0, 2], [0, 1, 0, 2]]
    """
    planes, layout = as_regions(mask)
    return layout.unbatch(connected_components(planes, choice(connectivity, "connectivity", (4, 8))))


def as_labels(labels: ArrayLike, name: str) -> tuple[Array, Layout]:
    """A caller's labels as (B, H, W) integers. A bool mask gives its connected regions."""
    planes, layout = as_planes(labels, name)
    if is_float(planes.dtype):
        raise TypeError(f"{name} must be integers or a bool mask, got {layout.dtype}")
    return connected_components(planes, 8) if planes.dtype == namespace(planes).bool else planes, layout


def batch_labels(labels: Array) -> tuple[Array, int]:
    """Component labels made distinct across the batch, and a bound on them that needs no sync."""
    xp, (count, height, width) = namespace(labels), labels.shape
    room = height * width // 2 + 2
    firsts = room * xp.arange(count, device=device(labels))
    return labels + firsts[:, None, None], count * room
