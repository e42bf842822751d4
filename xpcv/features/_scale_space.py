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
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dispatch import op
from xpcv.filters._separable import blur_planes, filter_planes
from xpcv.filters._taps import IDENTITY, SECOND, Taps, chain

LAYERS = 3  # searched in each octave, which has one more below them and two above
BASE_SIGMA = 1.6  # of each octave's first layer, in its own pixels
MARGIN = 5  # nearer the border than this, the mirror image makes extrema of its own
_CAMERA_SIGMA = 0.5


def layer_sigma(layer: float) -> float:
    return BASE_SIGMA * 2 ** (layer / LAYERS)


def _short_gaussian(sigma: float) -> Taps:
    radius = math.ceil(3 * sigma)
    weights = [math.exp(-0.5 * (x / sigma) ** 2) for x in range(-radius, radius + 1)]
    return tuple(weight / math.fsum(weights) for weight in weights)


VARIANCES = tuple(layer_sigma(layer) ** 2 for layer in range(LAYERS + 2))
STEPS = tuple(
    _short_gaussian(math.sqrt(layer_sigma(layer + 1) ** 2 - layer_sigma(layer) ** 2))
    for layer in range(LAYERS + 2)
)


@functools.cache
def _doubling_taps(extra_variance: float) -> Taps:
    """Linear interpolation and the first blur in one, for a new pixel a quarter before an old one."""
    blur = _short_gaussian(math.sqrt(BASE_SIGMA**2 + 4 * (extra_variance - _CAMERA_SIGMA**2)))
    blur = (0.0, *blur, 0.0) if len(blur) // 2 % 2 else blur
    return (*chain((0.25, 0.75, 0.75, 0.25), blur)[::2], 0.0)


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


def first_layer(planes: Array, doubled: bool, extra_variance: float = 0.0) -> Array:
    if doubled:
        return double_planes(planes, _doubling_taps(extra_variance))
    return blur_planes(planes, math.sqrt(BASE_SIGMA**2 - _CAMERA_SIGMA**2 + extra_variance))


@op("scale_space")
def scaled_laplacians(layer: Array, coarser: list[Array], variances: tuple[float, ...]) -> Array:
    """(5, B, H, W): σ²∇² of a layer and the four above it, given each one's σ²."""

    def laplacian(planes: Array, variance: float) -> Array:
        return variance * (filter_planes(planes, SECOND, IDENTITY) + filter_planes(planes, IDENTITY, SECOND))

    return namespace(layer).stack(list(map(laplacian, [layer, *coarser], variances)))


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


@cached_on_device
def octave_table(reference: Array, grid: Grid) -> Array:
    """A float64 row for each octave: its start, height and width, and its step and origin (x, y).

    A position in the octave lies at origin + step × position in the image.
    """
    rows = []
    for index, (start, shape) in enumerate(zip(grid.starts(), grid.shapes, strict=True)):
        step = grid.first_step * 2**index
        y, x = ((full - 1 - step * (own - 1)) / 2 for full, own in zip(grid.image_shape, shape, strict=True))
        rows.append((start, *shape, step, x, y))
    return like(rows, reference, "float64")
