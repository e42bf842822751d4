"""Tracing outlines along the cracks between pixels, filling them again, and measuring their hulls."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel
from xpcv.backend.host.geometry.polygons import calipers, convex_hull

# For a pixel's left, top, right and bottom: the step across that side, and its middle less the padding.
_STEP_X, _STEP_Y = np.array([-1, 0, 1, 0]), np.array([0, -1, 0, 1])
_HALF_X, _HALF_Y = _STEP_X / 2 - 1, _STEP_Y / 2 - 1


@kernel
def _follow_cracks(
    values: NDArray, width: int, starts: NDArray, seen: NDArray, points: NDArray, rows: NDArray
) -> int:
    """Walk round each region of a flat, padded image with the region on the right, from its runs' `starts`.

    Each outline gets a row: the end of its points, whether it is a hole, its value and its region's number.
    """
    count = size = regions = 0
    for run in range(len(starts)):
        start = starts[run]
        if seen[start]:
            continue
        pixel, value, side, turns = start, values[start], 0, 0
        x, y = pixel % width, pixel // width
        while True:
            if side == 0:
                seen[pixel] = count + 1
            points[size, 0], points[size, 1] = x + _HALF_X[side], y + _HALF_Y[side]
            size += 1
            ahead = (side + 1) & 3
            beside = pixel + _STEP_X[ahead] + _STEP_Y[ahead] * width
            corner = beside + _STEP_X[side] + _STEP_Y[side] * width
            if values[np.uint64(corner)] == value:
                pixel, x, y = corner, x + _STEP_X[ahead] + _STEP_X[side], y + _STEP_Y[ahead] + _STEP_Y[side]
                side, turns = (side + 3) & 3, turns - 1
            elif values[np.uint64(beside)] == value:
                pixel, x, y = beside, x + _STEP_X[ahead], y + _STEP_Y[ahead]
            else:
                side, turns = ahead, turns + 1
            if pixel == start and side == 0:
                break
        regions += turns > 0
        # In a mask, the run before a hole's first belongs to the region around that hole.
        region = regions if turns > 0 else rows[seen[starts[run - 1]] - 1, 3]
        rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = size, turns < 0, value, region
        count += 1
    return count


def trace(labels: NDArray, mask_values: tuple[int, ...] = ()) -> tuple[NDArray, ...]:
    """The fields of `Contours`. Labels that are all the same one of `mask_values` are numbered by region."""
    height, width = labels.shape[0] + 2, labels.shape[1] + 2
    dtype = np.uint8 if labels.dtype in (bool, np.uint8) else np.promote_types(labels.dtype, np.int32)
    padded = np.zeros((height, width), np.int64 if labels.dtype == np.uint64 else dtype)
    padded[1:-1, 1:-1] = labels.view(np.uint8) if labels.dtype == bool else labels
    values = padded.reshape(-1)
    begins = (
        values[1:] > values[:-1] if labels.dtype == bool else (values[1:] != values[:-1]) & (values[1:] != 0)
    )
    starts = begins.nonzero()[0] + 1
    points = np.empty((2 * len(starts) + 2 * np.count_nonzero(values[width:] != values[:-width]), 2))
    rows = np.empty((len(starts), 4), np.int64)
    count = _follow_cracks(values, width, starts, np.zeros(len(values), np.int32), points, rows)
    ends, hole, names, regions = rows[:count].T.copy()
    bounds = np.concatenate([[0], ends])
    is_mask = count and names[0] in mask_values and (names == names[0]).all()
    return points[: bounds[-1]], bounds, np.ones(count, bool), hole > 0, regions if is_mask else names


def trace_level(plane: NDArray, level: float) -> tuple[NDArray, ...]:
    """The outlines of what is above `level`, moved onto it, and cut where a pixel beside them is unknown."""
    points, bounds, closed, hole, names = trace(plane > np.float64(level), (1,))
    before, after = np.floor(points).astype(np.intp), np.ceil(points).astype(np.intp)
    last = np.array(plane.shape[::-1]) - 1
    a, b = (plane[*np.clip(each, 0, last).T[::-1]].astype(float) for each in (before, after))
    known = np.isfinite(a - b) & (a != b)
    points = before + ((level - a) / (b - a))[:, None] * (after - before)
    if known.all():
        return points, bounds, closed, hole, names
    pieces, owners = [], []
    closed = np.logical_and.reduceat(known, bounds[:-1])
    for index, (first, stop) in enumerate(itertools.pairwise(bounds.tolist())):
        ring = np.arange(first, stop)
        parts = [ring]
        if not closed[index]:
            ring = np.roll(ring, -int(np.argmin(known[ring])))
            runs = np.flatnonzero(np.diff(known[ring], append=False)).reshape(-1, 2) + 1
            parts = [ring[begin:end] for begin, end in runs if end - begin > 1]
        pieces += parts
        owners += [index] * len(parts)
    order, bounds = np.concatenate([bounds[:0], *pieces]), np.cumsum([0, *map(len, pieces)])
    return points[order], bounds, closed[owners], (hole & closed)[owners], names[owners]


@kernel
def _list_crossings(
    points: NDArray, bounds: NDArray, names: NDArray, height: int, width: int, keys: NDArray
) -> int:
    """Count where the sides cross the rows. With room for them, list each as a name and then a flat pixel."""
    count = 0
    for ring in range(len(names)):
        for i in range(bounds[ring], bounds[ring + 1]):
            after = i + 1 if i + 1 < bounds[ring + 1] else bounds[ring]
            x0, y0, x1, y1 = points[i, 0], points[i, 1], points[after, 0], points[after, 1]
            top, bottom = min(max(min(y0, y1), 0.0), height), min(max(y0, y1, 0.0), height)
            first, stop = math.ceil(top), math.ceil(bottom)
            for y in range(first, stop if len(keys) else 0):
                x = x0 + (y - y0) * (x1 - x0) / (y1 - y0)
                column = math.ceil(min(x, width)) if x > 0 else 0
                keys[count + y - first] = names[ring] * (height * width + 1) + y * width + column
            count += stop - first
    return count


@kernel
def _paint_spans(pixels: NDArray, keys: NDArray) -> None:
    for i in range(0, len(keys), 2):
        name, first = divmod(keys[i], len(pixels) + 1)
        span = pixels[first : first + keys[i + 1] - keys[i]]
        for at in range(len(span)):
            span[at] = name


def fill(points: NDArray, bounds: NDArray, names: NDArray, shape: tuple[int, int]) -> NDArray:
    """int32 labels. The polygons of one name are filled together by the even-odd rule, greater names last."""
    if len(bounds) != len(names) + 1 or bounds.min() < 0 or bounds.max() > len(points):
        raise ValueError(f"polygons must have a label each, and bounds within their {len(points)} points")
    labels = np.zeros(shape, np.int32)
    arguments = np.array(points, float, order="C"), bounds.astype(np.int64), names.astype(np.int64), *shape
    keys = np.empty(_list_crossings(*arguments, np.empty(0, np.int64)), np.int64)
    _list_crossings(*arguments, keys)
    keys.sort()
    _paint_spans(labels.reshape(-1), keys)
    return labels


def outline_measures(labels: NDArray, mask_values: tuple[int, ...]) -> NDArray:
    """(5, N) for the labels in ascending order: area, the hull's area, greatest and least width, holes."""
    points, bounds, _, hole, names = trace(labels, mask_values)
    rings: dict[int, list[NDArray]] = {}
    for name, ring in zip(names.tolist(), np.split(points, bounds[1:-1]), strict=False):
        rings.setdefault(name, []).append(ring)
    owners = np.unique(names, return_inverse=True)[1]
    measures = np.empty((5, len(rings)))
    measures[4] = np.bincount(owners, hole, len(rings))
    for index, name in enumerate(sorted(rings)):
        area = 0.0
        for ring in rings[name]:  # each corner of a pixel that an outline cuts off, or adds, is an eighth
            signed = _signed_area(ring)
            area += signed + math.copysign(0.5, signed)
        hull = convex_hull(np.concatenate(rings[name]))
        directions, corners = calipers(hull)
        widths = ((corners[:, 1] - hull) * directions[:, 1]).sum(axis=1)
        z = hull[:, 0] + 1j * hull[:, 1]
        measures[:4, index] = area, _signed_area(hull) + 0.5, np.abs(z[:, None] - z).max(), widths.min()
    return measures


def _signed_area(ring: NDArray) -> float:
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2
