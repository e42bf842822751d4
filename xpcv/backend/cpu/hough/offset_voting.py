"""The kernel of voting by offsets, and the search for the edge points that support an outline."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import MIRROR, border_index
from xpcv.backend.cpu.features.peaks import refine_peaks
from xpcv.backend.threads import run_bands

Edges = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int32]]  # the first fields of `EdgePoints`


@helper
def _at(image: NDArray, x: int, y: int) -> float:
    return image[np.uint64(y), np.uint64(x)]


@helper
def _gradient(image: NDArray[np.float32], x: int, y: int) -> tuple[float, float]:
    """Sobel's, per pixel, at the nearest pixel of the image."""
    height, width = image.shape
    if 0 < x < width - 1 and 0 < y < height - 1:
        left, right, up, down = x - 1, x + 1, y - 1, y + 1
    else:
        x, y = min(max(x, 0), width - 1), min(max(y, 0), height - 1)
        left, right = border_index(x - 1, width, MIRROR), border_index(x + 1, width, MIRROR)
        up, down = border_index(y - 1, height, MIRROR), border_index(y + 1, height, MIRROR)
    falling = np.float64(_at(image, right, down) - _at(image, left, up))
    rising = np.float64(_at(image, right, up) - _at(image, left, down))
    across, along = _at(image, right, y) - _at(image, left, y), _at(image, x, down) - _at(image, x, up)
    return (falling + rising + 2 * across) / 8, (falling - rising + 2 * along) / 8


@helper
def _strength(image: NDArray[np.float32], x: float, y: float) -> float:
    """The gradient's length between pixels, at a position that has one whole coordinate."""
    left, top = math.floor(x), math.floor(y)
    part, (u, v) = (x - left) + (y - top), _gradient(image, left, top)
    length = math.sqrt(u * u + v * v)
    if part > 0:
        u, v = _gradient(image, left + (x > left), top + (y > top))
        length += part * (math.sqrt(u * u + v * v) - length)
    return length


@kernel
def _refine_each(
    planes: NDArray[np.float32],
    pixels: NDArray[np.int64],
    xy: NDArray,
    normals: NDArray,
    start: int,
    stop: int,
) -> None:
    for i in range(start, stop):
        line, x = divmod(pixels[i], planes.shape[2])
        image, y = planes[line // planes.shape[1]], line % planes.shape[1]
        u, v = _gradient(image, x, y)
        here = math.sqrt(u * u + v * v)
        xy[i, 0], xy[i, 1], normals[i, 0], normals[i, 1] = x, y, 0, 0
        if 0 < here < np.inf:
            normals[i, 0], normals[i, 1] = u / here, v / here
            u, v = u / max(abs(u), abs(v)), v / max(abs(u), abs(v))
            behind, ahead = _strength(image, x - u, y - v), _strength(image, x + u, y + v)
            shift = (ahead - behind) / (4 * here - 2 * (ahead + behind))
            shift = min(max(shift, -0.5), 0.5) if np.isfinite(shift) else 0.0
            xy[i, 0], xy[i, 1] = x + shift * u, y + shift * v


def refine_edges(blurred: NDArray[np.float32], pixels: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
    xy, normals = np.empty((2, len(pixels), 2))
    run_bands(_refine_each, len(pixels), frozen(blurred), frozen(pixels), xy, normals, cost=60)
    return xy, normals


@helper
def _gathered(votes: NDArray[np.int32], x: int, y: int, beside: float) -> float:
    height, width = votes.shape
    if not (0 <= x < width and 0 <= y < height):
        return np.nan
    left, right = np.uint64(border_index(x - 1, width, MIRROR)), np.uint64(border_index(x + 1, width, MIRROR))
    total = 0.0
    for step in range(-1, 2):
        row = votes[np.uint64(border_index(y + step, height, MIRROR))]
        total += (row[np.uint64(x)] + beside * (row[left] + row[right])) * (beside if step else 1.0)
    return total


@kernel
def _find_peaks(
    xy: NDArray[np.float64],
    rotations: NDArray[np.float64],
    kinds: NDArray[np.int32],
    offsets: NDArray[np.float64],
    cell: float,
    beside: float,
    min_votes: float,
    votes: NDArray[np.int32],
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Each peak's cell, and the gathered votes of the 3×3 around it, with NaN outside.

    A peak is next to a cell that has its even share of `min_votes`, so only those few are looked at.
    """
    height, width = votes.shape
    share, filled = int(min_votes / (1 + 2 * beside) ** 2) + 1, 0
    full = np.empty(min(len(xy) * offsets.shape[1] // share, votes.size) + 1, np.int64)
    for point in range(len(xy)):
        kind, cosine, sine = np.uint64(kinds[point]), rotations[point, 0], rotations[point, 1]
        for entry in range(offsets.shape[1]):
            a, b = offsets[kind, entry, 0], offsets[kind, entry, 1]
            if math.isnan(a):
                break
            u = (xy[point, 0] + (cosine * a - sine * b)) * (1 / cell) + 0.5
            v = (xy[point, 1] + (sine * a + cosine * b)) * (1 / cell) + 0.5
            if 0 <= u < width and 0 <= v < height:
                row, column = np.int64(v), np.int64(u)
                votes[np.uint64(row), np.uint64(column)] += 1
                if votes[np.uint64(row), np.uint64(column)] == share:
                    full[filled], filled = row << 32 | column, filled + 1
    cells, around, count = (
        np.empty(4 * filled + 1, np.int64),
        np.empty((4 * filled + 1, 3, 3), np.float32),
        0,
    )
    for index in range(filled):
        for near in range(9):
            x, y = (full[index] & 2**32 - 1) + near % 3 - 1, (full[index] >> 32) + near // 3 - 1
            own = _gathered(votes, x, y, beside)
            leads = own > min_votes
            for i in range(9 * leads):
                other = around[count, i // 3, i % 3] = _gathered(votes, x + i % 3 - 1, y + i // 3 - 1, beside)
                if other > own or (other == own and i < 4):
                    leads = False
                    break
            cells[count] = y * width + x
            count += leads
    return cells[:count], around[:count]


def _find_in_one(
    xy: NDArray[np.float64],
    rotations: NDArray[np.float64],
    kinds: NDArray[np.int32],
    offsets: NDArray[np.float64],
    shape: tuple[int, ...],
    cell: float,
    beside: float,
    min_votes: float,
    count: int,
) -> NDArray[np.float64]:
    arrays, floor = (
        (frozen(xy), frozen(rotations), frozen(kinds), frozen(offsets)),
        float(np.float32(min_votes)),
    )
    cells, around = _find_peaks(*arrays, cell, beside, floor, np.zeros(shape, np.int32))
    order = np.lexsort((cells, -around[:, 1, 1]))
    cells, once = cells[order], np.ones(len(order), bool)
    once[1:] = cells[1:] != cells[:-1]
    (y, x), around = np.divmod(cells[once][:count], shape[1]), around[order[once][:count]]
    places = refine_peaks(around, np.full((len(x), 1), 4, np.int32))[:, 0]
    places[:, 0] += x - 1
    places[:, 1] += y - 1
    return cell * places


def find_centers(
    xy: NDArray[np.float64],
    images: NDArray[np.int32],
    rotations: NDArray[np.float64],
    kinds: NDArray[np.int32],
    offsets: NDArray[np.float64],
    shape: tuple[int, ...],
    cell: float,
    beside: float,
    min_votes: float,
    count: int,
) -> NDArray[np.float64]:
    """One image at a time, whose votes may then stay in the cache."""
    options = offsets, shape[1:], cell, beside, min_votes, count
    if shape[0] == 1:
        return _find_in_one(xy, rotations, kinds, *options)[None]
    parts = itertools.starmap(slice, itertools.pairwise(images.searchsorted(np.arange(shape[0] + 1))))
    found = [_find_in_one(xy[own], rotations[own], kinds[own], *options) for own in parts]
    out = np.full((shape[0], max(map(len, found)), 2), np.nan)
    for slots, centers in zip(out, found, strict=True):
        slots[: len(centers)] = centers
    return out


@helper
def supporting_edge(
    edges: Edges, x: float, y: float, normal_x: float, normal_y: float, tolerance: float, min_cosine: float
) -> tuple[float, float, float]:
    """`supporting_edges`, for one point and its normal among one image's `rows`: x, y and the cosine."""
    xy, normals, rows = edges
    steep = abs(normal_y) > abs(normal_x) + 1e-9
    t, v, slope = (y, x, normal_x / normal_y) if steep else (x, y, normal_y / normal_x)
    half, closest, best = int(tolerance + 1), tolerance * tolerance, -1
    height, width = rows.shape
    inner = half + 2 < min(x, width - 1 - x, y, height - 1 - y)
    if not abs(t) + abs(v) + abs(slope) < 2**30:
        return 0.0, 0.0, 0.0
    nearest = math.floor(t + 0.5)
    for start in range(nearest - half, nearest + half + 1, 16):
        held = 0  # bits for the slots that hold an edge point, which spares a branch for each
        for i in range(min(16, nearest + half + 1 - start)):
            first = math.floor(v + (start + i - t) * slope)
            for side in range(2):
                column, line = (first + side, start + i) if steep else (start + i, first + side)
                if inner or (0 <= column < width and 0 <= line < height):
                    held |= int(rows[np.uint64(line), np.uint64(column)] >= 0) << (2 * i + side)
        while held:
            slot = simd.lowest_bit(held)
            held &= held - 1
            step = start + (slot >> 1)
            other = math.floor(v + (step - t) * slope) + (slot & 1)
            row = np.uint64(
                rows[np.uint64(step), np.uint64(other)] if steep else rows[np.uint64(other), np.uint64(step)]
            )
            square = (xy[row, 0] - x) ** 2 + (xy[row, 1] - y) ** 2
            best, closest = int(np.int64(row)) if square < closest else best, min(square, closest)
    if best < 0:
        return 0.0, 0.0, 0.0
    cosine = normals[best, 0] * normal_x + normals[best, 1] * normal_y
    return xy[best, 0], xy[best, 1], cosine if abs(cosine) > min_cosine else 0.0


def frozen_edges(edges: tuple[NDArray, ...]) -> Edges:
    return frozen(edges[0]), frozen(edges[1]), frozen(edges[2])
