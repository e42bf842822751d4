"""Kernels for the nearest-neighbour search. The lanes of a vector are queries."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import frozen, helper, kernel
from xpcv.backend.cpu.common.rows import to_cache_line
from xpcv.backend.threads import run_bands

_PANEL = 128  # queries that stay in cache while the references stream past
_SKETCHED_VARIANCE = 0.85
_ROWS_PER_AXIS = 20  # with fewer, finding the principal axes costs more than it saves
_TILE = 6  # references whose products with 16 queries stay in registers


@kernel
def _closest_directly(
    queries: NDArray[np.floating],
    references: NDArray[np.floating],
    indices: NDArray[np.int64],
    distances: NDArray[np.floating],
    start: int,
    stop: int,
) -> None:
    """The single nearest, for jobs so small that screening by products would not pay."""
    count, size = queries.shape
    panel = np.zeros(size * 32, queries.dtype)
    found, gaps = np.empty(32, np.int64), np.empty(32, queries.dtype)
    for first in range(32 * start, min(32 * stop, count), 32):
        lanes = min(32, count - first)
        if size == 3 and lanes == 32:
            triples = simd.load(queries, 3 * first, 96)
            simd.store(panel, 0, simd.strided(triples, 0, 3))
            simd.store(panel, 32, simd.strided(triples, 1, 3))
            simd.store(panel, 64, simd.strided(triples, 2, 3))
        else:
            for axis in range(size):
                for lane in range(lanes):
                    panel[np.uint64(32 * axis + lane)] = queries[np.uint64(first + lane), axis]
        best, owner = simd.splat(queries.dtype.type(np.inf), 32), simd.splat(np.int32(0), 32)
        for index in range(len(references)):
            step = simd.load(panel, 0, 32) - references[index, 0]
            total = step * step
            for axis in range(1, size):
                step = simd.load(panel, 32 * axis, 32) - references[index, np.uint64(axis)]
                total += step * step
            owner, best = simd.where(total < best, index, owner), simd.minimum(total, best)
        if lanes == 32:
            simd.store(indices, first, owner)
            simd.store(distances, first, best)
        else:
            simd.store(found, 0, owner)
            simd.store(gaps, 0, best)
            for lane in range(lanes):
                indices[first + lane, 0], distances[first + lane, 0] = found[lane], gaps[lane]


@helper
def _distance(
    queries: NDArray[np.floating], query: int, references: NDArray[np.floating], index: int
) -> float | np.floating:
    size = queries.shape[1]
    sums, whole = simd.splat(queries.dtype.type(0), 16), size // 16 * 16
    for axis in range(0, whole, 16):
        step = simd.load(queries, query * size + axis, 16) - simd.load(references, index * size + axis, 16)
        sums += step * step
    total = simd.total(sums)
    for axis in range(whole, size):
        gap = queries[query, axis] - references[index, axis]
        total += gap * gap
    return total if total == total else queries.dtype.type(np.inf)


@helper
def _insert(
    indices: NDArray[np.int64],
    distances: NDArray[np.floating],
    query: int,
    index: int,
    distance: float | np.floating,
) -> None:
    """References come in order, so the first k of them fill the list."""
    k = indices.shape[1]
    if index < k or distance < distances[query, k - 1]:
        slot = min(index, k - 1)
        while slot and distance < distances[query, slot - 1]:
            indices[query, slot], distances[query, slot] = (
                indices[query, slot - 1],
                distances[query, slot - 1],
            )
            slot -= 1
        indices[query, slot], distances[query, slot] = index, distance


@helper
def _screen(
    panel: NDArray[np.floating],
    at: int,
    tiles: NDArray[np.floating],
    tile: int,
    size: int,
    bars: NDArray[np.floating],
    lane: int,
    hits: NDArray[np.int64],
) -> int:
    """Which of 16 queries might have each reference of a tile among their nearest, as bits in `hits`."""
    row, zero = tile * (size + 1) * _TILE, simd.splat(panel.dtype.type(0), 16)
    a = b = c = d = e = f = zero
    for _ in range(size + 1):
        column = simd.load(panel, at, 16)
        a += column * tiles[np.uint64(row)]
        b += column * tiles[np.uint64(row + 1)]
        c += column * tiles[np.uint64(row + 2)]
        d += column * tiles[np.uint64(row + 3)]
        e += column * tiles[np.uint64(row + 4)]
        f += column * tiles[np.uint64(row + 5)]
        at, row = at + 16, row + _TILE
    bar = simd.load(bars, lane, 16)
    if simd.bits((a < bar) & (b < bar) & (c < bar) & (d < bar) & (e < bar) & (f < bar)) == 0xFFFF:
        return 0
    hits[0], hits[1], hits[2] = ~simd.bits(a < bar), ~simd.bits(b < bar), ~simd.bits(c < bar)
    hits[3], hits[4], hits[5] = ~simd.bits(d < bar), ~simd.bits(e < bar), ~simd.bits(f < bar)
    return _TILE


@kernel
def _closest_by_products(
    queries: NDArray[np.floating],
    references: NDArray[np.floating],
    sketches: NDArray[np.floating],
    center: NDArray[np.floating],
    tiles: NDArray[np.floating],
    shrink: float,
    indices: NDArray[np.int64],
    distances: NDArray[np.floating],
    start: int,
    stop: int,
) -> None:
    """Products bound each distance from below; the few that might enter a list are then measured exactly.

    The products are of the queries' `sketches`, less `center`, and those of the references in `tiles`.
    """
    count, size = sketches.shape
    k, stop = indices.shape[1], min(16 * stop, count)
    panel = np.ones((size + 2) * _PANEL, queries.dtype)  # a last coordinate of 1 takes the tiles' norms in
    bars, norms, hits = np.empty(_PANEL, queries.dtype), np.empty(_PANEL), np.empty(_TILE, np.int64)
    base = to_cache_line(panel)
    for first in range(16 * start, stop, _PANEL):
        lanes = min(_PANEL, stop - first)
        for lane in range(_PANEL):
            bars[lane], norms[lane] = -np.inf if lane < lanes else np.inf, 0.0
        for lane in range(lanes):
            for axis in range(size):
                value = sketches[first + lane, axis] - center[axis]
                panel[np.uint64(base + (lane // 16 * (size + 1) + axis) * 16 + lane % 16)] = value
                norms[lane] += shrink * value * value
        for tile in range((len(references) + _TILE - 1) // _TILE):
            for group in range(0, lanes, 16):
                candidates = _screen(panel, base + group * (size + 1), tiles, tile, size, bars, group, hits)
                for index in range(tile * _TILE, min(tile * _TILE + candidates, len(references))):
                    word = hits[index - tile * _TILE] & ((1 << min(16, lanes - group)) - 1)
                    while word:
                        lane = group + simd.lowest_bit(word)
                        word &= word - 1
                        query = first + lane
                        _insert(
                            indices, distances, query, index, _distance(queries, query, references, index)
                        )
                        if index >= k - 1:
                            bars[lane] = 0.5 * (norms[lane] - distances[query, k - 1])


def _pack_tiles(centered: np.ndarray, shrink: float) -> np.ndarray:
    """Each reference, followed by minus half its squared norm, with those of a tile interleaved."""
    count, size = centered.shape
    rows = np.zeros((-(-count // _TILE) * _TILE, size + 1), centered.dtype)
    norms = np.einsum("ij,ij->i", centered, centered)
    rows[:count, :size] = centered
    rows[:count, size] = np.where(np.isfinite(norms), -0.5 * shrink * norms, np.nan)  # NaN is never ruled out
    return frozen(rows.reshape(-1, _TILE, size + 1).transpose(0, 2, 1)).reshape(-1)


def _leading_axes(centered: np.ndarray) -> np.ndarray | None:
    """The principal axes that hold most of the variance, if they are few."""
    sample = centered[:: len(centered) // 1000 + 1]
    scatter = sample.T @ sample
    if not np.isfinite(scatter).all():
        return None
    variances, axes = np.linalg.eigh(scatter.astype(np.float64))
    left_out = np.count_nonzero(np.cumsum(variances) < (1 - _SKETCHED_VARIANCE) * variances.sum())
    return axes[:, left_out:].astype(centered.dtype) if 2 * left_out > len(axes) else None


def _sketch(centered: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The coordinates along `axes` and the length of the rest. No two rows are further apart for it."""
    along = centered @ axes
    rest = along @ axes.T
    rest -= centered
    return np.column_stack([along, np.sqrt(np.einsum("ij,ij->i", rest, rest))])


def nearest(
    queries: NDArray[np.floating], references: NDArray[np.floating], k: int
) -> tuple[NDArray[np.int64], NDArray[np.floating]]:
    count, size = queries.shape
    out = np.empty((count, k), np.int64), np.empty((count, k), queries.dtype)
    inputs = frozen(queries), frozen(references)
    if k == 1 and size and (size <= 4 or len(references) <= 64):
        run_bands(_closest_directly, -(-count // 32), *inputs, *out, cost=4 * references.size)
        return out
    center = np.add.reduce(references) / len(references)
    center[~np.isfinite(center)] = 0
    shrink = 1 - (2 * size + 16) * float(np.finfo(queries.dtype).eps)  # covers the products' rounding
    sketches, centered = queries, references - center
    repays = 32 <= size <= 512 and min(count, len(references)) >= _ROWS_PER_AXIS * size and k <= 8
    if repays and (axes := _leading_axes(centered)) is not None:
        sketches, centered = _sketch(queries - center, axes), _sketch(centered, axes)
        center, shrink = np.zeros_like(centered[0]), shrink**4
    screening = frozen(sketches), center, _pack_tiles(centered, shrink), shrink
    run_bands(_closest_by_products, -(-count // 16), *inputs, *screening, *out, cost=centered.size)
    return out
