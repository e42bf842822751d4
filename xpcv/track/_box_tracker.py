"""Tracking one object by its appearance."""

import itertools
import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, HasAlpha
from xpcv.backend.arrays import as_array, like, namespace, to_numpy
from xpcv.backend.dtypes import finite
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frame
from xpcv.backend.primitives import fast_length
from xpcv.backend.records import record
from xpcv.detect._pyramid import CHANNELS, place_features
from xpcv.features._hog import TIE, cell_histograms, color_or_gray
from xpcv.track._correlation_filter import CorrelationFilter, parabola_peak
from xpcv.track._scale_filter import ScaleFilter
from xpcv.transform import warp
from xpcv.transform._resize import resize_stack

_CELL = 4
_TARGET_CELLS = 9  # the geometric mean of the target's sides, whatever its size in pixels
_MARGIN_CELLS = 22  # the search window is this much wider and taller than the target
_CLIP = 0.2
_FAINT_GRADIENT = 0.01  # per pixel, of the standard deviation around the target
_COLOR_WEIGHT = 0.25  # per standard deviation; a HOG cell has about unit length
_ZOOM = 2  # the response is interpolated to this many samples a cell
_MIN_SIDE = 4  # pixels
# The response's peak over its recent mean. Between these the target is followed, but not learned.
_LOST, _CLEAR = 0.45, 0.6
_MEMORY = 20  # frames, of the mean response and the velocity
_SWEEP_CELLS = (
    96  # the side of the part of the frame that is searched in each frame, while the target is lost
)


@record
class TrackedBox:
    """Where a tracker finds its target.

    Attributes
    ----------
    box : float64 array, shape (4,)
        (x0, y0, x1, y1), below the pixel. While the target is lost, where it was last seen.
    confidence : float
        From 0 to 1: how well it matches, beside how well it usually does.
    found : bool
        False while the target is hidden or out of view.
    """

    box: Array
    confidence: float
    found: bool


class _Match(NamedTuple):
    """The best place in a `patch`: its `center` in the frame, and its `offset` from the patch's, in cells."""

    peak: float
    center: tuple[float, float]
    offset: tuple[float, float]
    patch: Array
    sample: Array


def _highest(response: Array) -> tuple[float, float, float]:
    """The greatest value and its x and y, between the samples. Waits for the device."""
    values = to_numpy(response)
    rows, columns = values.shape
    y, x = divmod(int(values.argmax()), columns)
    peak = float(values[y, x])
    across = parabola_peak(float(values[y, x - 1]), peak, float(values[y, (x + 1) % columns]))
    down = parabola_peak(float(values[y - 1, x]), peak, float(values[(y + 1) % rows, x]))
    return peak, x + across, y + down


class BoxTracker:
    """Follow one object from frame to frame, by a correlation filter on HOG cells and colour.

    A second filter follows its size. The tracker learns only while the target is in clear view. Once it is
    lost, each frame is searched where it was heading, and in one further part, until the whole has been.

    Parameters
    ----------
    frame : array, shape (H, W) or (H, W, C)
        The first frame. The tracker's state stays on its device.
    box : (x0, y0, x1, y1)
        The object, so that `frame[y0:y1, x0:x1]` is its crop.

    Examples
    --------
    >>> import numpy
    >>> frame = numpy.kron(numpy.random.default_rng(0).random((20, 20)), numpy.ones((5, 5)))
    >>> BoxTracker(frame, (30, 30, 60, 60)).update(numpy.roll(frame, 4, axis=1)).box.round().tolist()
    [34.0, 30.0, 64.0, 60.0]
    """

    @public
    def __init__(self, frame: ArrayLike, box: ArrayLike, *, has_alpha: HasAlpha = "auto") -> None:
        self._first, self._has_alpha = as_frame(frame, "frame"), has_alpha
        frame, corners = self._first, to_numpy(as_array(box, "box"))
        xp, (height, width) = namespace(frame), frame.shape[:2]
        x0, y0, x1, y1 = map(float, corners) if corners.shape == (4,) else (math.nan,) * 4
        if not min(min(x1, width) - max(x0, 0), min(y1, height) - max(y0, 0)) >= 2 or x1 - x0 + y1 - y0 > 1e6:
            raise ValueError(
                f"box must be (x0, y0, x1, y1) with 2 × 2 pixels or more in view, got {corners.tolist()}"
            )
        self._center, self._size = ((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2), (x1 - x0, y1 - y0)
        # The frame's pixels in one of the patch's.
        self._step = self._first_step = math.sqrt((x1 - x0) * (y1 - y0)) / (_TARGET_CELLS * _CELL)
        in_patch = (x1 - x0) / self._step, (y1 - y0) / self._step
        rows, columns = in_patch[1] / _CELL, in_patch[0] / _CELL
        self._cells = (
            2 * fast_length(round((rows + _MARGIN_CELLS) / 2)),
            2 * fast_length(round((columns + _MARGIN_CELLS) / 2)),
        )
        patch = self._patch(frame, self._center, self._cells)
        self._spread = xp.reshape(xp.std(finite(patch - xp.mean(finite(patch)))), (1,)) + 1e-30
        self._filter = CorrelationFilter(self._cells, (rows, columns), patch)
        self._scales = ScaleFilter(in_patch, patch)
        sample = self._filter.transform(self._features(patch))
        self._filter.learn(sample, (0, 0))
        self._scales.learn(patch, self._in_patch((0, 0)), 1.0)
        self._usual_peak = 0.0
        self._velocity, self._frames_seen, self._frames_lost = (0.0, 0.0), 0, 0

    def _patch(self, frame: Array, center: tuple[float, float], cells: tuple[int, int]) -> Array:
        """(1, H, W, 1 or 3) float32 at the target's scale, with `center` in the middle of the middle cell."""
        x, y = ((count // 2 + 0.5) * _CELL - 0.5 for count in cells[::-1])
        zoom, shape = 1 / self._step, (cells[0] * _CELL, cells[1] * _CELL)
        matrix: list[list[float]] = [
            [zoom, 0, x - zoom * center[0]],
            [0, zoom, y - zoom * center[1]],
            [0, 0, 1],
        ]
        axis, alpha = -1 if frame.ndim == 3 else None, self._has_alpha
        patch = warp(
            frame, matrix, shape=shape, border="nearest", dtype="float32", channel_axis=axis, has_alpha=alpha
        )
        return color_or_gray(patch, axis, alpha)[0]

    def _in_patch(self, offset: tuple[float, float]) -> tuple[float, float]:
        rows, columns = self._cells
        return (columns // 2 + offset[0] + 0.5) * _CELL - 0.5, (rows // 2 + offset[1] + 0.5) * _CELL - 0.5

    def _features(self, patch: Array) -> Array:
        xp, cells = namespace(patch), (patch.shape[1] // _CELL, patch.shape[2] // _CELL)
        histograms = cell_histograms(patch, _CELL, 18, True, TIE)[0, ...]
        hog = place_features(_FAINT_GRADIENT * self._spread, _CELL, [histograms], [(0, 0)], cells, _CLIP)
        colors = xp.permute_dims(finite(resize_stack(patch, cells))[0, ...], (2, 0, 1))
        colors = (colors - xp.mean(colors, axis=(1, 2), keepdims=True)) * (_COLOR_WEIGHT / self._spread)
        return xp.concat([xp.permute_dims(hog[..., : CHANNELS - 1], (2, 0, 1)), colors])

    def _match(self, frame: Array, center: tuple[float, float]) -> _Match:
        patch = self._patch(frame, center, self._cells)
        sample = self._filter.transform(self._features(patch))
        peak, x, y = _highest(self._filter.respond(sample, _ZOOM))
        offset = x / _ZOOM - self._cells[1] // 2, y / _ZOOM - self._cells[0] // 2
        cell = _CELL * self._step
        return _Match(
            peak, (center[0] + offset[0] * cell, center[1] + offset[1] * cell), offset, patch, sample
        )

    def _sweep(self, frame: Array) -> tuple[float, float]:
        """The likeliest place in the part of the frame whose turn it is. The nearest parts come first."""
        cell, sides, centers = _CELL * self._step, [], []
        for pixels, least in zip(frame.shape[:2], self._cells, strict=True):
            side = 2 * fast_length(math.ceil(min(pixels / cell + least / 2, max(_SWEEP_CELLS, least)) / 2))
            count = math.ceil(pixels / cell / (side - least / 2))
            sides.append(side)
            centers.append([(index + 0.5) * pixels / count for index in range(count)])
        parts = sorted(itertools.product(*centers[::-1]), key=lambda part: math.dist(part, self._center))
        part = parts[self._frames_lost % len(parts)]
        center, cells = (part[0], part[1]), (sides[0], sides[1])
        _, x, y = _highest(self._filter.search(self._features(self._patch(frame, center, cells))))
        return center[0] + (x - cells[1] // 2) * cell, center[1] + (y - cells[0] // 2) * cell

    def _find(self, frame: Array) -> _Match:
        ahead = min(self._frames_lost + 1, _MEMORY)
        match = self._match(
            frame, (self._center[0] + ahead * self._velocity[0], self._center[1] + ahead * self._velocity[1])
        )
        if match.peak >= _CLEAR * self._usual_peak:
            return match
        # The window weakens a target that is off its centre.
        places = [match.center, *([self._sweep(frame)] if self._frames_lost else [])]
        return max([match, *(self._match(frame, place) for place in places)], key=lambda each: each.peak)

    def _accept(self, match: _Match, is_clear: bool, frame: Array) -> None:
        self._frames_seen += 1
        rate = 1 / min(self._frames_seen, _MEMORY)
        self._usual_peak += rate * (match.peak - self._usual_peak)
        if not self._frames_lost:
            vx, vy = self._velocity
            dx, dy = match.center[0] - self._center[0], match.center[1] - self._center[1]
            self._velocity = vx + max(rate, 0.2) * (dx - vx), vy + max(rate, 0.2) * (dy - vy)
        self._center, self._frames_lost = match.center, 0
        if is_clear:
            center = self._in_patch(match.offset)
            width, height = (side * self._step / self._first_step for side in self._size)
            least = min(1.0, _MIN_SIDE / min(width, height))
            most = max(1.0, min(frame.shape[1] / width, frame.shape[0] / height))
            zoom = min(max(self._scales.zoom(match.patch, center), least), most)
            self._scales.learn(match.patch, center, zoom)
            self._filter.learn(match.sample, match.offset)
            self._step *= zoom

    @public
    def update(self, frame: ArrayLike) -> TrackedBox:
        """Find the target in the next frame.

        Parameters
        ----------
        frame : array
            Of the shape, dtype and device of the first.

        Returns
        -------
        tracked : TrackedBox
            With `box`, `confidence` and `found`.
        """
        frame = as_frame(frame, "frame", self._first)
        match, (height, width) = self._find(frame), frame.shape[:2]
        confidence = min(max(match.peak / (self._usual_peak or match.peak or 1), 0.0), 1.0)
        in_view = -0.5 <= match.center[0] <= width - 0.5 and -0.5 <= match.center[1] <= height - 0.5
        found = in_view and confidence >= (_CLEAR if self._frames_lost else _LOST)
        if found:
            self._accept(match, confidence >= _CLEAR, frame)
        else:
            self._frames_lost += 1
        (x, y), zoom = self._center, self._step / self._first_step
        right, down = self._size[0] * zoom / 2, self._size[1] * zoom / 2
        corners = x + 0.5 - right, y + 0.5 - down, x + 0.5 + right, y + 0.5 + down
        return TrackedBox(like(corners, frame), confidence, found)
