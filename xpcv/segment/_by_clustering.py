"""Segmentation by clustering what each pixel has: its colour, its position or its motion."""

import functools
import math
from collections.abc import Callable
from typing import Literal

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Rng
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import choice, integer, number, within_limit
from xpcv.backend.entry import public
from xpcv.backend.images import as_stack
from xpcv.backend.primitives import (
    gather,
    host_step_if_small,
    scatter,
    sum_by_index,
    true_positions,
)
from xpcv.cluster import agglomerative, kmeans, mean_shift
from xpcv.cluster._agglomerative import LINKAGES, Linkage
from xpcv.cluster._kmeans import cluster_sums
from xpcv.segment._pixel_features import LEVELS, opponent_colors, read_pixels
from xpcv.segment._superpixels import grow_superpixels

_MERGED_SUPERPIXELS = 1500


def _with_position(planes: Array, weight: float) -> Array:
    """(C, H, W) planes as a point for each pixel. Any `weight` adds x and y, as the longer side's length."""
    xp, (_, height, width) = namespace(planes), planes.shape
    columns = list(xp.unstack(planes))
    if weight:
        y, x = (
            xp.arange(side, dtype=planes.dtype, device=device(planes)) * (weight / max(height, width))
            for side in (height, width)
        )
        columns += xp.broadcast_arrays(x, y[:, None])
    return xp.reshape(xp.stack(columns, axis=2), (height * width, -1))


@host_step_if_small
def _label_pixels(points: Array, members: Array, pooled: bool, group: Callable[[Array], Array]) -> Array:
    """Cluster the pixels where (H, W) `members` is not 0, or if `pooled` the means of its labels.

    Clusters are numbered from 1, largest first.
    """
    xp = namespace(points)
    flat = xp.reshape(members, (-1,))
    labels, kept = xp.zeros_like(flat, dtype=xp.int32), true_positions(flat)
    if kept.shape[0]:
        if pooled:
            owner = xp.astype(xp.take(flat, kept), xp.int64) - 1
            sums = cluster_sums(gather(points, kept), owner, int(xp.max(owner)) + 1)
            found = xp.take(group(sums[:, :-1] / sums[:, -1:]), owner)
        else:
            found = group(points if kept.shape == flat.shape else gather(points, kept))
        ranks = xp.argsort(xp.argsort(sum_by_index(found, int(xp.max(found)) + 1), descending=True))
        scatter(labels, kept, xp.take(xp.astype(ranks + 1, xp.int32), found), "set")
    return xp.reshape(labels, members.shape)


def _by_kmeans(points: Array, k: int, rng: Rng) -> Array:
    return kmeans(points, min(k, points.shape[0]), tolerance=1e-4, rng=rng).labels


@public
def by_clustering(
    image: ArrayLike,
    *,
    method: Literal["kmeans", "mean_shift", "agglomerative"] = "kmeans",
    k: int | None = None,
    position_weight: float = 0.0,
    bandwidth: float | None = None,
    linkage: Linkage = "ward",
    superpixels: int | None = None,
    mask: ArrayLike | None = None,
    rng: Rng = 0,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Segment an image by clustering its pixels' colours, positions or both.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    method : {"kmeans", "mean_shift", "agglomerative"}
        Mean shift finds the number of clusters by itself.
    k : int, optional
        The number of clusters for the other methods, by default 6.
    position_weight : float
        At 1, the image's length counts as much as its contrast. 0 is colour alone; infinity, position alone.
    bandwidth : float, optional
        For mean shift, in the image's units. By default 0.15 of its contrast.
    linkage : {"single", "complete", "average", "ward"}
        For "agglomerative", as in `cluster.agglomerative`.
    superpixels : int, optional
        Cluster this many superpixels in place of the pixels, which gives clean outlines. "agglomerative" does
        so by itself for an image of over 1,500 pixels.

    Returns
    -------
    labels : int32 array, shape (..., H, W)
        From 1 for the largest, with 0 for missing pixels. A label need not be connected.

    Examples
    --------
    >>> import numpy
    >>> by_clustering(numpy.array([[0, 9, 9, 1, 8]]), k=2).tolist()
    [[2, 1, 1, 2, 1]]
    """
    choice(method, "method", ("kmeans", "mean_shift", "agglomerative"))
    choice(linkage, "linkage", LINKAGES)
    if (k if method == "mean_shift" else bandwidth) is not None:
        raise ValueError(
            f"method {method!r} must not be given {'k' if method == 'mean_shift' else 'bandwidth'}"
        )
    clusters = 6 if k is None else integer(k, "k", least=1)
    bandwidth = None if bandwidth is None else number(bandwidth, "bandwidth", above=0)
    only_position = position_weight == math.inf
    weight = 1.0 if only_position else number(position_weight, "position_weight", least=0, most=1e6)
    pixels = read_pixels(image, channel_axis, has_alpha, mask)
    xp, colors = namespace(pixels.planes), opponent_colors(pixels)
    if (
        superpixels is None
        and method == "agglomerative"
        and math.prod(colors.shape[2:]) > _MERGED_SUPERPIXELS
    ):
        superpixels = _MERGED_SUPERPIXELS
    if superpixels is None:
        members = xp.ones_like(colors[:, 0, ...], dtype=xp.bool) if pixels.valid is None else pixels.valid
    else:
        superpixels = integer(superpixels, "superpixels", least=1)
        if method == "agglomerative":
            within_limit("XPCV_MAX_LINKAGE", superpixels, "superpixels")
        members = grow_superpixels(colors, pixels.valid, superpixels)

    def group(points: Array, span: Array) -> Array:
        if method == "mean_shift":
            return mean_shift(
                points, LEVELS * (0.15 if bandwidth is None else bandwidth / float(span))
            ).labels
        if method == "agglomerative":
            return agglomerative(points, linkage=linkage, k=min(clusters, points.shape[0])).labels
        return _by_kmeans(points, clusters, rng)

    labels = [
        _label_pixels(
            _with_position(colors[index, : 0 if only_position else None, ...], LEVELS * weight),
            members[index, ...],
            superpixels is not None,
            functools.partial(group, span=pixels.span[index, 0, 0, 0]),
        )
        for index in range(colors.shape[0])
    ]
    return pixels.layout.unbatch(xp.stack(labels))


@public
def motion(flow: ArrayLike, k: int, *, position_weight: float = 0.0, rng: Rng = 0) -> Array:
    """Segment optical flow into groups of pixels that move alike, by k-means.

    Parameters
    ----------
    flow : array, shape (..., H, W, 2)
        The flow as (u, v).
    k : int
        The number of groups.
    position_weight : float
        The difference in flow, in pixels, that counts as much as the length of the image.

    Returns
    -------
    labels : int32 array, shape (..., H, W)
        From 1 for the largest, with 0 where the flow is unknown.

    Examples
    --------
    >>> motion([[(0, 0), (3, 1), (0, 0.1)]], 2).tolist()
    [[1, 2, 1]]
    """
    stack, layout = as_stack(flow, -1, False, "flow")
    if stack.shape[3] != 2:
        raise ValueError(f"flow must have shape (..., H, W, 2), got {stack.shape[3]} channels")
    xp, weight = namespace(stack), number(position_weight, "position_weight", least=0, most=1e6)
    group = functools.partial(_by_kmeans, k=integer(k, "k", least=1), rng=rng)
    labels = [
        _label_pixels(_with_position(planes, weight), xp.all(xp.isfinite(planes), axis=0), False, group)
        for planes in xp.unstack(xp.moveaxis(xp.astype(stack, xp.float32), 3, 1))
    ]
    return layout.unbatch(xp.stack(labels))
