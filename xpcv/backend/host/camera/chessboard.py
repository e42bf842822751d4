"""Growing a chessboard's lattice from one corner to the next."""

from collections import deque

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

_STEPS = ((1, 0), (-1, 0), (0, 1), (0, -1))
# A corner may miss its predicted position by this fraction of the distance between corners.
_SLACK = 0.3


class _Corners:
    """Points as complex numbers. Along a board's edges, neighbours have opposite `phases`."""

    def __init__(self, points: NDArray[np.float64], phases: NDArray[np.float64]) -> None:
        self.tree, self.z, self.phases = KDTree(points), points @ [1, 1j], phases @ [1, 1j]

    def opposites(self, row: int, position: complex, count: int) -> list[int]:
        near = self.tree.query((position.real, position.imag), range(1, min(count, len(self.z)) + 1))[1]
        return [int(other) for other in near if (self.phases[other] * self.phases[row].conjugate()).real < 0]

    def first_square(self, seed: int) -> dict[tuple[int, int], int]:
        near = self.opposites(seed, self.z[seed], 12)
        for other in near[1:]:
            if (
                abs(np.sin(np.angle((self.z[other] - self.z[seed]) / (self.z[near[0]] - self.z[seed]))))
                > 0.45
            ):
                return {(0, 0): seed, (1, 0): near[0], (0, 1): other}
        return {}

    def grow(self, seed: int) -> dict[tuple[int, int], int]:
        cells = self.first_square(seed)
        waiting, used = deque(cells), set(cells.values())
        while waiting:
            i, j = waiting.popleft()
            for di, dj in _STEPS:
                if (i + di, j + dj) in cells:
                    continue
                # The same step, as taken beside this corner or just before it.
                known = [
                    ((i + dj, j + di), (i + dj + di, j + di + dj)),
                    ((i - dj, j - di), (i - dj + di, j - di + dj)),
                ]
                known.append(((i - di, j - dj), (i, j)))
                steps = [self.z[cells[b]] - self.z[cells[a]] for a, b in known if a in cells and b in cells]
                for step in steps[:1]:
                    position = self.z[cells[i, j]] + step
                    for found in self.opposites(cells[i, j], position, 2)[:1]:
                        if found not in used and abs(self.z[found] - position) < _SLACK * abs(step):
                            cells[i + di, j + dj] = found
                            used.add(found)
                            waiting.extend([(i + di, j + dj), (i, j)])
        return cells


def _only_block(cells: dict[tuple[int, int], int], across: int, down: int) -> NDArray[np.int64] | None:
    """The rows of the one full block of this size, unless the lattice goes on well beyond it."""
    if not across * down <= len(cells) < across * down + across + down:
        return None
    positions = np.array(list(cells))
    positions -= positions.min(axis=0)
    grid = np.full(positions.max(axis=0) + 1, -1)
    grid[tuple(positions.T)] = list(cells.values())
    blocks = [
        block
        for oriented in (grid, grid.T)[: 1 + (across != down)]
        if oriented.shape[0] >= down and oriented.shape[1] >= across
        for block in np.lib.stride_tricks.sliding_window_view(oriented, (down, across)).reshape(
            -1, down, across
        )
        if (block >= 0).all()
    ]
    return blocks[0] if len(blocks) == 1 else None


def find_lattice(
    points: NDArray[np.float64], phases: NDArray[np.float64], across: int, down: int
) -> NDArray[np.int64]:
    """The rows of the (N, 2) points that form a board, or none.

    Rows follow clockwise. The first square is dark if either end has a dark one; otherwise, or if both have,
    the rows run rightward.
    """
    corners, tries = _Corners(points, phases), np.zeros(len(points), int)
    for seed in range(len(points)):
        if tries[seed] >= 2:
            continue
        cells = corners.grow(seed)
        if len(cells) > 8:
            tries[list(cells.values())] += 1
        if (block := _only_block(cells, across, down)) is not None:
            views = [np.rot90(each, turns) for each in (block, block.T) for turns in range(4)]
            headings = {}
            for index, view in enumerate(views):
                z = corners.z[view]
                along, onward = np.sum(z[:, -1] - z[:, 0]), np.sum(z[-1] - z[0])
                if view.shape == block.shape and (onward / along).imag > 0:
                    # A phase points at twice the angle of the light squares.
                    diagonals, signs = (
                        (z[1:, 1:] - z[:-1, :-1]) ** 2,
                        1 - 2 * (np.indices(z.shape).sum(0) % 2),
                    )
                    lightness = ((signs * corners.phases[view])[:-1, :-1] * diagonals.conj()).real.sum()
                    headings[index] = lightness < 0, (along / abs(along) * np.exp(-0.1j)).real
            if headings:
                return views[max(headings, key=headings.__getitem__)].flatten()
    return np.zeros(0, np.int64)


def measure_lattice(points: NDArray[np.float64], phases: NDArray[np.float64]) -> NDArray[np.int64]:
    """The sides of the largest lattice, longer first, without lines that are under half full."""
    corners, grown, largest = _Corners(points, phases), np.zeros(len(points), bool), [(0, 0)]
    for seed in range(len(points)):
        if not grown[seed]:
            cells = corners.grow(seed)
            grown[list(cells.values())] = len(cells) > 8
            largest = max(largest, list(cells), key=len)
    counts = [np.unique(each, return_counts=True)[1] for each in np.transpose(largest)]
    return np.array(sorted((np.sum(2 * each > each.max()) for each in counts), reverse=True))
