"""The pyramid that images are compared on, and the few of its pixels that the comparison reads."""

import copy
import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, HasAlpha
from xpcv.backend.arrays import device, host_namespace, like, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp, finite
from xpcv.backend.primitives import gather
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.filters._separable import filter_planes
from xpcv.filters._taps import gaussian_taps
from xpcv.geometry._matrices import generators, solve
from xpcv.transform._resize import halve

_FINE_POINTS, _COARSE_POINTS = 2**12, 2**10
_MIN_KNOWN = 0.99  # of a window's weight
_HEADROOM = 0.25  # of the contrast, beyond which a pixel is hot
# An image is shaded if a bowl explains this fraction of the variance that a ramp leaves.
_MAX_SHADING = 0.5
# It is smooth if what a ramp leaves changes by its deviation over this fraction of the shorter side, and
# over more pixels than a sharp photo's does.
_SMOOTH, _SHARP = 0.035, 4.0
_SHADING_BLUR, _MIN_BLUR = 1 / 36, 1.5  # of the shorter side, and in pixels
_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


def greatest_in_cells(values: Array, cell: int) -> tuple[Array, Array]:
    """The (N, 2) x and y of the first greatest value in each cell of a grid that fits, and those values."""
    xp, (rows, columns) = namespace(values), (side // cell for side in values.shape)
    cells = xp.permute_dims(xp.reshape(values, (rows, cell, columns, cell)), (0, 2, 1, 3))
    cells, index = xp.reshape(cells, (rows * columns, -1)), xp.arange(rows * columns, device=device(values))
    best = xp.argmax(cells, axis=1)
    xy = xp.stack([index % columns * cell + best % cell, index // columns * cell + best // cell], axis=1)
    return xy, xp.take(xp.reshape(cells, (-1,)), index * cell**2 + best)


@op("levels")
def steepest_pixels(plane: Array, cell: int) -> Array:
    """The first pixel of the greatest gradient in each whole cell of a grid that starts at (1, 1).

    Returns (N, 2) float32, as twice its x and y. A gradient that is not finite counts as 0.
    """
    xp, (rows, columns) = namespace(plane), ((side - 2) // cell for side in plane.shape)
    part = plane[: rows * cell + 2, : columns * cell + 2]
    gx, gy = part[1:-1, 2:] - part[1:-1, :-2], part[2:, 1:-1] - part[:-2, 1:-1]
    return xp.astype(2 * greatest_in_cells(finite(xp.abs(gx) + xp.abs(gy)), cell)[0] + 2, xp.float32)


@op("levels")
def sample_smoothly(plane: Array, xy: Array, matrix: tuple[float, ...], min_known: float) -> Array:
    """The blurred value and its x and y slopes, as (3, N), where a flat 3×3 matrix takes (N, 2) points.

    The float32 plane is at least 8×8. Along each axis the window is (1 − (d/4)²)⁶, nearly a Gaussian of σ 1,
    which needs no interpolation. All are NaN unless finite pixels have `min_known` of its weight.
    """
    xp, (height, width) = namespace(plane), plane.shape
    u, v = xp.unstack(xp.astype(xy, xp.float64), axis=1)
    x, y, depth = (matrix[at] * u + matrix[at + 1] * v + matrix[at + 2] for at in (0, 3, 6))

    def window(position: Array, size: int) -> tuple[Array, Array]:
        position = xp.where((position > -1) & (position < size), position, -9.0)[:, None]
        pixels = clamp(xp.floor(position) - 3, 0, size - 8) + xp.astype(
            xp.arange(8, device=device(plane)), xp.float64
        )
        offsets = xp.astype(pixels - position, xp.float32)
        bell = xp.maximum(1 - offsets * offsets / 16, 0.0)
        power = (bell * bell) ** 2 * bell / 2.7279
        return xp.astype(pixels, xp.int64), xp.stack([power * bell, 0.75 * offsets * power], axis=1)

    (columns, across), (rows, down) = window(x / depth, width), window(y / depth, height)
    values = gather(xp.reshape(plane, (-1,)), rows[:, :, None] * width + columns[:, None, :])
    known = xp.astype(xp.isfinite(values), xp.float32)
    sums, weights = (down @ each @ across.mT for each in (finite(values), known))
    weight = xp.where(weights[:, 0, 0] > min_known, weights[:, 0, 0], xp.nan)
    value = sums[:, 0, 0] / weight
    slopes = ((sums[:, i, j] - value * weights[:, i, j]) / weight for i, j in ((0, 1), (1, 0)))
    return xp.stack([value, *slopes])


class Template(NamedTuple):
    """(N, 2) pixels on the device. The rest is on the host.

    `points` and `slopes` are (2, N). At the (P + 4, N) `rates`, the (P, 3, 3) `changes` of the warp and those
    of the light alter the pixels.
    """

    xy: Array
    points: Array
    known: Array
    slopes: Array
    rates: Array
    changes: Array


class Light(NamedTuple):
    """Whether a bowl, such as a lens's vignetting, outweighs the scene; and whether blotches of light may."""

    is_shaded: bool
    is_smooth: bool


class Cells(NamedTuple):
    """Which squares of a grid over an image are hidden, on the host, and their side in pixels."""

    hidden: Array
    side: int

    def owners(self, points: Array) -> Array:
        """The flat index of the cell that is nearest to each of (2, N) points."""
        (rows, columns), (x, y) = self.hidden.shape, (points / self.side).astype(int)
        return y.clip(0, rows - 1) * columns + x.clip(0, columns - 1)


def _halve_known(planes: Array) -> Array:
    xp = namespace(planes)
    both = halve(xp.concat([finite(planes), xp.astype(xp.isfinite(planes), planes.dtype)])[..., None])
    return xp.where(both[1:, ..., 0] > 0.5, both[:1, ..., 0] / both[1:, ..., 0], xp.nan)


class Levels:
    """A pyramid of an (H, W, C) image, NaN where unknown. Level n is (1, h, w), with every 2ⁿth pixel."""

    def __init__(self, image: Array, has_alpha: HasAlpha, mask: ArrayLike | None = None) -> None:
        xp, planes = namespace(image), gray_planes(image, -1, has_alpha, mask, centered=True)[0]
        self.shape, self._planes, self._has_holes = (image.shape[0], image.shape[1]), [planes], False
        # NaN reaches every level, so a small one tells.
        small = 3 if math.prod(self.shape) > 64 * _FINE_POINTS else 1
        contrast, total = to_numpy((measure_contrast(planes), xp.sum(self[small])))
        low, high, span = (float(each[0]) for each in contrast[:3])
        self._middle, self._span = (low + high) / 2, span or 1.0
        self.noise = float(contrast.noise[0]) / self._span
        if not math.isfinite(total):
            self._planes, self._has_holes = [xp.where(xp.isfinite(planes), planes, xp.nan)], True
        # Hot pixels stay with the sensor, and must not outweigh the scene.
        low, high = low - _HEADROOM * span, high + _HEADROOM * span
        if contrast.minimum[0] < low or contrast.maximum[0] > high:
            self._planes = [clamp(self._planes[0], low, high)]
        self._cells: Cells | None = None
        self._templates: dict[tuple[int, int], Template] = {}
        self._light: Light | None = None
        self._flattened: Levels | None = None

    def __getitem__(self, level: int) -> Array:
        while len(self._planes) <= level:
            last = self._planes[-1]
            self._planes.append(_halve_known(last) if self._has_holes else halve(last[..., None])[..., 0])
        return self._planes[level]

    def light(self, generality: int) -> Light:
        if self._light is None:
            host, template = host_namespace, self.template(0, generality)
            u, v, one, values = template.rates[-4:] * template.known
            table = host.stack([one, u, v, u * u, u * v, v * v, values])
            moments = table @ table.T
            ramp, bowl = (
                moments[-1, -1] - moments[-1, :terms] @ solve(moments[:terms, :terms], moments[:terms, -1])
                for terms in (3, 6)
            )
            steepness = (
                host.vdot(template.slopes, template.slopes) * max(_SMOOTH * min(self.shape), _SHARP) ** 2
            )
            self._light = Light(bool(bowl < (1 - _MAX_SHADING) * ramp), bool(ramp > steepness))
        return self._light

    def flattened(self) -> "Levels":
        """Less its background, and unknown near borders and holes, where that is seen from one side."""
        if self._flattened is None:
            xp, planes = namespace(self[0]), self[0]
            taps = gaussian_taps(max(_MIN_BLUR, _SHADING_BLUR * min(self.shape)))
            both = xp.concat([finite(planes), xp.astype(xp.isfinite(planes), planes.dtype)])
            total, weight = xp.unstack(filter_planes(both, taps, taps, "constant"))
            detail = planes[0, ...] - total / xp.where(weight > _MIN_KNOWN, weight, xp.nan)
            self._flattened = Levels(detail[..., None], False)
        return self._flattened

    def without(self, cells: Cells) -> "Levels":
        """The same pyramid, with some cells hidden."""
        other = copy.copy(self)
        other._cells = cells
        return other

    def _hides(self, level: int, points: Array) -> Array | bool:
        return self._cells is not None and self._cells.hidden.ravel()[self._cells.owners(points * 2**level)]

    def shown(self, level: int) -> Array:
        """A level that is NaN where it is hidden, too."""
        xp, planes = namespace(self[level]), self[level]
        if self._cells is None:
            return planes
        hidden = self._hides(level, host_namespace.indices(planes.shape[1:])[::-1])
        return xp.where(like(hidden, planes), xp.nan, planes)

    def sample(self, level: int, template: Template, matrix: Array) -> Array:
        """The blurred values where a matrix takes a template's pixels: on the host, in units of contrast."""
        rows = sample_smoothly(self[level][0, ...], template.xy, tuple(matrix.ravel().tolist()), _MIN_KNOWN)
        values = (to_numpy(rows)[0].astype(float) - self._middle) / self._span
        if self._cells is not None:
            moved = matrix[:, :2] @ template.points + matrix[:, 2:]
            values[self._hides(level, moved[:2] / moved[2])] = math.nan
        return values

    def slopes(self, xy: Array) -> Array:
        """At full size, as a `Template` has them."""
        return to_numpy(sample_smoothly(self[0][0, ...], xy, _IDENTITY, _MIN_KNOWN))[1:] / self._span

    def template(self, level: int, generality: int) -> Template:
        if (level, generality) not in self._templates:
            self._templates[level, generality] = self._template(level, generality)
        whole = self._templates[level, generality]
        return whole._replace(known=whole.known > self._hides(level, whole.points))

    def _template(self, level: int, generality: int) -> Template:
        host, plane, guide = host_namespace, self[level][0, ...], self[level + 1][0, ...]
        count = (_COARSE_POINTS if level else _FINE_POINTS) * (2 if generality else 1)
        cell = math.ceil(math.sqrt(math.prod(guide.shape) / count))
        xy, side = steepest_pixels(guide, min(cell, min(guide.shape) - 2)), max(plane.shape)
        points, samples = to_numpy((xy, sample_smoothly(plane, xy, _IDENTITY, _MIN_KNOWN)))
        known = host.isfinite(samples[0])
        samples = (host.where(known, samples, 0) - [[self._middle], [0], [0]]) / self._span
        points = points.T.astype(float, order="C")
        (values, gx, gy), (u, v) = samples, points / side
        places = host.stack([u, v, host.ones_like(u)])
        changes, scaling = generators(generality, 2), host.asarray([side, side, 1.0])
        moves = (side * changes.reshape(-1, 3) @ places).reshape(changes.shape[0], 3, -1)
        rates = moves[:, 0] * gx + moves[:, 1] * gy - moves[:, 2] * (gx * u + gy * v)
        rates = host.concat([rates, places, values[None]])
        return Template(xy, points, known, samples[1:], rates, changes * scaling[:, None] / scaling)
