"""Outlining, clearing, renumbering and growing labelled regions."""

import itertools
import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, is_host, like, namespace, to_numpy
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary, as_planes
from xpcv.backend.primitives import gather, true_positions
from xpcv.regions._label import MASK_VALUES, as_labels, connected_components


def _position_among(planes: Array, names: Array) -> Array:
    """Where each pixel's label is, or would be, among ascending `names`."""
    xp = namespace(planes)
    is_dense = is_host(planes) and planes.ndim == 3 and xp.min(planes) >= 0
    if is_dense and (top := int(xp.max(planes))) < math.prod(planes.shape):
        # A table spares a search for each pixel.
        return gather(_position_among(xp.arange(top + 1), names), planes)
    return xp.minimum(xp.searchsorted(names, planes), names.shape[0] - 1)


def _names_in(planes: Array) -> Array:
    """The labels that occur, in ascending order. Only the first pixel of each run is sorted."""
    xp = namespace(planes)
    pixels = xp.reshape(planes, (-1,))
    names = xp.sort(xp.unique_values(xp.take(pixels, true_positions(pixels != xp.roll(pixels, 1)))))
    return names if names.shape[0] else pixels[:1]


def _apart(planes: Array) -> tuple[Array, Array]:
    """Keys, distinct across the batch, and the N labels that occur: image i's label j has the key iN + j."""
    xp, names = namespace(planes), _names_in(planes)
    keys = _position_among(planes, names)
    if planes.shape[0] > 1:
        keys += names.shape[0] * xp.arange(planes.shape[0], device=device(planes))[:, None, None]
    return keys, names


@public
def outlines(labels: ArrayLike) -> Array:
    """Mark the pixels of each region that share a side with another region or the background.

    Parameters
    ----------
    labels : integer or bool array, shape (..., H, W)
        0 is background.

    Returns
    -------
    rim : bool array, shape (..., H, W)
        The image's border makes no outline.
    """
    planes, layout = as_planes(labels, "labels")
    padded, rim = (
        extend(planes, (1, 1), (1, 1), "nearest"),
        namespace(planes).zeros_like(planes, dtype=namespace(planes).bool),
    )
    for step in ((0, 1), (1, 0), (0, -1), (-1, 0)):
        rim |= shifted(padded, 1, *step) != planes
    return layout.unbatch(rim & as_binary(labels, "labels")[0])


@public
def clear_border(labels: ArrayLike) -> Array:
    """Remove the regions that touch the image's border.

    Parameters
    ----------
    labels : integer or bool array, shape (..., H, W)
        0 is background. A mask, of bools or of 0 and just one of 1, 255 and 65535, is taken region by region.

    Returns
    -------
    cleared : array
        Same shape and dtype as `labels`. The other regions keep their labels.
    """
    planes, layout = as_planes(labels, "labels")
    xp, names = namespace(planes), as_labels(labels, "labels")[0]
    tops = xp.max(xp.max(names, axis=2), axis=1)
    if any(suspects := [top in MASK_VALUES for top in to_numpy(tops).tolist()]):
        is_plain = xp.all(xp.all((names == 0) | (names == tops[:, None, None]), axis=2), axis=1)
        is_mask = (is_plain & like(suspects, names))[:, None, None]
        names = xp.where(is_mask, connected_components(names != 0, 8), xp.astype(names, xp.int64))
    keys = _apart(names)[0] if names.shape[0] > 1 else names
    sides = xp.concat([keys[:, 0, :], keys[:, -1, :], keys[:, :, 0], keys[:, :, -1]], axis=1)
    rim = xp.sort(xp.unique_values(sides))
    return layout.unbatch(
        xp.where(gather(rim, _position_among(keys, rim)) == keys, xp.zeros_like(planes), planes)
    )


@public
def relabel(labels: ArrayLike) -> Array:
    """Renumber labels from 1 without gaps, in their order.

    Parameters
    ----------
    labels : integer or bool array, shape (..., H, W)
        0 is background. A bool mask is labelled first.

    Returns
    -------
    renumbered : int32 array, shape (..., H, W)
        The background stays 0.
    """
    planes, layout = as_labels(labels, "labels")
    xp, (keys, names) = namespace(planes), _apart(planes)
    if planes.shape[0] == 1:
        numbers = xp.cumulative_sum(xp.astype(names != 0, xp.int32), dtype=xp.int32)
        return layout.unbatch(gather(xp.where(names != 0, numbers, 0), keys))
    used = _names_in(keys)
    is_region = xp.take(names, used % names.shape[0]) != 0
    before = xp.cumulative_sum(xp.astype(is_region, xp.int64), include_initial=True)
    earlier = xp.take(before, xp.searchsorted(used, used - used % names.shape[0]))  # in the images before
    numbers = xp.astype(xp.where(is_region, before[1:] - earlier, 0), xp.int32)
    return layout.unbatch(gather(numbers, _position_among(keys, used)))


@op("edit_labels")
def nearest_along(planes: Array, squares: Array, axis: int, reach: int) -> tuple[Array, Array]:
    """Of the pixels within `reach` along an axis, the label and the least of `squares` plus the squared step.

    Ties go to the shorter step, and then to the earlier pixel.
    """
    xp = namespace(planes, squares)
    names, least = xp.asarray(planes, copy=True), xp.asarray(squares, copy=True)
    for step in range(1, reach + 1):
        parts = ((*(slice(None),) * axis, part, ...) for part in (slice(step, None), slice(None, -step)))
        for here, there in itertools.permutations(parts):
            offer = squares[there] + step * step
            names[here] = xp.where(offer < least[here], planes[there], names[here])
            least[here] = xp.minimum(offer, least[here])
    return names, least


@public
def expand(labels: ArrayLike, distance: float) -> Array:
    """Grow regions into the background without overlap: each pixel there takes the nearest label.

    Parameters
    ----------
    labels : integer or bool array, shape (..., H, W)
        0 is background. A bool mask is labelled first.
    distance : float
        How far they grow, in pixels. The time grows with it.

    Returns
    -------
    grown : array
        Same shape and dtype as `labels`, or int32 for a bool mask.
    """
    planes, layout = as_labels(labels, "labels")
    xp, distance = namespace(planes), min(number(distance, "distance", least=0), sum(planes.shape[1:]))
    beyond = int(distance**2) + 1
    squares = xp.astype(planes == 0, xp.int32 if beyond < 2**30 else xp.int64) * beyond
    for axis in (1, 2):
        planes, squares = nearest_along(planes, squares, axis, min(int(distance), planes.shape[axis] - 1))
    return layout.unbatch(planes)
