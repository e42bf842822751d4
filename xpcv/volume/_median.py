"""The median filter."""

from collections.abc import Sequence

from xpcv import filters
from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import host_namespace, like, namespace
from xpcv.backend.borders import border_index, margins
from xpcv.backend.checks import integer, within_limit
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather
from xpcv.volume._axes import as_volumes


def as_window(size: int | Sequence[int]) -> list[int]:
    sides = [integer(side, "size", least=1) for side in (size if isinstance(size, Sequence) else [size] * 3)]
    if len(sides) != 3:
        raise ValueError(f"size must be a number or (depth, height, width), got {size!r}")
    within_limit("XPCV_MAX_WINDOW", sides[0] * sides[1] * sides[2], "the voxel count of size")
    return sides


def _neighbors(length: int, side: int, margin: tuple[int, int] = (0, 0)) -> Array:
    """For each position along an axis and its margin, the `side` mirrored positions around it."""
    xp = host_namespace
    return border_index(
        xp.arange(-margin[0], length + margin[1])[:, None] + xp.arange(side) - side // 2, length, "mirror"
    )


@public
def median(v: ArrayLike, size: int | Sequence[int]) -> Array:
    """The median of a box around each voxel. Borders mirror.

    Parameters
    ----------
    v : array, shape (..., D, H, W)
        One volume, or a batch.
    size : int or (depth, height, width)
        The sides of the box, in voxels.

    Returns
    -------
    filtered : array
        In the dtype of `v`.
    """
    v, layout = as_volumes(v)
    xp, (count, depth, height, width), (deep, high, wide) = namespace(v), v.shape, as_window(size)
    # With the rows of neighbouring slices interleaved, the box is a flat window around every `deep`-th row.
    planes = _neighbors(depth, deep) + depth * host_namespace.arange(count)[:, None, None]
    rows = planes.reshape(-1, 1, deep) * height + _neighbors(height, 1, margins(high))
    lines, first, parts = xp.reshape(v, (-1, width)), deep * high // 2, []
    for part in chunks(count * depth, deep * height * width):
        woven = gather(lines, like(rows[part].reshape(part.stop - part.start, -1), v))
        medians = filters.median(woven, (deep * high, wide), channel_axis=None)
        parts.append(xp.astype(medians[:, first : first + deep * (height - 1) + 1 : deep, :], layout.dtype))
    return layout.unbatch(xp.reshape(xp.concat(parts), v.shape))
