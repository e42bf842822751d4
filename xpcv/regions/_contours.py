"""From pixels to sub-pixel outlines, and back."""

import itertools
from collections.abc import Iterator, Sequence

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage, Shape, Tree
from xpcv.backend.arrays import as_array, device, is_array, like, namespace, to_numpy
from xpcv.backend.checks import as_points, image_shape, number
from xpcv.backend.dtypes import is_float
from xpcv.backend.entry import public
from xpcv.backend.images import as_planes, as_stack
from xpcv.backend.primitives import on_host
from xpcv.backend.records import record
from xpcv.color._gray import gray_planes
from xpcv.regions._label import MASK_VALUES


@record
class Contours:
    """Outlines. `len` counts them, and `[i]` is an (N, 2) polygon whose first point is not repeated.

    Outer ones run clockwise on the screen, and holes the other way.

    Attributes
    ----------
    points : float64 array, shape (M, 2)
        The (x, y) of them all.
    bounds : int64 array, shape (count + 1,)
        Outline i is `points[bounds[i]:bounds[i + 1]]`.
    closed : bool array, shape (count,)
        False for a level line that ends at the border or at missing data.
    hole : bool array, shape (count,)
        Whether it is closed and its region lies around it.
    label : int64 array, shape (count,)
        Its region's label. A mask, or what is above a level, is numbered as by `label`.
    """

    points: Array
    bounds: Array
    closed: Array
    hole: Array
    label: Array

    def __len__(self) -> int:
        return int(self.label.shape[0])

    def __getitem__(self, index: int) -> Array:
        row = range(len(self))[index]
        return self.points[int(self.bounds[row]) : int(self.bounds[row + 1]), :]

    def __iter__(self) -> Iterator[Array]:
        return (self.points[a:b, :] for a, b in itertools.pairwise(to_numpy(self.bounds).tolist()))


@public
def contours(
    image: ArrayLike,
    *,
    level: float | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Contours]:
    """Trace the outlines of a mask, of each label, or of a grey image at a level, by marching squares.

    Pixels of a region that touch at a corner are joined.

    Parameters
    ----------
    image : array, shape (..., H, W), or (..., H, W, C) with `level`
        A mask or labels, whose outlines pass midway between pixels and are always closed; or any image.
    level : float, optional
        Outline where the luminance, interpolated linearly, has this value.

    Returns
    -------
    found : Contours
        In the raster order of their first points. A batch gives a list.
    """
    if level is None:
        planes, layout = as_planes(image, "image")
        if is_float(planes.dtype):
            raise TypeError(f"image must be a mask or labels unless level= is given, got {layout.dtype}")
        found = [
            on_host("regions.contours.trace", plane, MASK_VALUES)
            for plane in namespace(planes).unstack(planes)
        ]
    else:
        level = number(level, "level")
        stack, layout = as_stack(image, channel_axis, has_alpha)
        planes = stack[..., 0] if stack.shape[3] == 1 else gray_planes(image, channel_axis, has_alpha)[0]
        found = [
            on_host("regions.contours.trace_level", plane, level)
            for plane in namespace(planes).unstack(planes)
        ]
    return layout.ragged([Contours(*fields) for fields in found])


def as_contours(polygons: Tree) -> Contours:
    """A caller's contours, polygons or one polygon. Plain polygons are closed, and labelled from 1."""
    if isinstance(polygons, Contours):
        return polygons
    if is_array(polygons) or not isinstance(polygons, list | tuple):
        given = as_array(polygons, "polygons")
        polygons = [given] if given.ndim < 3 else namespace(given).unstack(given)
    elif polygons and as_array(polygons[0], "polygons").shape == (2,):
        polygons = [polygons]
    rings = [as_points(each, "polygons") for each in polygons]
    first = rings[0] if rings else as_points([], "polygons")
    xp = namespace(first)
    bounds = like([0, *itertools.accumulate(ring.shape[0] for ring in rings)], first, xp.int64)
    names = xp.arange(1, len(rings) + 1, device=device(first))
    return Contours(
        xp.concat([like(ring, first) for ring in rings] or [first]), bounds, names > 0, names < 0, names
    )


@public
def from_polygons(polygons: Contours | ArrayLike | Sequence[ArrayLike], shape: Shape) -> Array:
    """Fill polygons into labels. A pixel is inside if its centre is, as `geometry.inside` judges it.

    Parameters
    ----------
    polygons : Contours, a list of (N, 2) arrays, or one such array
        Contours keep their labels and holes. Others are labelled from 1, and the later covers the earlier.
    shape : (int, int)
        The height and width of the result.

    Returns
    -------
    labels : int32 array, shape (H, W)
        The background is 0.
    """
    found, shape = as_contours(polygons), image_shape(shape)
    xp = namespace(found.points)
    if found is polygons and not xp.all(found.closed & (xp.abs(found.label) < 2**31)):
        raise ValueError("polygons must be closed, with labels that fit in int32; trace a mask, not a level")
    return on_host("regions.contours.fill", found.points, found.bounds, found.label, shape)
