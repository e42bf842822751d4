"""A correlation filter that is confined to the target, and changes little from frame to frame.

The objective is that of Li, Tian, Zuo, Zhang and Yang (2018), with one projected step for each frame.
Features are (channels, rows, columns), centred on the target, and spectra are their real FFTs.
"""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace

_LABEL_SIGMA = 1 / 16  # of the target's mean side
_INERTIA = 200.0  # the penalty on changing from one frame to the next
_FIRST_INERTIA = 1.0


def centered_steps(count: int, reference: Array) -> Array:
    """The float32 offsets of `count` samples from the one at `count // 2`."""
    xp = namespace(reference)
    return xp.arange(count, dtype=xp.float32, device=device(reference)) - count // 2


def parabola_peak(before: float, peak: float, after: float) -> float:
    """The offset of the top of a parabola through three values."""
    return 0.5 * (before - after) / min(before - 2 * peak + after, -1e-12)


class CorrelationFilter:
    """For features of `shape` cells that hold a target of `target` cells. Both are (rows, columns)."""

    def __init__(self, shape: tuple[int, int], target: tuple[float, float], reference: Array) -> None:
        xp, self.shape = namespace(reference), shape
        y, x = centered_steps(shape[0], reference)[:, None], centered_steps(shape[1], reference)
        self.window = (xp.cos(math.pi * y / shape[0]) * xp.cos(math.pi * x / shape[1])) ** 2
        sigma = _LABEL_SIGMA * math.sqrt(target[0] * target[1])
        self.label = xp.fft.rfftn(xp.exp(-(x * x + y * y) / (2 * sigma**2)), axes=(0, 1))
        # Confined to the target, the filter learns the background as negatives. It lies around the origin.
        inside = (xp.abs(y) <= target[0] / 2) & (xp.abs(x) <= target[1] / 2)
        self.support = xp.fft.ifftshift(xp.astype(inside, xp.float32))
        turn = 2j * math.pi
        self.down = turn * xp.astype(xp.fft.ifftshift(y) / shape[0], xp.complex64)
        self.across = turn * xp.astype((x[: shape[1] // 2 + 1] + shape[1] // 2) / shape[1], xp.complex64)
        self.spectra, self.inertia = xp.zeros_like(self.label), _FIRST_INERTIA

    def transform(self, features: Array) -> Array:
        return namespace(features).fft.rfftn(features * self.window, axes=(1, 2))

    def _in_space(self, spectra: Array) -> Array:
        return namespace(spectra).fft.irfftn(spectra, s=self.shape, axes=(-2, -1))

    def respond(self, sample: Array, zoom: int = 1) -> Array:
        """The response at every 1 / `zoom` of a cell, which peaks at the target's centre."""
        xp, (rows, columns) = namespace(sample), self.shape
        product = xp.sum(self.spectra * sample, axis=0)
        gap = xp.zeros(((zoom - 1) * rows, product.shape[1]), dtype=product.dtype, device=device(sample))
        padded = xp.concat([product[: rows // 2, :], gap, product[rows // 2 :, :]])
        return xp.fft.irfftn(padded, s=(zoom * rows, zoom * columns), axes=(0, 1)) * zoom**2

    def search(self, features: Array) -> Array:
        """The response at each cell of features of any size that is no smaller than the filter's."""
        xp, shape = namespace(features), features.shape[1:]
        taps = xp.fft.fftshift(self._in_space(self.spectra), axes=(1, 2))
        product = xp.fft.rfftn(taps, s=shape, axes=(1, 2)) * xp.fft.rfftn(features, axes=(1, 2))
        response = xp.fft.irfftn(xp.sum(product, axis=0), s=shape, axes=(0, 1))
        return xp.roll(response, (-(self.shape[0] // 2), -(self.shape[1] // 2)), axis=(0, 1))

    def learn(self, sample: Array, offset: tuple[float, float]) -> None:
        """Fit a sample whose target is `offset` (x, y) cells off the centre, and confine the filter again."""
        xp = namespace(sample)
        sample = sample * xp.exp(self.across * offset[0] + self.down * offset[1])
        conjugate = xp.conj(sample)
        energy = xp.sum(xp.real(sample * conjugate), axis=0)
        # One sample has rank one at each frequency, so the Sherman-Morrison formula solves for it.
        residual = (self.label - xp.sum(self.spectra * sample, axis=0)) / (energy + self.inertia)
        taps = self._in_space(self.spectra + conjugate * residual)
        self.spectra, self.inertia = xp.fft.rfftn(taps * self.support, axes=(1, 2)), _INERTIA
