"""The structure tensor: the local means of the products of the derivatives."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend import arrays
from xpcv.backend.arrays import as_array, namespace
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_stack
from xpcv.backend.primitives import by_rows
from xpcv.backend.records import record
from xpcv.color._contrast import Gains, measure_contrast
from xpcv.color._gray import gray_planes, luminance
from xpcv.filters._separable import filter_stack, sobel_pair
from xpcv.filters._taps import Taps, checked_sigma, gaussian_taps

ROUNDING = 2e-6  # of the brightest value: what float32 sums cannot tell from nothing
# The gradient that shading, noise and rounding stay below. A right-angled corner of 4% of the contrast
# reaches it.
MIN_GRADIENT = Gains(span=0.01, noise=1.0, high=ROUNDING)

P = ParamSpec("P")


def _on_own_device(
    method: Callable[Concatenate["StructureTensor", P], Array],
) -> Callable[Concatenate["StructureTensor", P], Array]:
    """Unlike `public`, this lets a tensor of Dask arrays stay lazy."""

    @functools.wraps(method)
    def enter(self: "StructureTensor", /, *args: P.args, **options: P.kwargs) -> Array:
        with arrays.on_device(self.xx):
            return method(self, *args, **options)

    return enter


@record
class StructureTensor:
    """The local means of the products of the derivatives.

    Attributes
    ----------
    xx, xy, yy : array, shape (..., H, W)
        The tensor's entries.
    floor : array, shape (...)
        For each image, the eigenvalue below which there is only noise or faint shading.
    """

    xx: Array
    xy: Array
    yy: Array
    floor: Array

    @functools.cached_property
    @_on_own_device
    def eigenvalues(self) -> Array:
        """(..., H, W, 2), the greater first."""
        xp = namespace(self.xx)
        mean, spread = (self.xx + self.yy) / 2, xp.hypot((self.xx - self.yy) / 2, self.xy)
        return xp.stack([mean + spread, xp.maximum(mean - spread, 0.0)], axis=-1)

    @functools.cached_property
    @_on_own_device
    def orientation(self) -> Array:
        """The dominant direction of the gradient, across the edge, from −π/2 to π/2."""
        return namespace(self.xx).atan2(2 * self.xy, self.xx - self.yy) / 2

    @functools.cached_property
    @_on_own_device
    def coherence(self) -> Array:
        """(λ₁ − λ₂) / (λ₁ + λ₂): 1 on a straight edge, and 0 where no direction leads or all is flat."""
        xp = namespace(self.xx)
        trace = self.xx + self.yy
        return xp.minimum(xp.hypot(self.xx - self.yy, 2 * self.xy) / xp.where(trace == 0, 1.0, trace), 1.0)

    @_on_own_device
    def classify(self, *, threshold: float | None = None, edge_ratio: float = 10.0) -> Array:
        """Tell flat places, edges and corners apart, by counting the large eigenvalues.

        Parameters
        ----------
        threshold : float, optional
            An eigenvalue counts if it is above this. By default `floor`.
        edge_ratio : float
            The lesser counts only if the greater is within this many times it, so that the steps of a
            slanted edge are no corners.

        Returns
        -------
        classes : uint8 array, shape (..., H, W)
            0 for flat, 1 for an edge, 2 for a corner. Missing data is flat.
        """
        xp = namespace(self.xx)
        level = self.floor[..., None, None] if threshold is None else number(threshold, "threshold", least=0)
        greater, lesser = self.eigenvalues[..., 0], self.eigenvalues[..., 1]
        corner = (lesser > level) & (number(edge_ratio, "edge_ratio", least=1) * lesser >= greater)
        return xp.astype(greater > level, xp.uint8) + xp.astype(corner, xp.uint8)


def mean_products(x: Array, y: Array, taps: Taps) -> tuple[Array, Array, Array]:
    xx, xy, yy = (
        filter_stack(each[..., None], taps, taps, x.dtype)[..., 0] for each in (x * x, x * y, y * y)
    )
    return xx, xy, yy


def measured_planes(
    image: ArrayLike,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
    mask: ArrayLike | None = None,
    name: str = "image",
) -> tuple[Array, Layout]:
    """`gray_planes`, except that float64 stays so."""
    image = as_array(image, name)
    planes, layout, valid = gray_planes(image, channel_axis, has_alpha, mask, name=name, centered=True)
    if image.dtype == (xp := namespace(image)).float64:
        planes = luminance(as_stack(image, channel_axis, has_alpha, name)[0])
        planes = planes if valid is None else xp.where(valid, planes, xp.nan)
    return planes, layout


@public
def structure_tensor(
    image: ArrayLike, *, sigma: float = 1.0, channel_axis: ChannelAxis = "auto", has_alpha: HasAlpha = "auto"
) -> StructureTensor:
    """Average the products of the Sobel derivatives around each pixel (Bigün and Granlund, 1987).

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        Colour is taken as its luminance.
    sigma : float
        The standard deviation of the Gaussian window, in pixels.

    Returns
    -------
    tensor : StructureTensor
        It gives `eigenvalues`, `orientation`, `coherence` and `classify()`.

    Examples
    --------
    >>> import numpy
    >>> tensor = structure_tensor(numpy.tile(numpy.arange(20.0), (20, 1)))
    >>> tensor.eigenvalues[10, 10].round(6).tolist(), int(tensor.classify()[10, 10])
    ([1.0, 0.0], 1)
    """
    planes, layout = measured_planes(image, channel_axis, has_alpha)
    xp = namespace(planes)
    taps = gaussian_taps(checked_sigma(sigma))
    products = by_rows(lambda rows: mean_products(*sobel_pair(rows), taps), planes, len(taps) // 2 + 1)
    gradient = measure_contrast(xp.astype(planes, xp.float32, copy=False), MIN_GRADIENT).threshold
    return StructureTensor(
        *map(layout.unbatch, (*products, xp.astype(gradient, planes.dtype, copy=False) ** 2))
    )
