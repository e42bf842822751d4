"""Mosaics of tiles that are only shifted, by phase correlation and a global fit (Preibisch et al., 2009)."""

import itertools

from xpcv._typing import Array, HasAlpha, Progress
from xpcv.backend.arrays import host_namespace
from xpcv.backend.progress import track
from xpcv.geometry import Translation
from xpcv.register._intensity import overlay, shift_matrix
from xpcv.register._levels import Levels
from xpcv.register._overlays import share_scene
from xpcv.register._placement import Link, NoOverlap, Placement, groups_of

xp = host_namespace

_SLACK = 0.1  # of a tile's side: how far a stage may be off
_STAGE_WEIGHT = 1e-4  # against a measured shift's
_MAX_MISS = 3.0  # pixels, by which a shift may contradict the rest


def link_by_intensity(
    tiles: list[Array], links: list[Link], has_alpha: HasAlpha, progress: Progress
) -> list[Link]:
    """Further links between the groups that `links` leave apart."""
    groups, found = groups_of(links, len(tiles)), []
    if len(groups) == 1:
        return []
    levels = [Levels(tile, has_alpha) for tile in tiles]
    pairs = [pair for each in itertools.combinations(groups, 2) for pair in itertools.product(*each)]
    for first, second in track(pairs, "Correlating", progress):
        fit = overlay(levels[first], levels[second], Translation)
        if fit and share_scene(tiles[first], tiles[second], has_alpha, [fit.matrix]):
            corners = xp.asarray([[0, 0], [1, 0], [1, 1], [0, 1.0]]) * tiles[first].shape[1::-1]
            found.append(Link(first, second, fit.matrix, corners, corners + fit.matrix[:2, 2]))
    return found


def _measure(tiles: list[Array], offset: Array, has_alpha: HasAlpha) -> Array | None:
    """The position of the first of two tiles in the second, which should be near `offset`."""
    sizes = [xp.asarray(tile.shape[1::-1]) for tile in tiles]
    slack, strips, corners = _SLACK * sizes[0], [], []
    for tile, size, other, place in zip(tiles, sizes, sizes[::-1], (-offset, offset), strict=True):
        (left, top), (right, bottom) = (
            xp.clip(edge, 0, size).astype(int).tolist() for edge in (place - slack, place + other + slack)
        )
        strips.append(Levels(tile[top:bottom, left:right, :], has_alpha))
        corners.append(xp.asarray([left, top]))
    if (found := overlay(strips[0], strips[1], Translation)) is None:
        return None
    measured = found.matrix[:2, 2] + corners[1] - corners[0]
    return measured if (abs(measured - offset) <= 2 * slack).all() else None


def place_tiles(tiles: list[Array], positions: Array, has_alpha: HasAlpha, progress: Progress) -> Placement:
    """Tiles whose overlaps are empty keep their place among their neighbours."""
    count, ends = len(tiles), positions + xp.asarray([tile.shape[1::-1] for tile in tiles])
    touch = ((positions[:, None] < ends) & (ends[:, None] > positions)).all(axis=2)
    pairs, shifts = xp.argwhere(xp.triu(touch, 1)).tolist(), {}
    for first, second in track(pairs, "Correlating", progress):
        shift = _measure([tiles[first], tiles[second]], positions[first] - positions[second], has_alpha)
        if shift is not None:
            shifts[first, second] = shift - (positions[first] - positions[second])
    if count > 1 and not shifts:
        raise NoOverlap(list(range(1, count)))
    while True:
        weights, targets = _STAGE_WEIGHT * touch, xp.zeros((count, 2))
        for (first, second), shift in shifts.items():
            weights[first, second] = weights[second, first] = 1
            targets[[first, second]] += [shift, -shift]
        errors = xp.linalg.solve(xp.diag(weights.sum(axis=1) + _STAGE_WEIGHT**2) - weights, targets)
        misses = {(i, j): abs(errors[i] - errors[j] - shift).max() for (i, j), shift in shifts.items()}
        if max(misses.values(), default=0) <= _MAX_MISS:
            break
        del shifts[max(misses, key=misses.__getitem__)]
    placed = positions + errors
    return {int(tile): shift_matrix(placed[tile] - placed[0]) for tile in xp.lexsort(placed.T)}
