"""The Gaussian scale space (Lowe, 2004), in octaves that each halve the one before.

Every octave's grid is centred on the image, so results have no half-pixel bias and follow flips exactly.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace
from xpcv.backend.borders import extend
from xpcv.backend.dispatch import op
from xpcv.backend.primitives import gather
from xpcv.filters._separable import blur_planes, filter_planes
from xpcv.filters._taps import IDENTITY, Taps, chain

LAYERS = 3  # searched in each octave, which has one more below them and two above
BASE_SIGMA = 1.6  # of each octave's first layer, in its own pixels
MARGIN = 5  # nearer the border than this, the mirror image makes extrema of its own
_CAMERA_SIGMA = 0.5


def layer_sigma(layer: float | Array) -> float | Array:
    return BASE_SIGMA * 2 ** (layer / LAYERS)


def _short_gaussian(sigma: float) -> Taps:
    radius = math.ceil(3 * sigma)
    weights = [math.exp(-0.5 * (x / sigma) ** 2) for x in range(-radius, radius + 1)]
    return tuple(weight / math.fsum(weights) for weight in weights)


STEPS = tuple(
    _short_gaussian(math.sqrt(layer_sigma(layer + 1) ** 2 - layer_sigma(layer) ** 2))
    for layer in range(LAYERS + 2)
)
# Linear interpolation and the first blur in one, for the new pixel that lies a quarter before an old one.
_DOUBLING = (
    *chain((0.25, 0.75, 0.75, 0.25), _short_gaussian(math.sqrt(BASE_SIGMA**2 - 4 * _CAMERA_SIGMA**2)))[::2],
    0.0,
)


@op("scale_space")
def double_planes(planes: Array, taps: Taps) -> Array:
    """Twice the size: even pixels are filtered by `taps`, an odd number, and odd pixels by their reverse."""
    xp = namespace(planes)
    count, height, width = planes.shape
    phases = (taps, taps[::-1])
    rows = xp.stack([filter_planes(planes, phase, IDENTITY) for phase in phases], axis=2)
    rows = xp.reshape(rows, (count, 2 * height, width))
    pixels = xp.stack([filter_planes(rows, IDENTITY, phase) for phase in phases], axis=3)
    return xp.reshape(pixels, (count, 2 * height, 2 * width))


@op("scale_space")
def decimate_planes(planes: Array) -> Array:
    """Every other pixel of smooth planes. Along an even side they are interpolated between pixels."""
    xp = namespace(planes)
    for _ in range(2):
        if planes.shape[1] % 2:
            planes = planes[:, ::2, :]
        else:
            padded = extend(planes, (1, 1), (0, 0))
            inner, outer = padded[:, 1:-1:2, :] + padded[:, 2::2, :], padded[:, :-3:2, :] + padded[:, 3::2, :]
            planes = 0.5625 * inner - 0.0625 * outer
        planes = xp.matrix_transpose(planes)
    return planes


def first_layer(planes: Array, doubled: bool) -> Array:
    if doubled:
        return double_planes(planes, _DOUBLING)
    return blur_planes(planes, math.sqrt(BASE_SIGMA**2 - _CAMERA_SIGMA**2))


@functools.lru_cache(maxsize=64)
def octave_shapes(height: int, width: int) -> tuple[tuple[int, int], ...]:
    """The first shape, and its halves while they have pixels inside the margin."""
    half = (height + 1) // 2, (width + 1) // 2
    return ((height, width), *(octave_shapes(*half) if min(half) > 2 * MARGIN else ()))


def gaussian_octaves(base: Array, steps: tuple[Taps, ...], count: int) -> Iterator[list[Array]]:
    """The layers of each octave, from the first octave's first layer."""
    for _ in range(count):
        layers = [base]
        for taps in steps:
            layers.append(filter_planes(layers[-1], taps, taps))
        yield layers
        base = decimate_planes(layers[LAYERS])


class Grid(NamedTuple):
    """Where the searched layers lie in the image, and in one flat array of (LAYERS, B, H, W) per octave."""

    images: int
    image_shape: tuple[int, int]
    shapes: tuple[tuple[int, int], ...]
    first_step: float  # the side of a pixel of the first octave

    @classmethod
    def over(cls, planes: Array, doubled: bool) -> "Grid":
        count, height, width = planes.shape
        zoom = 2 if doubled else 1
        return cls(count, (height, width), octave_shapes(zoom * height, zoom * width), 1 / zoom)

    def starts(self) -> list[int]:
        sizes = [LAYERS * self.images * height * width for height, width in self.shapes]
        return [sum(sizes[:octave]) for octave in range(len(sizes))]

    def layout(self, octave: Array) -> Array:
        """(N, 3) int64: the start, height and width of each octave named."""
        table = [(start, *shape) for start, shape in zip(self.starts(), self.shapes, strict=True)]
        return gather(like(table, octave, "int64"), octave)

    def placement(self, octave: Array) -> tuple[Array, Array]:
        """(N, 1) steps and (N, 2) origins, such that image = origin + step × the position in the octave."""
        table = []
        for index, shape in enumerate(self.shapes):
            step = self.first_step * 2**index
            y, x = (
                (full - 1 - step * (own - 1)) / 2 for full, own in zip(self.image_shape, shape, strict=True)
            )
            table.append((step, x, y))
        rows = gather(like(table, octave, "float64"), octave)
        return rows[:, :1], rows[:, 1:]
