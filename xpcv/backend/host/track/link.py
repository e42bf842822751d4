"""Assigning each frame's detections to tracks, which is sequential in time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching
from scipy.spatial import KDTree

_CANDIDATES = 8  # for each track, the detections nearest to its prediction
_VELOCITY_MEMORY = 3  # steps
_DEGREES_OF_FREEDOM = 3.0  # of Student's distribution, whose tails allow for sudden turns
_MIN_DEVIATION = 0.01  # of max_distance
_SIZE_DEVIATION = 0.2  # of the logarithm of a box's side, from one frame to the next
_GROUPS_AT_ONCE = 256
_RUN_UP = 5  # frames
_FORGETTING = 0.95  # per frame, of the statistics of motion


class _State(NamedTuple):
    """One row for each live track. `steps` counts its links, and `waited` the frames since it was seen."""

    ids: NDArray
    xy: NDArray
    log_size: NDArray
    velocity: NDArray
    steps: NDArray
    waited: NDArray


def _surprise(squared: NDArray, variance: NDArray | float) -> NDArray:
    """The negative log-likelihood of an error in two dimensions, up to a constant."""
    tails = _DEGREES_OF_FREEDOM
    return np.log(variance) + (tails + 2) / 2 * np.log1p(squared / (tails * variance))


def _match_rows(rows: NDArray, columns: NDArray, costs: NDArray) -> tuple[NDArray, NDArray]:
    """The cheapest set of these links that uses no row or column twice. A row may stay alone, for nothing."""
    (row_names, rows), (column_names, columns) = (
        np.unique(each, return_inverse=True) for each in (rows, columns)
    )
    alone, count = np.arange(len(row_names)), len(column_names)
    places = np.concatenate([rows, alone]), np.concatenate([columns, count + alone])
    weights = np.concatenate([costs, np.zeros(len(alone))]) - costs.min() + 1
    chosen = min_weight_full_bipartite_matching(csr_array((weights, places)))[1]
    return row_names[chosen < count], column_names[chosen[chosen < count]]


def _assign(costs: NDArray, candidates: NDArray) -> NDArray:
    """For (T, K) costs of taking `candidates`, the best of each row, or -1. Only negative costs pay."""
    rows, slots = np.nonzero(costs < 0)
    columns, costs, chosen = candidates[rows, slots], costs[rows, slots], np.full(len(costs), -1)
    if len(rows):
        # The solver's time grows with the square, so it gets a few of the independent groups at a time.
        nodes = len(chosen) + columns.max() + 1
        graph = csr_array((costs, (rows, len(chosen) + columns)), shape=(nodes, nodes))
        parts = connected_components(graph, directed=False)[1][rows] // _GROUPS_AT_ONCE
        order = np.argsort(parts, kind="stable")
        for links in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
            matched, partners = _match_rows(rows[links], columns[links], costs[links])
            chosen[matched] = partners
    return chosen


class Linker:
    """Gives ids to one frame's detections after another's, in memory that does not grow with the clip.

    How far a velocity carries on, and how well that predicts, are learned from the links so far. So things
    that fly straight are extrapolated, and those that diffuse are not.
    """

    def __init__(self, max_distance: float, max_gap: int) -> None:
        self._max_distance, self._max_gap, self._next_id = max_distance, max_gap, 0
        integers, pairs = np.zeros(0, np.int64), np.zeros((0, 2))
        self._tracks = _State(integers, pairs, pairs, pairs, integers, integers)
        # The count of steps, and their sums of velocity², velocity · step and step². This start is one step
        # that says little.
        self._sums = np.array([2.0, 1.0, 0.5, 1.0]) * [1, *[max_distance**2 / 2] * 3]

    def _motion(self) -> tuple[float, float, float]:
        """The persistence of a velocity, and the variance per axis of a step with and without one."""
        velocities, products, steps = self._sums[1:] / self._sums[0]
        persistence = min(max(products / max(velocities, 1e-300), 0.0), 1.0)
        unexplained = steps - 2 * persistence * products + persistence**2 * velocities
        floor = (_MIN_DEVIATION * self._max_distance) ** 2
        return persistence, max(unexplained / 2, floor), max(steps / 2, floor)

    def _choose(self, xy: NDArray, log_size: NDArray) -> NDArray:
        tracks, (persistence, known, unknown) = self._tracks, self._motion()
        frames = tracks.waited[:, None]
        predicted = tracks.xy + persistence * frames * tracks.velocity
        columns = KDTree(xy, balanced_tree=False).query(predicted, range(1, min(_CANDIDATES, len(xy)) + 1))[1]
        variance = np.where(tracks.steps[:, None] > 0, known, unknown) * frames ** (1 + persistence)
        costs = _surprise(((xy[columns] - predicted[:, None]) ** 2).sum(axis=2), variance)
        resized = ((log_size[columns] - tracks.log_size[:, None]) ** 2).sum(axis=2)
        costs += _surprise(resized / _SIZE_DEVIATION**2, 1.0)
        within = ((xy[columns] - tracks.xy[:, None]) ** 2).sum(axis=2) <= (frames * self._max_distance) ** 2
        # The worst allowed link only just beats none, so a lone one is made and a chain of poor ones is not.
        return _assign(np.where(within, costs - costs[within].max(initial=-np.inf) - 1e-6, 1), columns)

    def add(self, found: NDArray) -> NDArray:
        """The ids of the next frame's (N, 2) points or (N, 4) boxes."""
        xy, log_size = (found[:, :2] + found[:, -2:]) / 2, np.log(np.abs(found[:, -2:] - found[:, :2]) + 1e-9)
        tracks = self._tracks = self._tracks._replace(waited=self._tracks.waited + 1)
        chosen = self._choose(xy, log_size) if len(xy) and len(tracks.ids) else np.full(len(tracks.ids), -1)
        rows, columns = np.flatnonzero(chosen >= 0), chosen[chosen >= 0]

        step = (xy[columns] - tracks.xy[rows]) / tracks.waited[rows, None]
        before, after = (each[tracks.steps[rows] > 0] for each in (tracks.velocity[rows], step))
        seen = len(before), (before**2).sum(), (before * after).sum(), (after**2).sum()
        self._sums = _FORGETTING * self._sums + seen if len(before) else self._sums
        tracks.steps[rows] += 1
        tracks.velocity[rows] += (step - tracks.velocity[rows]) / tracks.steps[rows, None].clip(
            1, _VELOCITY_MEMORY
        )
        tracks.xy[rows], tracks.log_size[rows], tracks.waited[rows] = xy[columns], log_size[columns], 0

        ids = np.full(len(xy), -1, np.int64)
        ids[columns] = tracks.ids[rows]
        is_new = ids < 0
        zeros = np.zeros(is_new.sum(), np.int64)
        ids[is_new] = self._next_id + np.arange(len(zeros))
        self._next_id += len(zeros)
        born = ids[is_new], xy[is_new], log_size[is_new], np.zeros((len(zeros), 2)), zeros, zeros
        alive = tracks.waited <= self._max_gap
        self._tracks = _State(
            *(np.concatenate([old[alive], new]) for old, new in zip(tracks, born, strict=True))
        )
        return ids

    def turn_at(self, ids: NDArray) -> NDArray:
        """Reverse time at the last frame, whose tracks are `ids`. Returns their new ids, from 0."""
        tracks = _State(*(column[np.searchsorted(self._tracks.ids, ids)] for column in self._tracks))
        self._tracks, self._next_id = (
            tracks._replace(ids=np.arange(len(ids)), velocity=-tracks.velocity),
            len(ids),
        )
        return np.arange(len(ids))


def link(first: NDArray, others: list[NDArray], max_distance: float, max_gap: int) -> list[NDArray]:
    linker = Linker(max_distance, max_gap)
    for index, found in enumerate([first, *others]):
        if not np.isfinite(found).all():
            raise ValueError(f"findings must be finite, but frame {index} holds NaN or infinity")
    frames = [np.asarray(found, np.float64) for found in (first, *others)]
    # The first link would have no velocities, so they come from running back to the start.
    return [
        linker.turn_at([linker.add(found) for found in frames[_RUN_UP::-1]][-1]),
        *map(linker.add, frames[1:]),
    ]
