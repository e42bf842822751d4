"""Mosaics of tiles that are only shifted, by phase correlation and a global fit (Preibisch et al., 2009)."""

import itertools

from xpcv._typing import Array, HasAlpha, Progress
from xpcv.backend.arrays import host_namespace, to_numpy
from xpcv.backend.dtypes import finite
from xpcv.backend.progress import track
from xpcv.color._gray import gray_planes
from xpcv.filters import gradient, median
from xpcv.geometry import Translation
from xpcv.register._intensity import MIN_SIDE, overlay, shift_matrix
from xpcv.register._levels import Levels
from xpcv.register._overlays import share_scene
from xpcv.register._placement import Link, NoOverlap, Placement, groups_of

xp = host_namespace

_SLACK = 0.1  # of a tile's side: how far a stage may be off
_STAGE_WEIGHT = 1e-4  # against a measured shift's
_MAX_MISS = 3.0  # pixels, by which a shift may contradict the rest
# A slope at half size is detail above so many deviations of a pixel's noise, plus a little for rounding.
_ABOVE_NOISE, _ROUNDING = 0.4, 1e-3
_DENSE = 0.3  # the fraction of detail with which strips are bound to correlate, if they overlap
# A mark, such as a lone bead, is this many times steeper than most of its tile. In another tile it keeps at
# least this fraction of that.
_MARK, _FADED = 10.0, 0.4
_TRIALS = 8  # the overlaps that other axes are tried on
_OTHER_AXES = {
    "(x, -y)": ((1, 0), (0, -1)),
    "(-x, y)": ((-1, 0), (0, 1)),
    "(-x, -y)": ((-1, 0), (0, -1)),
    "(y, x)": ((0, 1), (1, 0)),
    "(y, -x)": ((0, 1), (-1, 0)),
    "(-y, x)": ((0, -1), (1, 0)),
    "(-y, -x)": ((0, -1), (-1, 0)),
}
_CHECK_POSITIONS = (
    "; positions must be in pixels (divide µm or mm by the pixel size), right to a tenth of a tile, "
    "and in the images' order, and the overlaps must be wide enough to correlate"
)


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


def _strips(tiles: list[Array], offset: Array, has_alpha: HasAlpha) -> tuple[list[Levels], Array] | None:
    """The parts of two tiles that may overlap, and how far apart their corners lie. None if too thin."""
    sizes = [xp.asarray(tile.shape[1::-1]) for tile in tiles]
    slack, strips, corners = _SLACK * sizes[0], [], []
    for tile, size, other, place in zip(tiles, sizes, sizes[::-1], (-offset, offset), strict=True):
        (left, top), (right, bottom) = (
            xp.clip(edge, 0, size).astype(int).tolist() for edge in (place - slack, place + other + slack)
        )
        if min(right - left, bottom - top) < MIN_SIDE:
            return None
        strips.append(Levels(tile[top:bottom, left:right, :], has_alpha))
        corners.append(xp.asarray([left, top]))
    return strips, corners[1] - corners[0]


def _detail(strip: Levels) -> float:
    """The fraction of a strip whose slopes stand out from its noise and its shading."""
    template = strip.template(1, 0)
    if not template.known.any():
        return 0.0
    slopes, places = template.slopes[:, template.known].T, template.rates[2:5, template.known].T
    slopes = xp.hypot(*(slopes - places @ xp.linalg.lstsq(places, slopes)[0]).T)
    return float((slopes > _ABOVE_NOISE * strip.noise + _ROUNDING).mean())


def _steepness(tile: Array, has_alpha: HasAlpha) -> Array:
    """A tile's slopes on the host, as multiples of their median. Hot pixels have none."""
    gray = median(gray_planes(tile, -1, has_alpha)[0][0, ...], 3)
    slopes = to_numpy(finite(gradient(gray, sigma=1.5).magnitude))
    return slopes / max(xp.median(slopes[::3, ::3]), _ROUNDING * slopes.max(), 1e-30)


def _has_stray_mark(tiles: list[Array], offset: Array, has_alpha: HasAlpha) -> bool:
    """Whether a mark in one of two tiles is missing from wherever the stage could have put it in the other.

    Dust lies at the same pixels of both, and a tile that is blank all over may just have failed.
    """
    slopes = [_steepness(tile, has_alpha) for tile in tiles]
    if slopes[0].shape != slopes[1].shape or min(each.max() for each in slopes) < _MARK:
        return False
    size = xp.asarray(slopes[0].shape)
    slack = xp.ceil(_SLACK * size).astype(int)
    for own, other, place in zip(slopes, slopes[::-1], (offset, -offset), strict=True):
        shift = xp.rint(place[::-1]).astype(int)
        first, last = xp.maximum(slack - shift, 0), xp.clip(size - slack - shift, 0, size)
        part = tuple(map(slice, first, last))
        marks = xp.where(other[part] < _FADED * own[part], own[part], 0)
        while marks.size and (steepest := marks.max()) > _MARK:
            at = xp.asarray(xp.unravel_index(marks.argmax(), marks.shape))
            there = at + first + shift
            if other[tuple(map(slice, there - slack, there + slack + 1))].max() < _FADED * steepest:
                return True
            marks[tuple(map(slice, xp.maximum(at - slack // 2, 0), at + slack // 2 + 1))] = 0
    return False


def _measure(tiles: list[Array], offset: Array, has_alpha: HasAlpha) -> tuple[Array | None, float]:
    """The position of the first of two tiles in the second, near `offset`; or else the detail they have."""
    if (cut := _strips(tiles, offset, has_alpha)) is None:
        return None, 0.0
    strips, apart = cut
    if found := overlay(strips[0], strips[1], Translation):
        measured = found.matrix[:2, 2] + apart
        if (xp.abs(measured - offset) <= 2 * _SLACK * xp.asarray(tiles[0].shape[1::-1])).all():
            return measured, 1.0
    return None, min(map(_detail, strips))


def _better_axes(
    tiles: list[Array], positions: Array, pairs: list[tuple[int, int]], has_alpha: HasAlpha
) -> str | None:
    """The mirrored or swapped axes under which some pairs do correlate, if any."""
    trials, hits = pairs[:: len(pairs) // _TRIALS + 1], {}
    for name, axes in _OTHER_AXES.items():
        other = positions @ xp.asarray(axes).T
        found = (_measure([tiles[i], tiles[j]], other[i] - other[j], has_alpha)[0] for i, j in trials)
        hits[name] = sum(shift is not None for shift in found)
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] >= min(2, len(trials)) else None


def _loose_tiles(pairs: list[tuple[int, int]], count: int) -> list[int]:
    """Those outside the largest group that some pairs join."""
    links = [Link(*pair, xp.eye(3), *xp.zeros((2, 0, 2))) for pair in pairs]
    largest = max(groups_of(links, count), key=len)
    return [tile for tile in range(count) if tile not in largest]


def place_tiles(tiles: list[Array], positions: Array, has_alpha: HasAlpha, progress: Progress) -> Placement:
    """Tiles whose overlaps are empty keep their place among their neighbours."""
    count, sizes = len(tiles), xp.asarray([tile.shape[1::-1] for tile in tiles])
    ends = positions + sizes
    touch = ((positions[:, None] < ends) & (ends[:, None] > positions)).all(axis=2)
    pairs, shifts = xp.argwhere(xp.triu(touch, 1)).tolist(), {}
    # A mirrored axis spoils only the overlaps along it, so each is judged alone. Corners tell too little.
    matched = [0, 0]
    failed: tuple[dict[tuple[int, int], float], ...] = ({}, {})
    for first, second in track(pairs, "Correlating", progress):
        offset = positions[first] - positions[second]
        shift, detail = _measure([tiles[first], tiles[second]], offset, has_alpha)
        steps = xp.abs(offset) / sizes[first]
        # In a corner any bead matches any other, so there only the stage can vouch for a shift.
        if shift is not None and (
            steps.min() < 0.5 or (xp.abs(shift - offset) <= _SLACK * sizes[first]).all()
        ):
            shifts[first, second] = shift - offset
            matched[steps.argmax()] += int(steps.min() < 0.5)
        elif steps.min() < 0.5:
            failed[steps.argmax()][first, second] = detail
    untied = [pair for hits, misses in zip(matched, failed, strict=True) if not hits for pair in misses]
    if untied and (axes := _better_axes(tiles, positions, untied, has_alpha)):
        hint = f"; the positions' axes seem mirrored or swapped, since {axes} fits better"
        raise NoOverlap(sorted({second for _, second in untied}), hint)
    for hits, misses in zip(matched, failed, strict=True):
        if len(misses) <= max(hits, 1):
            continue
        refuted = [
            (i, j)
            for (i, j), detail in misses.items()
            if detail > _DENSE
            or _has_stray_mark([tiles[i], tiles[j]], positions[i] - positions[j], has_alpha)
        ]
        if len(refuted) > max(hits, 1):
            raise NoOverlap(sorted({second for _, second in refuted}), _CHECK_POSITIONS)
    if count > 1 and not shifts:
        raise NoOverlap(list(range(1, count)), _CHECK_POSITIONS)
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
    # A tile that no overlap ties to the rest has only the stage, which the others must have borne out.
    off = [(xp.abs(shift) > _SLACK * sizes[first]).any() for (first, _), shift in shifts.items()]
    if 2 * sum(off) > len(off) and (loose := _loose_tiles(list(shifts), count)):
        raise NoOverlap(loose, _CHECK_POSITIONS)
    placed = positions + errors
    return {int(tile): shift_matrix(placed[tile] - placed[0]) for tile in xp.lexsort(placed.T)}
