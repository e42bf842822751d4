"""Scoring every window of a pyramid with a root filter and its parts (Felzenszwalb et al., 2010)."""

import functools
import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, like, namespace, to_numpy
from xpcv.backend.constants import table
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather, true_positions
from xpcv.detect._pyramid import CHANNELS, MAX_SHIFT, MIRRORED_CHANNELS, Pyramid, overhang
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
    return xp.take(xp.flip(cells, axis=-2), table(MIRRORED_CHANNELS, "int64", cells), axis=cells.ndim - 1)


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

    Windows are numbered as the scores are. Those in the gaps between levels score very low. There is one
    score for many pixels, so scores, windows and boxes are on the host; features stay on their device.
    """

    def __init__(self, component: Component, pyramid: Pyramid) -> None:
        self.component, self.pyramid = component, pyramid
        weights, plane = to_numpy(component.weights), pyramid.plane
        xp, (root, parts, costs) = namespace(weights), component.split(weights)
        facings = 2 if component.mirrored else 1
        # The border of the plane is left out, so that every part can shift every way.
        border = MAX_SHIFT // 2
        scores = score_windows(plane, like(xp.stack([root, mirror(root)][:facings]), plane))
        self.shape = scores.shape[1] - 2 * border, scores.shape[2] - 2 * border
        scores = to_numpy(scores)[:, border:-border, border:-border]
        if pyramid.fine is not None:
            shifts = _deformations(xp.arange(-MAX_SHIFT, MAX_SHIFT + 1, dtype=xp.float32))
            gains = xp.reshape(costs, (-1, 2, 2)) @ shifts.T
            flipped = xp.stack([xp.flip(gains[:, 0, :], axis=1), gains[:, 1, :]], axis=1)
            self.gains = xp.concat([gains, flipped][:facings])
            self.anchors = xp.asarray(component.all_anchors())
            filters = like(xp.concat([parts, mirror(parts)][:facings]), plane)
            self.part_scores = score_windows(pyramid.fine, filters)
            placed = best_placements(
                self.part_scores, like(self.anchors, plane), like(self.gains, plane), self.shape
            )
            placed = namespace(plane).reshape(placed, (facings, -1, *self.shape))
            scores = scores + to_numpy(namespace(plane).sum(placed, axis=1))

        self.owner = xp.full(self.shape, -1, dtype=xp.int64)
        (rows, columns), (beyond_y, beyond_x) = component.window, map(overhang, component.window)
        for index, level in enumerate(pyramid.levels):
            top, left = level.top - border, level.left - border
            down = slice(top - beyond_y, top + level.rows + beyond_y - rows + 1)
            self.owner[down, left - beyond_x : left + level.columns + beyond_x - columns + 1] = index
        self.scores = xp.reshape(xp.where(self.owner >= 0, scores + weights[-1], _NOWHERE), (-1,))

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
            windows // columns % rows + MAX_SHIFT // 2,
            windows % columns + MAX_SHIFT // 2,
        )

    def is_mirrored(self, windows: Array) -> Array:
        return windows >= math.prod(self.shape)

    def _to_image(self, windows: Array, boxes: Array) -> Array:
        """(N, ..., 4) boxes in cells of the plane as boxes in the image."""
        xp, (height, width) = namespace(windows), self.pyramid.image_shape
        levels = [
            [(level.left, level.top) * 2, (width / level.columns, height / level.rows) * 2]
            for level in self.pyramid.levels
        ]
        level = xp.take(xp.reshape(self.owner, (-1,)), windows % math.prod(self.shape))
        rows = gather(xp.reshape(like(levels, boxes, xp.float64), (-1, 2, 4)), level)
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
        xp, count, side = namespace(windows), len(self.component.anchors), 2 * MAX_SHIFT + 1
        facing, y, x = self._unravel(windows)
        part = facing[:, None] * count + xp.arange(count, device=device(windows))
        home = gather(self.anchors, part) + 2 * xp.stack([x, y], axis=1)[:, None, :]
        _, height, width = self.part_scores.shape
        steps, gains = xp.arange(-MAX_SHIFT, MAX_SHIFT + 1, device=device(windows)), gather(self.gains, part)
        at = (
            ((part * height + home[..., 1]) * width + home[..., 0])[..., None, None]
            + steps[:, None] * width
            + steps
        )
        found = gather(
            namespace(self.part_scores).reshape(self.part_scores, (-1,)), like(at, self.part_scores)
        )
        options = to_numpy(found) + gains[..., :1, :] + gains[..., 1, :, None]
        best = xp.argmax(xp.reshape(options, (*part.shape, side * side)), axis=2)
        shifts = xp.stack([best % side, best // side], axis=2) - MAX_SHIFT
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
        xp, host = namespace(plane), namespace(x)
        offsets = host.arange(shape[0])[:, None] * plane.shape[1] + host.arange(shape[1])
        cells = gather(
            xp.reshape(plane, (-1, CHANNELS)),
            like((y * plane.shape[1] + x)[..., None, None] + offsets, plane),
        )
        if flip.any():
            cells = xp.where(like(flip, plane)[:, None, None, None, None], mirror(cells), cells)
        return xp.reshape(cells, (x.shape[0], math.prod(cells.shape[1:])))

    def root_cells(self, windows: Array) -> Array:
        """The first part of each window's vector, on the device."""
        _, y, x = self._unravel(windows)
        return self._cells(
            self.pyramid.plane, x[:, None], y[:, None], self.component.window, self.is_mirrored(windows)
        )

    def vectors(self, windows: Array, roots: Array | None = None) -> Array:
        """Each window's vector, as if none were mirrored.

        Given their `root_cells`, it is on the same device as those, and leaves out the parts' cells.
        """
        xp, flip = namespace(windows), self.is_mirrored(windows)
        pieces = [self.root_cells(windows) if roots is None else roots]
        rest = xp.ones((windows.shape[0], 1), dtype=xp.float32)
        if self.pyramid.fine is not None:
            positions, shifts = self._place_parts(windows)
            if roots is None:
                pieces.append(
                    self._cells(self.pyramid.fine, positions[..., 0], positions[..., 1], (PART, PART), flip)
                )
            shifts[flip, :, 0] *= -1
            deformations = _deformations(xp.astype(shifts, xp.float32))
            rest = xp.concat(
                [xp.reshape(deformations, (windows.shape[0], 4 * shifts.shape[1])), rest], axis=1
            )
        return namespace(pieces[0]).concat([*pieces, like(rest, pieces[0])], axis=1)
