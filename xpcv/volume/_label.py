"""Connected components: each slice is labelled, and then the regions that touch are joined."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import choice
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, scatter, true_positions
from xpcv.regions._label import as_regions, connected_components, join_sets
from xpcv.volume._axes import as_masks, as_volumes, slices

# How many of x and y may differ between voxels that touch across two slices.
_REACH = {6: 0, 18: 1, 26: 2}


@op("label")
def label_voxels(values: Array, reach: int) -> Array:
    """As `connected_components`, for one (D, H, W) volume."""
    labels = connected_components(values, 8 if reach else 4)
    xp, plane = namespace(labels, values), labels.shape[1] * labels.shape[2]
    before = xp.cumulative_sum(xp.max(xp.max(labels, axis=2), axis=1), dtype=xp.int32, include_initial=True)
    numbers = xp.reshape(xp.where(labels > 0, labels + before[:-1, None, None], 0), (-1,))
    padded, lower, upper = extend(values, (1, 1), (1, 1), "constant"), [], []
    for down, right in ((y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if abs(y) + abs(x) <= reach):
        touches = (shifted(padded, 1, down, right)[:-1, ...] == values[1:, ...]) & (labels[1:, ...] > 0)
        voxels = true_positions(touches)
        lower.append(xp.take(numbers, voxels + plane))
        upper.append(xp.take(numbers, voxels + (down * labels.shape[2] + right)))
    root = join_sets(int(before[-1]) + 1, xp.concat(lower), xp.concat(upper))
    is_root = root == xp.arange(root.shape[0], dtype=root.dtype, device=device(root))
    rank = xp.cumulative_sum(xp.astype(is_root, xp.int32), dtype=xp.int32) - 1
    return xp.reshape(xp.take(xp.take(rank, root), numbers), labels.shape)


def label_volumes(v: Array, connectivity: int) -> Array:
    xp, values = namespace(v), as_regions(slices(v))[0]
    found = [label_voxels(each, _REACH[connectivity]) for each in xp.unstack(xp.reshape(values, v.shape))]
    return found[0][None, ...] if len(found) == 1 else xp.stack(found)


@public
def label(mask: ArrayLike, *, connectivity: int = 26) -> Array:
    """Number the connected regions. Unequal integers never join.

    Parameters
    ----------
    mask : array, shape (..., D, H, W)
        True, or not zero, in the regions.
    connectivity : {6, 18, 26}
        Voxels touch by faces, by edges too, or by corners too.

    Returns
    -------
    labels : int32 array
        From 1, in the order of the regions' first voxels, with 0 for the background.
    """
    v, layout = as_volumes(mask, "mask")
    return layout.unbatch(label_volumes(v, choice(connectivity, "connectivity", tuple(_REACH))))


@public
def fill_holes(mask: ArrayLike) -> Array:
    """Fill the cavities that no path of faces joins to the border.

    Parameters
    ----------
    mask : array, shape (..., D, H, W)
        True, or not zero, in the regions.

    Returns
    -------
    filled : bool array
        The mask with its cavities.
    """
    masks, layout = as_masks(mask)
    xp, filled = namespace(masks), []
    for gaps in xp.unstack(label_volumes(~masks, 6)):
        faces = (face for end in (0, -1) for face in (gaps[end, ...], gaps[:, end, :], gaps[..., end]))
        is_open = xp.zeros(int(xp.max(gaps)) + 1, dtype=xp.bool, device=device(gaps))
        scatter(is_open, xp.concat([xp.reshape(face, (-1,)) for face in faces]), True, "set")
        filled.append(~gather(is_open, gaps))
    return layout.unbatch(xp.stack(filled) | masks)
