"""Finding a chessboard: saddle points, joined into a lattice, and refined below the pixel."""

import itertools
import math
from collections.abc import Sequence

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage
from xpcv.backend.arrays import as_array, device, host_namespace, like, namespace, to_numpy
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
_MIN_COUNTED = 3  # corners along a side of a board of unknown size
_WINDOW = 7  # samples on each side of a corner


def _as_size(corners: Sequence[int]) -> tuple[int, int]:
    if not hasattr(corners, "__len__") or len(corners) != 2:
        raise ValueError(f"corners must be the numbers of inner corners (across, down), got {corners!r}")
    across, down = (integer(side, "corners", least=2, most=1000) for side in corners)
    return across, down


def chessboard_points(corners: Sequence[int], *, square: float = 1.0) -> Array:
    """List the inner corners of a board, in its own coordinates.

    Parameters
    ----------
    corners : (int, int)
        The board's numbers of inner corners, across and down.
    square : float
        The side of a square, in any unit.

    Returns
    -------
    points : array, shape (N, 3)
        On the host, with z = 0, in the order of `find_chessboard`.

    Examples
    --------
    >>> chessboard_points((2, 2), square=25)[:, :2].tolist()
    [[0.0, 0.0], [25.0, 0.0], [0.0, 25.0], [25.0, 25.0]]
    """
    (across, down), square = _as_size(corners), number(square, "square", above=0)
    return as_array([(square * x, square * y, 0.0) for y in range(down) for x in range(across)], "corners")


def _sample(plane: Array, xy: Array, order: int = 1) -> Array:
    """A (1, H, W) plane at (..., 2) points. Points and values are on the host, like a board's geometry."""
    return to_numpy(sample_planes(plane, like(xy[None, ...], plane), order))[0, ...].astype("float64")


def _junctions(plane: Array, count: int, zoom: float) -> tuple[Array, Array]:
    """Saddle points around which a ring is light, dark, light, dark; and the phase of that pattern.

    The test of the ring follows Bennett and Lasenby (2014).
    """
    xp, smooth = host_namespace, blur_planes(plane, zoom * _SIGMA)
    xx, yy = filter_planes(smooth, IDENTITY, SECOND), filter_planes(smooth, SECOND, IDENTITY)
    saddle = filter_planes(smooth, CENTRAL, CENTRAL) ** 2 - xx * yy
    floor = (0.001 * measure_contrast(plane).span) ** 2
    points = refine_peaks(saddle, find_peaks(saddle, floor, 2, count).pixels)[0, ...]
    if (points := to_numpy(points)).shape[0] == 0:
        return points, points
    angle = xp.arange(_RING_POINTS, dtype=xp.float64) * (2 * math.pi / _RING_POINTS)
    circle = zoom * _RING_RADIUS * xp.stack([xp.cos(angle), xp.sin(angle)], axis=1)
    ring = _sample(smooth, points[:, None, :] + circle)
    phases = ring @ xp.stack([xp.cos(2 * angle), xp.sin(2 * angle)], axis=1)
    asymmetry = xp.sum((ring - xp.roll(ring, _RING_POINTS // 2, axis=1)) ** 2, axis=1)
    crossing = xp.sum(phases**2, axis=1) > 8 * asymmetry
    return points[crossing], phases[crossing]


def _refine(plane: Array, corners: Array, spacing: Array) -> Array:
    """Move each corner to where a half turn leaves the image around it the same, however it is blurred."""
    xp = host_namespace
    ticks = xp.arange(-_WINDOW - 1, _WINDOW + 2, dtype=xp.float64)
    grid = xp.stack(xp.meshgrid(ticks, ticks), axis=-1)
    offsets = xp.reshape(grid[1:-1, 1:-1, :], (-1, 2))
    window = xp.maximum(1 - xp.sum(offsets**2, axis=1, keepdims=True) / (_WINDOW + 1) ** 2, 0.0) ** 2
    step = xp.maximum(0.4 * spacing, 3.0)[:, None] / _WINDOW
    smooth, moved = blur_planes(plane, max(0.7, 0.6 * float(xp.min(step)))), corners
    for _ in range(4):
        positions = moved[:, None, None, :] + step[..., None, None] * grid
        patch = _sample(smooth, positions, 3)
        gradients = xp.stack(
            [patch[:, 1:-1, 2:] - patch[:, 1:-1, :-2], patch[:, 2:, 1:-1] - patch[:, :-2, 1:-1]], axis=-1
        )
        parts = xp.reshape(
            xp.concat([gradients / 2, patch[:, 1:-1, 1:-1, None]], axis=-1), (corners.shape[0], -1, 3)
        )
        asymmetry = finite(parts - xp.flip(parts, axis=1))
        sums = (window * asymmetry[..., :2]).mT @ asymmetry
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
    xp, quadrants = host_namespace, ((1, 1), (-1, -1), (1, -1), (-1, 1))
    probes = like([(a * x, b * y) for a, b in quadrants for x in (0.2, 0.4) for y in (0.2, 0.4)], grid)
    values = _sample(plane, xp.reshape(grid, (-1, 1, 2)) + probes @ _axes(grid))
    values = xp.reshape(values, (-1, 2, 8))
    low, high = xp.min(values, axis=2), xp.max(values, axis=2)
    clear = xp.max(low, axis=1) - xp.min(high, axis=1) > 0.2 * (xp.max(high, axis=1) - xp.min(low, axis=1))
    return int(xp.count_nonzero(clear)) > 0.8 * clear.shape[0]


def _ends_here(plane: Array, grid: Array) -> bool:
    """Whether the squares stop after the outer ones on every side. If not, the board has more corners."""
    xp, sides = host_namespace, []
    for side in (grid, grid[::-1], xp.swapaxes(grid, 0, 1), xp.swapaxes(grid, 0, 1)[::-1]):
        rows = xp.stack([side[0] + distance * (side[0] - side[1]) for distance in (-0.5, 1.25)])
        first = 1.5 * rows[:, :1] - 0.5 * rows[:, 1:2]
        sides.append(xp.concat([first, (rows[:, 1:] + rows[:, :-1]) / 2], axis=1))
    values = _sample(plane, xp.concat(sides, axis=1))
    for side in xp.split(values, xp.cumsum([each.shape[1] for each in sides[:-1]]), axis=1):
        within, beyond = xp.diff(side, axis=1)
        if within @ beyond > 0.4 * (within @ within):
            return False
    return True


def _pyramid(plane: Array, least: int) -> tuple[list[Array], list[int]]:
    """The levels that can show `least` corners, and the order in which to search them."""
    levels = [plane]
    while min(levels[-1].shape[1:]) >= 16 * least:
        levels.append(halve(levels[-1][..., None])[..., 0])
    return levels, sorted(range(len(levels)), key=lambda i: abs(math.log(max(levels[i].shape) / _BEST_SIDE)))


def _find_board(plane: Array, across: int, down: int) -> Array:
    xp, (levels, order) = namespace(plane), _pyramid(plane, min(across, down))
    # Overexposure parts the dark squares, which then meet only within a narrow range of scales.
    for zoom, level in itertools.product((1.0, 1.3, 1.65), order):
        points, phases = _junctions(levels[level], 2000 + 8 * across * down, zoom)
        if points.shape[0] >= across * down:
            rows = on_host("camera.chessboard.find_lattice", points, phases, across, down)
            if rows.shape[0]:
                corners = 2**level * gather(points, rows)
                grid = host_namespace.reshape(corners, (down, across, 2))
                if _is_chequered(levels[level], grid / 2**level) and _ends_here(plane, grid):
                    return like(_refine(plane, corners, _spacing(grid)), plane)
    return xp.zeros((0, 2), dtype=xp.float64, device=device(plane))


@public
def count_corners(image: Array, has_alpha: HasAlpha) -> tuple[int, int] | None:
    """The inner corners of the board that one photo shows whole, if it shows one."""
    plane = gray_planes(image, "auto", has_alpha, None, centered=True)[0][:1, ...]
    levels, order = _pyramid(plane, _MIN_COUNTED)
    for level in order:
        points, phases = _junctions(levels[level], 2000, 1.0)
        if points.shape[0] >= _MIN_COUNTED**2:
            across, down = on_host("camera.chessboard.measure_lattice", points, phases).tolist()
            if down >= _MIN_COUNTED and _find_board(plane, across, down).shape[0]:
                return across, down
    return None


@public
def find_chessboard(
    image: ArrayLike,
    corners: Sequence[int],
    *,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> PerImage[Array]:
    """Find the inner corners of a chessboard.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        A photo of the whole board.
    corners : (int, int)
        The board's numbers of inner corners, across and down.

    Returns
    -------
    points : array, shape (N, 2)
        Row by row. If the board's ends differ, as when one count is odd and the other even, from the end
        whose corner square is dark; otherwise so that the rows run most nearly to the right. Empty unless
        the board shows whole. A batch gives a list.

    Examples
    --------
    >>> import numpy
    >>> board = numpy.pad(numpy.indices((3, 4)).sum(0) % 2, 1).repeat(10, 0).repeat(10, 1)
    >>> find_chessboard(board, (3, 2))[:4].round(2).tolist()
    [[19.5, 19.5], [29.5, 19.5], [39.5, 19.5], [19.5, 29.5]]
    """
    planes, layout, _ = gray_planes(image, channel_axis, has_alpha, mask, centered=True)
    across, down = _as_size(corners)
    return layout.ragged([_find_board(planes[i : i + 1, ...], across, down) for i in range(planes.shape[0])])
