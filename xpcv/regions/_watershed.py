"""The watershed, and splitting objects with it. Flooding is sequential, and runs on the host."""

from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import choice, number
from xpcv.backend.dtypes import is_float
from xpcv.backend.entry import public
from xpcv.backend.images import as_binary, as_mask, as_planes
from xpcv.backend.primitives import on_host
from xpcv.regions._distance import distance_to_false
from xpcv.regions._label import as_labels, connected_components

_LEAST_DIP = 1.25  # the pixel grid alone makes the depth along a bar vary by 1


def _flood(heights: Array, markers: Array, mask: Array, connectivity: int) -> Array:
    xp = namespace(heights, markers, mask)
    images = zip(xp.unstack(heights), xp.unstack(markers), xp.unstack(mask), strict=True)
    return xp.stack([on_host("regions.watershed.flood", *each, connectivity) for each in images])


@public
def watershed(height: Any, markers: Any, *, mask: Any = None, connectivity: int = 4) -> Array:
    """Flood a height map from its markers, lowest pixels first (Meyer 1994), for int32 labels.

    `markers` holds labels, with 0 for none, or is a bool mask whose regions become the labels. Pixels that
    are outside `mask`, NaN, or cut off from every marker get 0.

    >>> import numpy
    >>> watershed(numpy.array([[0, 1, 2, 9, 3, 0]]), numpy.array([[1, 0, 0, 0, 0, 2]])).tolist()
    [[1, 1, 1, 1, 2, 2]]
    """
    heights, layout = as_planes(height, "height")
    seeds, seed_layout = as_labels(markers, "markers")
    xp = namespace(heights, seeds)
    choice(connectivity, "connectivity", (4, 8))
    shape, given = (*layout.batch, *heights.shape[1:]), (*seed_layout.batch, *seeds.shape[1:])
    if given != shape:
        raise ValueError(f"markers must have the shape of height, {shape}; got {given}")
    labels = xp.astype(seeds, xp.int32, copy=False)
    if seeds.dtype != xp.int32 and xp.any(xp.astype(labels, xp.float64) != xp.astype(seeds, xp.float64)):
        raise ValueError("markers must fit in int32")
    inside = ~xp.isnan(heights) if is_float(heights.dtype) else xp.ones_like(heights, dtype=xp.bool)
    if mask is not None:
        inside &= as_mask(mask, heights, layout)
    return layout.unbatch(_flood(heights, labels, inside, connectivity))


@public
def split_touching(mask: Any, *, neck: float = 0.9) -> Array:
    """Label a mask, as `label` does, with objects that touch cut apart where they join.

    A join is cut if it is at most `neck` times as wide as the smaller part, and over two pixels narrower,
    so an object that is merely long stays whole. Fill holes first: they narrow an object too.

    >>> import numpy
    >>> y, x = numpy.mgrid[:20, :32]
    >>> int(split_touching((numpy.hypot(x - 9, y - 9) < 8) | (numpy.hypot(x - 22, y - 9) < 8)).max())
    2
    """
    planes, layout = as_binary(mask, "mask")
    xp, neck = namespace(planes), number(neck, "neck", least=0, most=1)
    depth = xp.minimum(distance_to_false(planes), 2.0**31)
    peaks = xp.stack(
        [on_host("regions.watershed.prominent_peaks", each, neck, _LEAST_DIP) for each in xp.unstack(depth)]
    )
    # Flooding through sides alone leaves straighter cuts; corners then reach what that could not.
    parts = _flood(-depth, connected_components(peaks, 4), planes, 4)
    if xp.any(planes & (parts == 0)):
        parts = _flood(xp.zeros_like(planes), parts, planes, 8)
    return layout.unbatch(connected_components(parts, 8))
