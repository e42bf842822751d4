"""Finding a chessboard: saddle points, joined into a lattice, and refined below the pixel."""

import itertools
import math
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, on_host
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features._peaks import find_peaks, refine_peaks
from xpcv.filters._separable import blur_planes, filter_planes
from xpcv.filters._taps import CENTRAL, IDENTITY, SECOND
from xpcv.fit._estimator import finite
from xpcv.geometry._matrices import determinant, invert
from xpcv.transform._resize import halve
from xpcv.transform._sampling import sample_planes

_SIGMA, _RING_RADIUS, _RING_POINTS = 1.5, 3.5, 16
# The search starts on the level of a pyramid whose longer side is nearest to this.
_BEST_SIDE = 900
_WINDOW = 7  # samples on each side of a corner


def _as_size(corners: Any) -> tuple[int, int]:
    if not hasattr(corners, "__len__") or len(corners) != 2:
        raise ValueError(f"corners must be the numbers of inner corners (across, down), got {corners!r}")
    across, down = (integer(side, "corners", least=2, most=1000) for side in corners)
    return across, down


def chessboard_points(corners: Any, *, square: float = 1.0) -> Array:
    """The (N, 3) inner corners of a board, on the host and in the order of `find_chessboard`.

    >>> chessboard_points((2, 2), square=25)[:, :2].tolist()
    [[0.0, 0.0], [25.0, 0.0], [0.0, 25.0], [25.0, 25.0]]
    """
    (across, down), square = _as_size(corners), number(square, "square", above=0)
    return as_array([(square * x, square * y, 0.0) for y in range(down) for x in range(across)], "corners")


def _junctions(plane: Array, count: int, zoom: float) -> tuple[Array, Array]:
    """Saddle points around which a ring is light, dark, light, dark; and the phase of that pattern.

    The test of the ring follows Bennett and Lasenby (2014).
    """
    xp, smooth = namespace(plane), blur_planes(plane, zoom * _SIGMA)
    xx, yy = filter_planes(smooth, IDENTITY, SECOND), filter_planes(smooth, SECOND, IDENTITY)
    saddle = filter_planes(smooth, CENTRAL, CENTRAL) ** 2 - xx * yy
    floor = (0.001 * measure_contrast(plane).span) ** 2
    points = refine_peaks(saddle, find_peaks(saddle, floor, 2, count).pixels)[0, ...]
    if points.shape[0] == 0:
        return points, points
    angle = xp.arange(_RING_POINTS, dtype=xp.float64, device=device(plane)) * (2 * math.pi / _RING_POINTS)
    circle = zoom * _RING_RADIUS * xp.stack([xp.cos(angle), xp.sin(angle)], axis=1)
    ring = xp.astype(sample_planes(smooth, (points[:, None, :] + circle)[None, ...])[0, ...], xp.float64)
    phases = ring @ xp.stack([xp.cos(2 * angle), xp.sin(2 * angle)], axis=1)
    lopsided = xp.sum((ring - xp.roll(ring, _RING_POINTS // 2, axis=1)) ** 2, axis=1)
    crossing = xp.sum(phases**2, axis=1) > 8 * lopsided
    return points[crossing], phases[crossing]


def _refine(plane: Array, corners: Array, spacing: Array) -> Array:
    """Move each corner to where a half turn leaves the picture around it the same, however it is blurred."""
    xp = namespace(plane)
    ticks = xp.arange(-_WINDOW - 1, _WINDOW + 2, dtype=xp.float64, device=device(plane))
    grid = xp.stack(xp.meshgrid(ticks, ticks), axis=-1)
    offsets = xp.reshape(grid[1:-1, 1:-1, :], (-1, 2))
    window = xp.maximum(1 - xp.sum(offsets**2, axis=1, keepdims=True) / (_WINDOW + 1) ** 2, 0.0) ** 2
    step = xp.maximum(0.4 * spacing, 3.0)[:, None] / _WINDOW
    smooth, moved = blur_planes(plane, max(0.7, 0.6 * float(xp.min(step)))), corners
    for _ in range(4):
        places = moved[:, None, None, :] + step[..., None, None] * grid
        patch = xp.astype(sample_planes(smooth, places[None, ...], 3)[0, ...], xp.float64)
        slopes = xp.stack(
            [patch[:, 1:-1, 2:] - patch[:, 1:-1, :-2], patch[:, 2:, 1:-1] - patch[:, :-2, 1:-1]], axis=-1
        )
        parts = xp.reshape(
            xp.concat([slopes / 2, patch[:, 1:-1, 1:-1, None]], axis=-1), (corners.shape[0], -1, 3)
        )
        uneven = finite(parts - xp.flip(parts, axis=1))
        sums = (window * uneven[..., :2]).mT @ uneven
        shift = -(invert(sums[..., :2]) @ sums[..., 2:])[..., 0]
        moved = moved + step * xp.where(xp.isfinite(shift), clamp(shift, -2.0, 2.0), 0.0)
    return moved


def _axes(grid: Array) -> Array:
    """At each corner of a (down, across, 2) grid, the steps to the next ones, as (N, 2, 2)."""
    xp = namespace(grid)
    along, onward = xp.diff(grid, axis=1), xp.diff(grid, axis=0)
    along, onward = xp.concat([along, along[:, -1:, :]], axis=1), xp.concat([onward, onward[-1:, ...]])
    return xp.reshape(xp.stack([along, onward], axis=2), (-1, 2, 2))


def _spacing(grid: Array) -> Array:
    """At each corner, about the least width of a square."""
    xp, axes = namespace(grid), _axes(grid)
    return xp.abs(determinant(axes)) / xp.max(xp.linalg.vector_norm(axes, axis=2), axis=1)


def _is_chequered(plane: Array, grid: Array) -> bool:
    """Whether, at nearly every corner, two opposite squares are lighter throughout than the other two."""
    xp, turns = namespace(plane), ((1, 1), (-1, -1), (1, -1), (-1, 1))
    probes = like([(a * x, b * y) for a, b in turns for x in (0.2, 0.4) for y in (0.2, 0.4)], grid)
    values = sample_planes(plane, (xp.reshape(grid, (-1, 1, 2)) + probes @ _axes(grid))[None, ...])
    values = xp.reshape(values, (-1, 2, 8))
    low, high = xp.min(values, axis=2), xp.max(values, axis=2)
    clear = xp.max(low, axis=1) - xp.min(high, axis=1) > 0.2 * (xp.max(high, axis=1) - xp.min(low, axis=1))
    return int(xp.count_nonzero(clear)) > 0.8 * clear.shape[0]


def _ends_here(plane: Array, grid: Array) -> bool:
    """Whether the squares stop after the outer ones on every side. If not, the board has more corners."""
    xp, turned = namespace(plane), namespace(plane).permute_dims(grid, (1, 0, 2))
    for edge, inner in (
        (each[i, ...], each[j, ...]) for each in (grid, turned) for i, j in ((0, 1), (-1, -2))
    ):
        rows = xp.stack([edge + reach * (edge - inner) for reach in (-0.5, 1.25)])
        middles = xp.concat(
            [1.5 * rows[:, :1, :] - 0.5 * rows[:, 1:2, :], (rows[:, 1:, :] + rows[:, :-1, :]) / 2], axis=1
        )
        within, beyond = xp.unstack(xp.diff(sample_planes(plane, middles[None, ...])[0, ...], axis=1))
        if xp.sum(within * beyond) > 0.4 * xp.sum(within**2):
            return False
    return True


def _find_board(plane: Array, across: int, down: int) -> Array:
    xp, levels = namespace(plane), [plane]
    while min(levels[-1].shape[1:]) >= 32 * min(across, down) / 2:
        levels.append(halve(levels[-1][..., None])[..., 0])
    order = sorted(range(len(levels)), key=lambda i: abs(math.log(max(levels[i].shape) / _BEST_SIDE)))
    # Overexposure parts the dark squares, which then meet only within a narrow range of scales.
    for zoom, level in itertools.product((1.0, 1.3, 1.65), order):
        points, phases = _junctions(levels[level], 2000 + 8 * across * down, zoom)
        if points.shape[0] >= across * down:
            rows = on_host("camera.chessboard.find_lattice", points, phases, across, down)
            if rows.shape[0]:
                corners = 2**level * gather(points, rows)
                grid = xp.reshape(corners, (down, across, 2))
                if _is_chequered(levels[level], grid / 2**level) and _ends_here(plane, grid):
                    return _refine(plane, corners, _spacing(grid))
    return xp.zeros((0, 2), dtype=xp.float64, device=device(plane))


@public
def find_chessboard(image: Any, corners: Any, *, mask: Any = None, channel_axis: ChannelAxis = "auto") -> Any:
    """The (N, 2) inner corners of a board with `corners`, (across, down); empty unless it shows whole.

    They come row by row, from the end that makes the rows run most nearly to the right.

    >>> import numpy
    >>> board = numpy.pad(numpy.indices((3, 4)).sum(0) % 2, 1).repeat(10, 0).repeat(10, 1)
    >>> find_chessboard(board, (3, 2))[:4].round(2).tolist()
    [[19.5, 19.5], [29.5, 19.5], [39.5, 19.5], [19.5, 29.5]]
    """
    planes, layout, _ = gray_planes(image, channel_axis, mask, centered=True)
    across, down = _as_size(corners)
    return layout.ragged([_find_board(planes[i : i + 1, ...], across, down) for i in range(planes.shape[0])])
