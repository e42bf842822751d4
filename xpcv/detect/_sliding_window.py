"""Scoring every window of a pyramid with a root filter and its parts (Felzenszwalb et al., 2010)."""

import functools
import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather, true_positions
from xpcv.detect._pyramid import CHANNELS, MIRRORED_CHANNELS, REACH, Pyramid, overhang
from xpcv.features._peaks import local_maxima

PART = 6  # the side of a part, in cells of half the root's size
# A deformation enters a window's vector times this, which regularises its cost more than the filters.
DEFORMATION_SCALE = 0.3
_NOWHERE = -1e30


class Component(NamedTuple):
    """One view of the object, and its mirror image if `mirrored`. A rigid template has no parts.

    A window's vector is its root cells, each part's cells, each part's deformation and a 1; its score is
    the product with `weights`. `box` is the object's width and height in cells, and `anchors` has each
    part's (x, y) in its own cells.
    """

    window: tuple[int, int]
    box: tuple[float, float]
    anchors: tuple[tuple[int, int], ...]
    mirrored: bool
    weights: Array

    def split(self, vectors: Array) -> tuple[Array, Array, Array]:
        """(..., h, w, 32) roots, (..., P, 6, 6, 32) parts and (..., P, 4) deformations: x, x², y, y²."""
        xp, batch, parts = namespace(vectors), vectors.shape[:-1], len(self.anchors)
        root_end = math.prod(self.window) * CHANNELS
        parts_end = root_end + parts * PART * PART * CHANNELS
        return (
            xp.reshape(vectors[..., :root_end], (*batch, *self.window, CHANNELS)),
            xp.reshape(vectors[..., root_end:parts_end], (*batch, parts, PART, PART, CHANNELS)),
            xp.reshape(vectors[..., parts_end:-1], (*batch, parts, 4)),
        )

    def all_anchors(self) -> list[tuple[int, int]]:
        return [
            *self.anchors,
            *((2 * self.window[1] - PART - x, y) for x, y in self.anchors if self.mirrored),
        ]


def vector_length(window: tuple[int, int], parts: int) -> int:
    return (math.prod(window) + parts * PART * PART) * CHANNELS + 4 * parts + 1


def mirror(cells: Array) -> Array:
    """(..., h, w, 32) features or filters as those of the flipped image."""
    xp = namespace(cells)
    return xp.take(xp.flip(cells, axis=-2), like(MIRRORED_CHANNELS, cells), axis=cells.ndim - 1)


@op("sliding_window")
def score_windows(plane: Array, filters: Array) -> Array:
    """(K, H - h + 1, W - w + 1) products of (K, h, w, 32) filters with the windows of an (H, W, 32) plane."""
    xp, (count, height, width, _) = namespace(plane, filters), filters.shape
    rows, columns = plane.shape[0] - height + 1, plane.shape[1] - width + 1
    total = xp.zeros((count, rows, columns), dtype=plane.dtype, device=device(plane))
    for y in range(height):
        cells = xp.reshape(plane[y : y + rows, ...], (-1, CHANNELS))
        for x in range(width):
            total += xp.reshape(filters[:, y, x, :] @ cells.T, (count, rows, -1))[..., x : x + columns]
    return total


@op("sliding_window")
def best_placements(scores: Array, anchors: Array, gains: Array, shape: tuple[int, int]) -> Array:
    """The generalised distance transform of each part's (H, W) scores, at its anchor for every root.

    `anchors` is (P, 2) int64, and `gains` is (P, 2, S): what each of S shifts along x and y adds. Element
    [p, y, x] of the result, of `shape`, is the best of scores[p, 2y + anchor y + j, 2x + anchor x + i] +
    gains[p, 0, i] + gains[p, 1, j]. The cost is a sum over the axes, so one pass along each finds it.
    """
    xp, shifts = namespace(scores, anchors, gains), gains.shape[2]
    best = scores
    for axis, size in ((2, shape[1]), (1, shape[0])):
        first = anchors[:, 2 - axis, None] + 2 * xp.arange(size, device=device(scores))
        first = first[:, None, :] if axis == 2 else first[:, :, None]
        options = (
            xp.take_along_axis(best, first + i, axis=axis) + gains[:, 2 - axis, i, None, None]
            for i in range(shifts)
        )
        best = functools.reduce(xp.maximum, options)
    return best


def _deformations(shifts: Array) -> Array:
    return -DEFORMATION_SCALE * namespace(shifts).stack([shifts, shifts * shifts], axis=-1)


class Scan:
    """A component's `scores` over a pyramid, flat by facing, row and column, and what lies behind each.

    Windows are numbered as the scores are. Those in the gaps between levels score very low.
    """

    def __init__(self, component: Component, pyramid: Pyramid) -> None:
        xp = namespace(pyramid.plane)
        self.component, self.pyramid = component, pyramid
        root, parts, costs = component.split(like(component.weights, pyramid.plane))
        facings = 2 if component.mirrored else 1
        # The rim of the plane is left out, so that every part can shift every way.
        rim = REACH // 2
        scores = score_windows(pyramid.plane, xp.stack([root, mirror(root)][:facings]))[:, rim:-rim, rim:-rim]
        self.shape = scores.shape[1], scores.shape[2]
        if component.anchors:
            shifts = _deformations(xp.arange(-REACH, REACH + 1, dtype=xp.float32, device=device(root)))
            gains = xp.reshape(costs, (-1, 2, 2)) @ shifts.T
            turned = xp.stack([xp.flip(gains[:, 0, :], axis=1), gains[:, 1, :]], axis=1)
            self.gains, self.anchors = (
                xp.concat([gains, turned][:facings]),
                like(component.all_anchors(), root),
            )
            self.part_scores = score_windows(pyramid.fine, xp.concat([parts, mirror(parts)][:facings]))
            placed = best_placements(self.part_scores, self.anchors, self.gains, self.shape)
            scores = scores + xp.sum(xp.reshape(placed, (facings, -1, *self.shape)), axis=1)

        self.owner = xp.full(self.shape, -1, dtype=xp.int64, device=device(root))
        (rows, columns), (beyond_y, beyond_x) = component.window, map(overhang, component.window)
        for index, level in enumerate(pyramid.levels):
            top, left = level.top - rim, level.left - rim
            down = slice(top - beyond_y, top + level.rows + beyond_y - rows + 1)
            self.owner[down, left - beyond_x : left + level.columns + beyond_x - columns + 1] = index
        bias = like(component.weights[-1:], root)
        self.scores = xp.reshape(xp.where(self.owner >= 0, scores + bias, _NOWHERE), (-1,))

    def windows(self) -> Array:
        return true_positions(self.scores > _NOWHERE)

    def peaks(self, threshold: float) -> Array:
        """The windows above `threshold` that lead their neighbours at their own scale and facing."""
        xp = namespace(self.scores)
        planes = xp.reshape(self.scores, (-1, *self.shape))
        return true_positions(
            local_maxima(planes, xp.full_like(planes[:, 0, 0], max(threshold, _NOWHERE)), 1)
        )

    def _unravel(self, windows: Array) -> tuple[Array, Array, Array]:
        """Facing, and the row and column in the plane."""
        rows, columns = self.shape
        return (
            windows // (rows * columns),
            windows // columns % rows + REACH // 2,
            windows % columns + REACH // 2,
        )

    def is_mirrored(self, windows: Array) -> Array:
        return windows >= math.prod(self.shape)

    def _to_image(self, windows: Array, boxes: Array) -> Array:
        """(N, ..., 4) boxes in cells of the plane as boxes in the image."""
        xp, (height, width) = namespace(windows), self.pyramid.image_shape
        table = [
            [(level.left, level.top) * 2, (width / level.columns, height / level.rows) * 2]
            for level in self.pyramid.levels
        ]
        level = xp.take(xp.reshape(self.owner, (-1,)), windows % math.prod(self.shape))
        rows = gather(xp.reshape(like(table, boxes, xp.float64), (-1, 2, 4)), level)
        rows = rows if boxes.ndim == 2 else rows[:, :, None, :]
        return (boxes - rows[:, 0, ...]) * rows[:, 1, ...]

    def boxes(self, windows: Array) -> Array:
        """(N, 4): where a typical object would lie in each window."""
        xp, (_, y, x) = namespace(windows), self._unravel(windows)
        (rows, columns), (width, height) = self.component.window, self.component.box
        inner = [(columns - width) / 2, (rows - height) / 2, (columns + width) / 2, (rows + height) / 2]
        corners = xp.astype(xp.stack([x, y, x, y], axis=1), xp.float64)
        return self._to_image(windows, corners + like(inner, corners))

    def _place_parts(self, windows: Array) -> tuple[Array, Array]:
        """(N, P, 2) each: the parts' (x, y) in the fine plane, and their shifts from the anchors."""
        xp, count, side = namespace(windows), len(self.component.anchors), 2 * REACH + 1
        facing, y, x = self._unravel(windows)
        part = facing[:, None] * count + xp.arange(count, device=device(windows))
        home = gather(self.anchors, part) + 2 * xp.stack([x, y], axis=1)[:, None, :]
        _, height, width = self.part_scores.shape
        steps, gains = xp.arange(-REACH, REACH + 1, device=device(windows)), gather(self.gains, part)
        at = (
            ((part * height + home[..., 1]) * width + home[..., 0])[..., None, None]
            + steps[:, None] * width
            + steps
        )
        options = gather(xp.reshape(self.part_scores, (-1,)), at) + gains[..., :1, :] + gains[..., 1, :, None]
        best = xp.argmax(xp.reshape(options, (*part.shape, side * side)), axis=2)
        shifts = xp.stack([best % side, best // side], axis=2) - REACH
        return home + shifts, shifts

    def part_boxes(self, windows: Array) -> Array:
        """(N, P, 4): where the parts landed."""
        xp = namespace(windows)
        if not self.component.anchors:
            return xp.zeros((windows.shape[0], 0, 4), dtype=xp.float64, device=device(windows))
        corner = xp.astype(self._place_parts(windows)[0], xp.float64)
        return self._to_image(windows, xp.concat([corner, corner + PART], axis=2) / 2)

    def _cells(self, plane: Array, x: Array, y: Array, shape: tuple[int, int], flip: Array) -> Array:
        """The cells of (N, M) windows of `shape` as (N, everything), mirrored where the (N,) `flip` says."""
        xp, place = namespace(plane), device(plane)
        offsets = xp.arange(shape[0], device=place)[:, None] * plane.shape[1] + xp.arange(
            shape[1], device=place
        )
        cells = gather(xp.reshape(plane, (-1, CHANNELS)), (y * plane.shape[1] + x)[..., None, None] + offsets)
        if self.component.mirrored:
            cells = xp.where(flip[:, None, None, None, None], mirror(cells), cells)
        return xp.reshape(cells, (x.shape[0], math.prod(cells.shape[1:])))

    def vectors(self, windows: Array, with_parts: bool = True) -> Array:
        """Each window's vector, as if none were mirrored. The parts' cells may be left out."""
        xp, (_, y, x), flip = namespace(windows), self._unravel(windows), self.is_mirrored(windows)
        pieces = [self._cells(self.pyramid.plane, x[:, None], y[:, None], self.component.window, flip)]
        if self.component.anchors:
            places, shifts = self._place_parts(windows)
            if with_parts:
                pieces.append(
                    self._cells(self.pyramid.fine, places[..., 0], places[..., 1], (PART, PART), flip)
                )
            shifts = xp.stack(
                [xp.where(flip[:, None], -shifts[..., 0], shifts[..., 0]), shifts[..., 1]], axis=2
            )
            pieces.append(
                xp.reshape(_deformations(xp.astype(shifts, xp.float32)), (x.shape[0], 4 * shifts.shape[1]))
            )
        return xp.concat([*pieces, xp.ones_like(pieces[0][:, :1])], axis=1)
