"""The structure tensor, and the corner responses made from it."""

import dataclasses
import functools
from typing import Any

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import as_array, device, namespace
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_stack
from xpcv.color._contrast import Contrast, measure_contrast
from xpcv.color._gray import gray_planes, luminance
from xpcv.filters._separable import filter_stack, sobel_pair
from xpcv.filters._taps import Taps, checked_sigma, gaussian_taps

FLAT, EDGE, CORNER = range(3)
# The gradient that counts as structure. A right-angled corner of 4% of the contrast reaches it.
_GRADIENT_PER_CONTRAST = 0.01
_ROUNDING = 2e-6


@dataclasses.dataclass(frozen=True, eq=False)
class StructureTensor:
    """The local means `xx`, `xy` and `yy` of the products of the derivatives, each of the image's shape.

    `floor`, one for each image, is the eigenvalue below which there is only noise or faint shading.
    """

    xx: Array
    xy: Array
    yy: Array
    floor: Array

    @functools.cached_property
    def eigenvalues(self) -> Array:
        """(..., H, W, 2), the greater first."""
        xp = namespace(self.xx)
        mean, spread = (self.xx + self.yy) / 2, xp.hypot((self.xx - self.yy) / 2, self.xy)
        return xp.stack([mean + spread, xp.maximum(mean - spread, 0.0)], axis=-1)

    @functools.cached_property
    def orientation(self) -> Array:
        """The dominant direction of the gradient, across the edge, from −π/2 to π/2."""
        return namespace(self.xx).atan2(2 * self.xy, self.xx - self.yy) / 2

    @functools.cached_property
    def coherence(self) -> Array:
        """(λ₁ − λ₂) / (λ₁ + λ₂): 1 on a straight edge, and 0 where no direction leads or all is flat."""
        xp = namespace(self.xx)
        trace = self.xx + self.yy
        return xp.minimum(xp.hypot(self.xx - self.yy, 2 * self.xy) / xp.where(trace == 0, 1.0, trace), 1.0)

    def classify(self, *, threshold: float | None = None, edge_ratio: float = 10.0) -> Array:
        """uint8 classes: 0 for flat, 1 for an edge, 2 for a corner. Missing data is flat.

        They count the eigenvalues above `threshold`, by default `floor`. The lesser counts only if the
        greater is within `edge_ratio` times it, so the steps of a slanted edge are no corners.
        """
        xp = namespace(self.xx)
        level = self.floor[..., None, None] if threshold is None else number(threshold, "threshold", least=0)
        greater, lesser = self.eigenvalues[..., 0], self.eigenvalues[..., 1]
        corner = (lesser > level) & (number(edge_ratio, "edge_ratio", least=1) * lesser >= greater)
        return xp.astype(greater > level, xp.uint8) + xp.astype(corner, xp.uint8)


def _filter(planes: Array, taps_y: Taps, taps_x: Taps) -> Array:
    return filter_stack(planes[..., None], taps_y, taps_x, planes.dtype)[..., 0]


def mean_products(x: Array, y: Array, taps: Taps) -> tuple[Array, Array, Array]:
    return _filter(x * x, taps, taps), _filter(x * y, taps, taps), _filter(y * y, taps, taps)


@op("harris")
def corner_response(planes: Array, gain: Array, taps: Taps, k: float | None) -> Array:
    """Harris's response of float planes times `gain`, one per image. With no `k`, the lesser eigenvalue."""
    x, y = (derivative * gain[:, None, None] for derivative in sobel_pair(planes))
    xx, xy, yy = mean_products(x, y, taps)
    if k is None:
        return 0.5 * (xx + yy) - namespace(planes).sqrt(0.25 * (xx - yy) * (xx - yy) + xy * xy)
    return xx * yy - xy * xy - k * (xx + yy) * (xx + yy)


def least_gradient(contrast: Contrast) -> Array:
    """Per image, the gradient that shading, noise and rounding stay below."""
    xp = namespace(contrast.low)
    noise = xp.minimum(contrast.noise, contrast.span / 3)  # anything rougher is a pattern
    gradient = xp.maximum(_GRADIENT_PER_CONTRAST * contrast.span, noise)
    return xp.maximum(gradient, _ROUNDING * xp.abs(contrast.high))


def measured_planes(
    image: Any, channel_axis: ChannelAxis, mask: Any = None, name: str = "image"
) -> tuple[Array, Layout]:
    """`gray_planes`, except that float64 stays so."""
    image = as_array(image, name)
    planes, layout, valid = gray_planes(image, channel_axis, mask, name=name, centered=True)
    if image.dtype == (xp := namespace(image)).float64:
        planes = luminance(as_stack(image, channel_axis, name)[0])
        planes = planes if valid is None else xp.where(valid, planes, xp.nan)
    return planes, layout


@public
def structure_tensor(
    image: Any, *, sigma: float = 1.0, channel_axis: ChannelAxis = "auto"
) -> StructureTensor:
    """The products of the luminance's Sobel derivatives, per pixel, averaged by a Gaussian of `sigma`.

    The result gives `eigenvalues`, `orientation`, `coherence` and `classify()` (Bigün and Granlund, 1987).

    >>> import numpy
    >>> tensor = structure_tensor(numpy.tile(numpy.arange(20.0), (20, 1)))
    >>> tensor.eigenvalues[10, 10].round(6).tolist(), int(tensor.classify()[10, 10])
    ([1.0, 0.0], 1)
    """
    planes, layout = measured_planes(image, channel_axis)
    xp = namespace(planes)
    products = mean_products(*sobel_pair(planes), gaussian_taps(checked_sigma(sigma)))
    floor = xp.astype(least_gradient(measure_contrast(xp.astype(planes, xp.float32))), planes.dtype) ** 2
    return StructureTensor(*map(layout.unbatch, (*products, floor)))


def checked_k(k: Any) -> float:
    return number(k, "k", least=0, most=0.25)


@public
def harris(image: Any, *, sigma: float = 1.0, k: float = 0.04, channel_axis: ChannelAxis = "auto") -> Array:
    """det − k·trace² of the structure tensor, (..., H, W) (Harris and Stephens, 1988).

    It is positive at corners, negative along edges, and in the fourth power of the image's units.

    >>> import numpy
    >>> square = numpy.zeros((20, 20)); square[10:, 10:] = 1
    >>> response = harris(square)
    >>> bool(response[10, 10] > 0 > response[16, 10])
    True
    """
    planes, layout = measured_planes(image, channel_axis)
    gain = namespace(planes).ones(planes.shape[0], dtype=planes.dtype, device=device(planes))
    return layout.unbatch(corner_response(planes, gain, gaussian_taps(checked_sigma(sigma)), checked_k(k)))
