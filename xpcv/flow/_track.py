"""Following points from one frame to the next."""

import itertools
from collections.abc import Sequence
from typing import Protocol, TypeAlias

from xpcv._typing import (
    Array,
    ArrayLike,
    ChannelAxis,
    HasAlpha,
    PerImage,
)
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import as_points, integer, number
from xpcv.backend.constants import table
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.images import Layout
from xpcv.backend.primitives import chunks, gather
from xpcv.backend.records import Rows, record
from xpcv.flow._coarse_to_fine import joint_span, read_pair
from xpcv.transform._resize import halve

# The least root-mean-square gradient, in a window's weakest direction, as a fraction of the contrast.
_MIN_TEXTURE = 1e-3
# A window that is not yet aligned seems dimmer than it is, so no lower gain lengthens a step further.
_MIN_GAIN = 0.6
_LOST_GAIN = 0.25  # unrelated noise comes to resemble a window by up to this
# The coarsest level's window sets the reach, and the finest's the precision. Those between need less.
_COARSE_WINDOW = 0.7


class _HasPositions(Protocol):
    @property
    def xy(self) -> Array: ...


Points: TypeAlias = ArrayLike | _HasPositions | Sequence[ArrayLike | _HasPositions]


@record
class Tracks(Rows):
    """Where points went.

    Attributes
    ----------
    xy : float64 array, shape (N, 2)
        Positions in the second frame. That of a lost point is only a guess.
    found : bool array, shape (N,)
        Whether each point was followed.
    """

    xy: Array
    found: Array


def _patches(planes: Array, owners: Array, centers: Array, radius: int) -> Array:
    """Squares of bilinear samples within `radius` of (N, 2) `centers`, NaN where a pixel is outside."""
    xp, (_, height, width) = namespace(planes), planes.shape
    whole, steps = xp.floor(centers), xp.arange(-radius, radius + 2, device=device(planes))
    corner = xp.astype(whole, xp.int64)
    x, y = corner[:, 0, None, None] + steps, corner[:, 1, None, None] + steps[:, None]
    index = (owners[:, None, None] * height + clamp(y, 0, height - 1)) * width + clamp(x, 0, width - 1)
    block = xp.where(
        (x >= 0) & (x < width) & (y >= 0) & (y < height), gather(xp.reshape(planes, (-1,)), index), xp.nan
    )
    across, down = (part[:, None, None] for part in xp.unstack(centers - whole, axis=1))
    block = block[:, :, :-1] + across * (block[:, :, 1:] - block[:, :, :-1])
    return block[:, :-1, :] + down * (block[:, 1:, :] - block[:, :-1, :])


@op("track")
def refine_tracks(
    first: Array,
    second: Array,
    owners: Array,
    points: Array,
    guesses: Array,
    floors: Array,
    radius: int,
    iterations: int,
    tolerance: float,
    min_gain: float,
    lost_gain: float,
) -> tuple[Array, Array]:
    """Gauss-Newton steps from (N, 2) `guesses` in `second` for the windows round `points` in `first`.

    All floats are float32. Point i lies in image `owners[i]` (int64). Missing pixels
    are left out. Gradients count in units of `floors[i]`, and their mean square in the weakest direction must
    pass 1, or the point stops; (N,) bools say which did not. It also stops after a step below `tolerance`.
    No step is longer than the radius along either axis.

    A window's gain and offset are projected out (Hager and Belhumeur 1998), and steps are divided by the
    gain, or by `min_gain` if that is more. A point that ends with a gain below `lost_gain` is false too.
    """
    xp, area = namespace(first, second, points), (2 * radius + 1) ** 2
    positions, solvable = xp.asarray(guesses, copy=True), xp.zeros_like(floors, dtype=xp.bool)
    for part in chunks(points.shape[0], area, 2**19):
        unit = 1 / floors[part, None, None]
        patch = _patches(first, owners[part], points[part, :], radius + 1)
        gx, gy = (
            0.5 * unit * each
            for each in (patch[:, 1:-1, 2:] - patch[:, 1:-1, :-2], patch[:, 2:, 1:-1] - patch[:, :-2, 1:-1])
        )
        position, moving = positions[part, :], xp.ones_like(solvable[part])
        for _ in range(iterations):
            change = unit * (patch[:, 1:-1, 1:-1] - _patches(second, owners[part], position, radius))
            known = xp.isfinite(change + gx + gy)
            x, y, t, v = (
                xp.where(known, each, 0.0) for each in (gx, gy, change, unit * patch[:, 1:-1, 1:-1])
            )
            count = xp.sum(xp.astype(known, xp.float32), axis=(1, 2), keepdims=True)
            terms = xp.stack([x, y, t, v], axis=1)
            terms = xp.where(
                known[:, None, ...], terms - xp.sum(terms, axis=(2, 3), keepdims=True) / count[..., None], 0.0
            )
            terms = xp.reshape(terms, (-1, 4, area))
            sums = terms @ terms.mT / area
            by_value = sums[:, 3:, :] / sums[:, 3:, 3:]
            sums = sums - sums[:, :, 3:] * by_value
            xx, xy, yy, xt, yt = (sums[:, i, j] for i, j in ((0, 0), (0, 1), (1, 1), (0, 2), (1, 2)))
            divisor = (xx * yy - xy * xy) * xp.maximum(1 - by_value[:, 0, 2], min_gain)
            step = xp.stack([yy * xt - xy * yt, xx * yt - xy * xt], axis=1) / divisor[:, None]
            solved = (xx + yy - xp.hypot(xx - yy, 2 * xy) > 2) & xp.all(xp.isfinite(step), axis=1)
            solvable[part] = xp.where(moving, solved & (1 - by_value[:, 0, 2] > lost_gain), solvable[part])
            position = xp.where((moving & solved)[:, None], position + clamp(step, -radius, radius), position)
            moving &= solved & (xp.sum(step * step, axis=1) >= tolerance**2)
            if not xp.any(moving):
                break
        positions[part, :] = position
    return positions, solvable


def _pyramid(planes: Array, levels: int) -> list[Array]:
    found = [planes]
    for _ in range(levels - 1):
        found.append(halve(found[-1][..., None])[..., 0])
    return found


def _coarse_radius(radius: int) -> int:
    return max(round(_COARSE_WINDOW * radius), min(radius, 5))


def _follow(
    source: list[Array],
    target: list[Array],
    owners: Array,
    points: Array,
    floors: Array,
    radius: int,
    iterations: int,
) -> tuple[Array, Array]:
    scaled = (
        points * table(tuple(0.5**level for level in range(len(source))), "float32", points)[:, None, None]
    )
    positions = scaled[-1, ...]
    for level in reversed(range(len(source))):
        tolerance = 0.3 if level else 0.01  # the next level corrects what a coarse one leaves
        positions, solvable = refine_tracks(
            source[level],
            target[level],
            owners,
            scaled[level, ...],
            positions if level == len(source) - 1 else 2 * positions,
            floors,
            _coarse_radius(radius) if 0 < level < len(source) - 1 else radius,
            iterations,
            tolerance,
            _MIN_GAIN,
            _LOST_GAIN,
        )
    return positions, solvable


def _is_column(points: object, layout: Layout) -> bool:
    """Whether 3-D points are OpenCV's (N, 1, 2), and not one point for each image."""
    shape = as_array(points, "points").shape
    return shape[1] == 1 and shape[:1] != layout.batch


def _point_sets(points: Points, layout: Layout, first: Array) -> list[Array]:
    """One (N, 2) float64 array for each image, from one for all or from one each."""
    if (
        isinstance(points, list)
        and points
        and (hasattr(points[0], "xy") or getattr(points[0], "ndim", 0) == 2)
    ):
        sets = points
    elif getattr(points, "ndim", 0) == 3 and layout.batch and not _is_column(points, layout):
        stacked = as_array(points, "points")
        sets = namespace(stacked).unstack(stacked)
    else:
        return [like(as_points(points, "points"), first)] * first.shape[0]
    if (len(sets),) != layout.batch:
        raise ValueError(
            f"points must be (N, 2), or that for each image of the batch {layout.batch}; got {len(sets)} sets"
        )
    return [like(as_points(each, "points"), first) for each in sets]


@public
def track(
    a: ArrayLike,
    b: ArrayLike,
    points: Points,
    *,
    window: int = 21,
    levels: int | None = None,
    iterations: int = 20,
    threshold: float = 0.5,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Tracks]:
    """Follow points from one frame to the next, by pyramidal Lucas-Kanade (Bouguet 2000).

    The brightness and contrast of each window may change. A point is lost if it lies outside either frame,
    or if its window is flat, shows only an edge or noise, or changes its contrast over fourfold.

    Parameters
    ----------
    a, b : array, shape (..., H, W) or (..., H, W, C)
        The first and the second frame, in the same units. Their luminance is used.
    points : array of shape (N, 2), or keypoints
        Positions (x, y) in `a`. A batch takes one set, or one for each pair.
    window : int
        The side of the window, in pixels. The middle levels use one of up to 30% less.
    levels : int, optional
        The number of pyramid levels. The default, 5 and more for frames larger than HD, follows about 60
        pixels.
    iterations : int
        The most steps on each level.
    threshold : float
        A point is also lost if tracking it back misses its start by more than this many pixels.

    Returns
    -------
    tracks : Tracks
        A row for each point. A batch gives a list.

    Examples
    --------
    >>> import skimage.data
    >>> photo = skimage.data.camera()[100:200, 200:300]
    >>> tracks = track(photo[:-1, 3:], photo[1:, :-3], [(50, 50), (95, 40)])
    >>> tracks.xy[0].round(1).tolist(), tracks.found.tolist()
    ([53.0, 49.0], [True, False])
    """
    radius = integer(window, "window", least=3, most=255) // 2
    iterations, threshold = (
        integer(iterations, "iterations", least=1, most=1000),
        number(threshold, "threshold", least=0),
    )
    first, second, layout = read_pair(a, b, channel_axis, has_alpha)
    xp, (_, height, width) = namespace(first), first.shape
    if levels is None:
        wanted = max(5, (max(height, width) // 64).bit_length())
        levels = max(1, min(wanted, (min(height, width) // _coarse_radius(radius)).bit_length() - 1))
    levels, sets = integer(levels, "levels", least=1, most=10), _point_sets(points, layout, first)
    owners = xp.concat(
        [xp.full(each.shape[0], i, dtype=xp.int64, device=device(first)) for i, each in enumerate(sets)]
    )
    exact = xp.concat(sets)
    starts = xp.astype(clamp(exact, -1.0, float(max(height, width))), xp.float32)

    before, after = _pyramid(first, levels), _pyramid(second, levels)
    small = min(levels - 1, (min(height, width) // 512).bit_length())
    floors = xp.take(_MIN_TEXTURE * joint_span(before[small], after[small]), owners)
    ends, solvable = _follow(before, after, owners, starts, floors, radius, iterations)
    returns, solvable_back = _follow(after, before, owners, ends, floors, radius, iterations)
    xy = exact + xp.astype(ends - starts, xp.float64)
    limits = like([width - 0.5, height - 0.5], first)
    inside = xp.all((xp.minimum(exact, xy) >= -0.5) & (xp.maximum(exact, xy) <= limits), axis=1)
    found = solvable & solvable_back & inside & (xp.sum((returns - starts) ** 2, axis=1) <= threshold**2)
    bounds = [0, *itertools.accumulate(each.shape[0] for each in sets)]
    return layout.ragged([Tracks(xy[i:j, :], found[i:j]) for i, j in itertools.pairwise(bounds)])
