"""The sequential steps of the boundary benchmark: thinning, and matching pixels one to one."""

import heapq
import math

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel
from xpcv.backend.threads import run_bands

_COST_PER_PIXEL = 100


def _deletions() -> np.ndarray:
    """Guo and Hall's (1989) two passes, for each pattern of neighbours, anticlockwise from the east."""
    table = np.zeros((2, 256), bool)
    for pattern in range(256):
        x = [pattern >> i % 8 & 1 for i in range(12)]
        crossings = sum(not x[i] and (x[i + 1] or x[i + 2]) for i in range(0, 8, 2))
        bulk = min(sum(x[i] or x[i + 1] for i in range(first, 8, 2)) for first in (0, 1))
        for step, turn in enumerate((0, 4)):
            spared = (x[turn + 1] or x[turn + 2] or not x[turn + 7]) and x[turn]
            table[step, pattern] = crossings == 1 and 2 <= bulk <= 3 and not spared
    return table


_DELETIONS = _deletions()


@kernel
def _thin(pixels: NDArray, alive: NDArray, canvas: NDArray, pitch: int, deletions: NDArray) -> None:
    """Thin the `alive` ones of `pixels`, which are positions in a framed and blank `canvas`."""
    around = (1, 1 - pitch, -pitch, -1 - pitch, -1, pitch - 1, pitch, pitch + 1)
    left = np.flatnonzero(alive)
    size, step, idle = len(left), 0, 0
    for i in left:
        canvas[pixels[i]] = 1
    while idle < 2:
        for i in left[:size]:
            pattern = 0
            for bit in range(8):
                pattern |= int(canvas[pixels[i] + around[bit]]) << bit
            alive[i] = not deletions[step, pattern]
        kept = 0
        for i in left[:size]:
            canvas[pixels[i]], left[kept] = alive[i], i
            kept += int(alive[i])
        size, step, idle = kept, 1 - step, idle + 1 if kept == size else 0
    for i in left[:size]:
        canvas[pixels[i]] = 0


def thinned(mask: np.ndarray) -> np.ndarray:
    """An (H, W) mask reduced to curves one pixel wide."""
    framed = np.pad(mask, 1)
    pixels = np.flatnonzero(framed)
    alive = np.ones(len(pixels), bool)
    _thin(pixels, alive, np.zeros(framed.size, np.uint8), framed.shape[1], _DELETIONS)
    framed.flat[pixels] = alive
    return framed[1:-1, 1:-1]


@kernel
def _pair_up(index: NDArray, xs: NDArray, ys: NDArray, offsets: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """For each true pixel, the found pixels within reach, nearest first, as (starts, pixels, costs)."""
    starts = np.zeros(len(xs) + 1, np.int64)
    columns, costs = np.empty(0, np.int32), np.empty(0, np.int32)
    for listing in (False, True):
        size = 0
        for row in range(len(xs)):
            for k in range(len(offsets)):
                x, y = xs[row] + offsets[k, 0], ys[row] + offsets[k, 1]
                if 0 <= x < index.shape[1] and 0 <= y < index.shape[0] and index[y, x] >= 0:
                    if listing:
                        columns[size], costs[size] = index[y, x], offsets[k, 2]
                    size += 1
            starts[row + 1] = size
        if not listing:
            columns, costs = np.empty(size, np.int32), np.empty(size, np.int32)
    return starts, columns, costs


@kernel
def _keep_alive(
    starts: NDArray, columns: NDArray, costs: NDArray, alive: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    kept_starts, kept_columns, kept_costs = (
        np.zeros_like(starts),
        np.empty_like(columns),
        np.empty_like(costs),
    )
    size = 0
    for row in range(len(starts) - 1):
        for k in range(starts[row], starts[row + 1]):
            kept_columns[size], kept_costs[size] = columns[k], costs[k]
            size += int(alive[columns[k]])
        kept_starts[row + 1] = size
    return kept_starts, kept_columns, kept_costs


@kernel
def _most_matches(starts: NDArray, columns: NDArray, owner: NDArray) -> NDArray:
    """Fill `owner`, each column's row, with a largest matching. Returns the rows that have no spare column.

    A search that fails has met only columns that are all needed, so no later search enters them.
    """
    rows = len(starts) - 1
    partner, queue = np.full(rows, -1, np.int32), np.empty(rows, np.int32)
    came_from, seen = np.empty(len(owner), np.int32), np.full(len(owner), -1, np.int32)
    crowded = np.zeros(rows, np.bool_)
    for row in range(rows):
        queue[0], head, tail, free = row, 0, 1, -1
        while head < tail and free < 0:
            for k in range(starts[queue[head]], starts[queue[head] + 1]):
                column = columns[k]
                if seen[column] == row or (owner[column] >= 0 and crowded[owner[column]]):
                    continue
                seen[column], came_from[column] = row, queue[head]
                if owner[column] < 0:
                    free = column
                    break
                queue[tail] = owner[column]
                tail += 1
            head += 1
        if free < 0:
            for i in range(tail):
                crowded[queue[i]] = True
        while free >= 0:
            taker = came_from[free]
            owner[free], free, partner[taker] = taker, partner[taker], free
    return crowded


@kernel
def _cheapest_matches(
    starts: NDArray, columns: NDArray, costs: NDArray, crowded: NDArray, owner: NDArray
) -> None:
    """Match the rows that are not crowded anew, at least total cost, by shortest augmenting paths.

    Only there does cost decide which found pixels are used; a crowded part uses all of its own.
    """
    far = 2**40
    taken = np.zeros(len(owner), np.bool_)
    for column in range(len(owner)):
        taken[column] = owner[column] >= 0 and crowded[owner[column]]
        if not taken[column]:
            owner[column] = -1
    partner, paid = np.full(len(crowded), -1, np.int32), np.zeros(len(crowded), np.int64)
    price, distance = np.zeros(len(owner), np.int64), np.full(len(owner), far, np.int64)
    came_from, came_at = np.empty(len(owner), np.int32), np.empty(len(owner), np.int64)
    touched, heap = np.empty(len(owner), np.int32), [0]
    for row in np.flatnonzero(~crowded):
        heap.clear()
        size, current, base, column, reached = 0, int(row), 0, 0, 0
        while current >= 0:
            for k in range(starts[current], starts[current + 1]):
                other = int(columns[k])
                through = base + int(costs[k]) + int(price[other])
                if through < distance[other] and not taken[other]:
                    if distance[other] == far:
                        touched[size] = other
                        size += 1
                    distance[other], came_from[other], came_at[other] = through, current, costs[k]
                    heapq.heappush(heap, through << 31 | other)
            reached = -1
            while reached != distance[column]:
                entry = heapq.heappop(heap)
                reached, column = entry >> 31, entry & 2**31 - 1
            current = int(owner[column])
            if current >= 0:
                base = reached - int(paid[current]) - int(price[column])
        for other in touched[:size]:
            price[other] += max(reached - distance[other], 0)
            distance[other] = far
        while column >= 0:
            taker = came_from[column]
            owner[column], paid[taker] = taker, came_at[column]
            column, partner[taker] = int(partner[taker]), column


class _Comparison:
    """The pixels of one strength map that reach `least`, and their pairings with each annotation."""

    def __init__(self, strength: np.ndarray, truths: np.ndarray, least: float, reach: float) -> None:
        self.shape = height, width = strength.shape
        self.y, self.x = np.nonzero(strength >= least)
        self.values = strength[self.y, self.x]
        self.pixels = (self.y + 1) * (width + 2) + self.x + 1
        index = np.full(strength.shape, -1, np.int32)
        index[self.y, self.x] = np.arange(len(self.x))
        dy, dx = (
            axis.ravel() for axis in np.mgrid[-int(reach) : int(reach) + 1, -int(reach) : int(reach) + 1]
        )
        length = np.hypot(dx, dy)
        order = np.argsort(length, kind="stable")[: (length <= reach).sum()]
        offsets = np.stack([dx, dy, np.rint(_COST_PER_PIXEL * length).astype(np.int64)], axis=1)[order]
        self.truths = [np.divmod(np.flatnonzero(truth), width) for truth in truths]
        self.pairings = [_pair_up(index, x, y, offsets) for y, x in self.truths]
        self.canvas_size = (height + 2) * (width + 2)

    def match(self, threshold: float) -> tuple[np.ndarray, list[np.ndarray]]:
        """Which pixels survive the threshold and thinning, and for each annotation their partners or -1."""
        alive, owners = self.values >= threshold, []
        _thin(self.pixels, alive, np.zeros(self.canvas_size, np.uint8), self.shape[1] + 2, _DELETIONS)
        for pairing in self.pairings:
            starts, columns, costs = _keep_alive(*pairing, alive)
            owner = np.full(len(alive), -1, np.int32)
            _cheapest_matches(starts, columns, costs, _most_matches(starts, columns, owner), owner)
            owners.append(owner)
        return alive, owners


def _reach(strength: np.ndarray, tolerance: float) -> float:
    return tolerance * math.hypot(*strength.shape)


def count_matches(
    strength: np.ndarray, truths: np.ndarray, thresholds: list[float], tolerance: float
) -> np.ndarray:
    """For each threshold, counts of annotated pixels (matched, all) and of found pixels (matched, all)."""
    comparison = _Comparison(strength, truths, min(thresholds), _reach(strength, tolerance))
    counts = np.zeros((len(thresholds), 4))
    order = np.random.default_rng(0).permutation(len(thresholds))  # low thresholds take longest

    def count(start: int, stop: int) -> None:
        for i in order[start:stop]:
            alive, owners = comparison.match(thresholds[i])
            matched = np.stack(owners) >= 0
            counts[i] = matched.sum(), truths.sum(), matched.any(axis=0).sum(), alive.sum()

    run_bands(count, len(thresholds), cost=strength.size)
    return counts


def classify_pixels(edges: np.ndarray, truths: np.ndarray, tolerance: float) -> np.ndarray:
    """An image of 1 for a right edge pixel, 2 for a wrong one, 3 for a missed one, and else 0."""
    comparison = _Comparison(edges, truths, 1, _reach(edges, tolerance))
    alive, owners = comparison.match(1)
    verdicts = np.zeros(edges.shape, np.int64)
    for (y, x), owner in zip(comparison.truths, owners, strict=True):
        missed = np.ones(len(x), bool)
        missed[owner[owner >= 0]] = False
        verdicts[y[missed], x[missed]] = 3
    verdicts[comparison.y[alive], comparison.x[alive]] = np.where((np.stack(owners) >= 0).any(axis=0), 1, 2)[
        alive
    ]
    return verdicts
