"""An image's HOG features at every scale, laid side by side in one plane so that each filter runs once."""

import functools
import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import device, namespace
from xpcv.backend.borders import extend
from xpcv.backend.checks import within_limit
from xpcv.backend.dispatch import op
from xpcv.backend.images import Layout
from xpcv.color._contrast import Gains, measure_contrast
from xpcv.color._gray import luminance
from xpcv.features._hog import TIE, cell_histograms, color_or_gray
from xpcv.transform._resize import resize_stack

CELL = 8  # pixels of a level; parts see cells of half the size
CHANNELS = 32
TEXTURE_CHANNEL = 27  # the first of the four that sum over directions
LEVELS_PER_OCTAVE = 6
MAX_SHIFT = 4  # of a part from its anchor, in its own cells
# Where each channel goes when the image is flipped from left to right.
MIRRORED_CHANNELS = (*((8 - i) % 18 for i in range(18)), *range(26, 17, -1), 28, 27, 30, 29, 31)
_CLIP = 0.2
_FAINT_GRADIENT = 0.002  # of the contrast, per pixel: normalising stretches nothing fainter to full strength
_ROUNDING = 3e-5  # of the brightness: far above what resizing leaves on a blank image


def _normalize_cells(cells: Array, floor: Array, clip: float) -> Array:
    """(R, C, 18) signed histograms as (R, C, 32) features (Felzenszwalb et al., 2010).

    Each is normalised by its four blocks, whose energy is raised by the (1,) `floor`, and clipped. The sums
    over the blocks give 18 signed and 9 unsigned channels, and those over directions 4 more. The last is 0.
    """
    xp, (rows, columns, _) = namespace(cells, floor), cells.shape
    unsigned = cells[..., :9] + cells[..., 9:]
    energy = extend(xp.sum(unsigned * unsigned, axis=2)[None, ...], (1, 1), (1, 1), "nearest")[0, ...]
    gains = 1 / xp.sqrt(energy[:-1, :-1] + energy[:-1, 1:] + energy[1:, :-1] + energy[1:, 1:] + floor)
    both = xp.concat([cells, unsigned], axis=2)
    views = [
        xp.minimum(both * gains[y : y + rows, x : x + columns, None], clip) for y in (0, 1) for x in (0, 1)
    ]
    textures = [xp.sum(view[..., :18], axis=2, keepdims=True) / math.sqrt(18) for view in views]
    return xp.concat([(views[0] + views[1] + views[2] + views[3]) / 2, *textures, 0 * textures[0]], axis=2)


@op("pyramid")
def place_features(
    faint: Array,
    cell: int,
    histograms: list[Array],
    corners: list[tuple[int, int]],
    shape: tuple[int, int],
    clip: float,
) -> Array:
    """A (*shape, 32) plane, with the features of each (R, C, 18) `histograms` at its (top, left) corner.

    They are of cells of `cell` pixels, in which a gradient below the (1,) `faint` does not count. Elsewhere
    the last channel is 1 and the others are 0.
    """
    xp = namespace(faint)
    floor = xp.maximum((faint * cell**2) ** 2, 1e-36)
    plane = xp.zeros((*shape, CHANNELS), dtype=xp.float32, device=device(faint))
    plane[..., -1] = 1
    for cells, (top, left) in zip(histograms, corners, strict=True):
        plane[top : top + cells.shape[0], left : left + cells.shape[1], :] = _normalize_cells(
            cells, floor, clip
        )
    return plane


def _histograms(stack: Array, cell: int) -> Array:
    return cell_histograms(stack, cell, 18, True, TIE)[0, ...]


class TrainingImage(NamedTuple):
    """A (1, H, W, C) float32 image, and the (1,) gradient that is too faint to count in it."""

    stack: Array
    faint: Array

    def features(self, stack: Array, cell: int) -> Array:
        """Those of a resampled part of this image."""
        cells = _histograms(stack, cell)
        return place_features(self.faint, cell, [cells], [(0, 0)], (cells.shape[0], cells.shape[1]), _CLIP)


def as_scenes(
    image: ArrayLike, channel_axis: ChannelAxis, has_alpha: HasAlpha, name: str = "image"
) -> tuple[list[TrainingImage], Layout]:
    stack, layout = color_or_gray(image, channel_axis, has_alpha, name)
    xp = namespace(stack)
    stack = xp.astype(stack, xp.float32, copy=False)
    faint = measure_contrast(luminance(stack), Gains(span=_FAINT_GRADIENT, high=_ROUNDING)).threshold
    return [TrainingImage(stack[i : i + 1, ...], faint[i : i + 1]) for i in range(stack.shape[0])], layout


class Level(NamedTuple):
    """One scale's place in the plane, in cells."""

    top: int
    left: int
    rows: int
    columns: int


class Pyramid(NamedTuple):
    """The `plane` of features, and for parts the `fine` one of twice its size. Gaps have 1 in channel 31."""

    image_shape: tuple[int, int]
    levels: tuple[Level, ...]
    plane: Array
    fine: Array | None


def overhang(side: int) -> int:
    """How many cells of a window may lie beyond the image: its context, and a fifth of the object."""
    return 1 + math.ceil((side - 2) / 5)


@functools.lru_cache(maxsize=256)
def _pack(
    shape: tuple[int, int], finest: float, window: tuple[int, int]
) -> tuple[tuple[Level, ...], tuple[int, int]]:
    """The levels, each on the first shelf with room for it, and the shape of the plane."""
    gap_y, gap_x = (overhang(side) + MAX_SHIFT // 2 for side in window)
    min_rows, min_columns = (max(1, side - 2 * overhang(side) + 1) for side in window)
    levels: list[Level] = []
    shelves: list[list[int]] = []  # the top and the first free column of each
    height, width = gap_y, 2 * round(shape[1] / finest) + 3 * gap_x
    while True:
        rows, columns = (round(side / finest / 2 ** (len(levels) / LEVELS_PER_OCTAVE)) for side in shape)
        if rows < min_rows or columns < min_columns:
            return tuple(levels), (max(height, window[0] + MAX_SHIFT), max(width, window[1] + MAX_SHIFT))
        shelf = next((shelf for shelf in shelves if shelf[1] + columns + gap_x <= width), None)
        if shelf is None:
            shelves.append(shelf := [height, gap_x])
            height += rows + gap_y
        levels.append(Level(shelf[0], shelf[1], rows, columns))
        shelf[1] += columns + gap_x


def build_pyramid(scene: TrainingImage, finest: float, window: tuple[int, int], with_fine: bool) -> Pyramid:
    """Levels for a `window` of cells, from cells of `finest` pixels until the window holds the image."""
    shape = scene.stack.shape[1], scene.stack.shape[2]
    within_limit("XPCV_MAX_PIXELS", 8 * math.prod(shape) * (CELL / finest) ** 2, "the pyramid's pixel count")
    levels, (height, width) = _pack(shape, finest, window)
    histograms: dict[int, list[Array]] = {1: [], 2: []} if with_fine else {1: []}
    sources = [scene.stack] * LEVELS_PER_OCTAVE
    for index, level in enumerate(levels):
        resized = resize_stack(sources[index % LEVELS_PER_OCTAVE], (level.rows * CELL, level.columns * CELL))
        if level.rows * CELL < shape[0]:  # halving this is quicker than shrinking the whole image again
            sources[index % LEVELS_PER_OCTAVE] = resized
        for zoom, found in histograms.items():
            found.append(_histograms(resized, CELL // zoom))
    planes = {}
    for zoom, found in histograms.items():
        corners = [(zoom * level.top, zoom * level.left) for level in levels]
        planes[zoom] = place_features(
            scene.faint, CELL // zoom, found, corners, (zoom * height, zoom * width), _CLIP
        )
    return Pyramid(shape, levels, planes[1], planes.get(2))
