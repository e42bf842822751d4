"""Tracing outlines along the cracks between pixels, filling them again, and measuring their hulls."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel
from xpcv.backend.host.geometry.polygons import calipers, convex_hull


@kernel
def _follow_cracks(
    values: NDArray, width: int, starts: NDArray, seen: NDArray, points: NDArray, rows: NDArray
) -> int:
    """Walk round each region of a flat, padded image with the region on the right, from its runs' `starts`.

    Each outline gets a row: the end of its points, whether it is a hole, its value and its region's number.
    """
    steps, half_x, half_y = (-1, -width, 1, width), (-1.5, -1.0, -0.5, -1.0), (-1.0, -1.5, -1.0, -0.5)
    step_x, step_y = (-1, 0, 1, 0), (0, -1, 0, 1)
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
            points[size, 0], points[size, 1] = x + half_x[side], y + half_y[side]
            size += 1
            ahead = (side + 1) & 3
            if values[pixel + steps[ahead] + steps[side]] == value:
                pixel += steps[ahead] + steps[side]
                x, y = x + step_x[ahead] + step_x[side], y + step_y[ahead] + step_y[side]
                side, turns = (side + 3) & 3, turns - 1
            elif values[pixel + steps[ahead]] == value:
                pixel, x, y = pixel + steps[ahead], x + step_x[ahead], y + step_y[ahead]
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
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    starts = changes[values[changes] != 0]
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
def _paint_spans(pixels: NDArray, ends: NDArray, names: NDArray) -> None:
    for i in range(0, len(ends), 2):
        for at in range(ends[i], ends[i + 1]):
            pixels[at] = names[i]


def fill(points: NDArray, bounds: NDArray, names: NDArray, shape: tuple[int, int]) -> NDArray:
    """int32 labels. The polygons of one name are filled together by the even-odd rule, greater names last."""
    labels, sizes = np.zeros(shape, np.int32), np.diff(bounds)
    following = np.arange(1, len(points) + 1)
    following[bounds[1:][sizes > 0] - 1] = bounds[:-1][sizes > 0]
    rows = np.clip(np.ceil(points[:, 1]), 0, shape[0]).astype(np.int64)
    counts = np.abs(rows[following] - rows)
    side = np.repeat(np.arange(len(points)), counts)
    y = np.arange(len(side)) + (np.minimum(rows, rows[following]) + counts - np.cumsum(counts))[side]
    (x0, y0), (x1, y1) = points[side].T, points[following[side]].T
    x = np.clip(np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0)), 0, shape[1])
    ends, owners = y * shape[1] + np.nan_to_num(x).astype(np.int64), np.repeat(names, sizes)[side]
    order = np.lexsort((ends, owners))
    _paint_spans(labels.reshape(-1), ends[order], owners[order].astype(np.int32))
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
