"""Outlining, clearing, renumbering and growing labelled regions."""

import itertools
import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import is_host, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary, as_planes
from xpcv.backend.primitives import gather, true_positions
from xpcv.regions._label import MASK_VALUES, as_labels, connected_components


def _position_among(plane: Array, names: Array) -> Array:
    """Where each pixel's label is, or would be, among ascending `names`."""
    xp = namespace(plane)
    if (
        is_host(plane)
        and plane.ndim == 2
        and 0 <= xp.min(plane) <= (top := int(xp.max(plane))) < math.prod(plane.shape)
    ):
        return gather(
            _position_among(xp.arange(top + 1), names), plane
        )  # a table spares a search for each pixel
    return xp.minimum(xp.searchsorted(names, plane), names.shape[0] - 1)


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
    xp, cleared = namespace(planes), []
    for plane, names in zip(xp.unstack(planes), xp.unstack(as_labels(labels, "labels")[0]), strict=True):
        top = int(xp.max(names))
        if top in MASK_VALUES and xp.all((names == 0) | (names == top)):
            names = connected_components(names[None, ...] != 0, 8)[0, ...]
        rim = xp.sort(xp.unique_values(xp.concat([names[0, :], names[-1, :], names[:, 0], names[:, -1]])))
        cleared.append(
            xp.where(gather(rim, _position_among(names, rim)) == names, xp.zeros_like(plane), plane)
        )
    return layout.unbatch(xp.stack(cleared))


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
    xp, renumbered = namespace(planes), []
    for plane in xp.unstack(planes):
        pixels = xp.reshape(plane, (-1,))
        names = xp.sort(xp.unique_values(xp.take(pixels, true_positions(pixels != xp.roll(pixels, 1)))))
        names = names if names.shape[0] else pixels[:1]
        numbers = xp.where(names != 0, xp.cumulative_sum(xp.astype(names != 0, xp.int32)), 0)
        renumbered.append(gather(xp.astype(numbers, xp.int32), _position_among(plane, names)))
    return layout.unbatch(xp.stack(renumbered))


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
