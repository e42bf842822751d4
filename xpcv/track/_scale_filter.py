"""A one-dimensional correlation filter over the target's size (Danelljan, Häger, Khan and Felsberg, 2014)."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.features._hog import TIE, cell_histograms
from xpcv.track._correlation_filter import centered_steps, parabola_peak
from xpcv.transform._sampling import sample_at

_COUNT = 13
_STEP = 1.035  # between two sizes
_CELL = 4
_CELLS = 36  # about so many describe the target at each size
_LABEL_SIGMA = 0.8  # steps
_RIDGE = 1e-2
_LEARNING_RATE = 0.025


class ScaleFilter:
    """For patches in which the target is about `size` (width, height) pixels."""

    def __init__(self, size: tuple[float, float], reference: Array) -> None:
        xp = namespace(reference)
        cell = math.sqrt(size[0] * size[1] / _CELLS)
        self.columns, self.rows = (_CELL * max(2, round(side / cell)) for side in size)
        x, y = (
            (centered_steps(count, reference) + 0.5) * (side / count)
            for count, side in zip((self.columns, self.rows), size, strict=True)
        )
        steps = centered_steps(_COUNT, reference)
        grid = xp.stack(xp.meshgrid(x, y), axis=-1)
        self.offsets = xp.reshape(_STEP ** steps[:, None, None, None] * grid, (1, -1, self.columns, 2))
        self.window = xp.cos(math.pi * steps / (_COUNT + 1))[:, None] ** 2
        self.label = xp.fft.rfft(xp.exp(-0.5 * (steps / _LABEL_SIGMA) ** 2))[:, None]
        self.numerator: Array | float = 0.0
        self.denominator: Array | float = 0.0

    def _sample(self, patch: Array, center: tuple[float, float], zoom: float) -> Array:
        xp = namespace(patch)
        xy = zoom * self.offsets + like(center, patch, xp.float32)
        sizes = sample_at(patch, xy, 1, "nearest", xp.zeros_like(patch[:, 0, 0, :]))
        stack = xp.reshape(sizes, (_COUNT, self.rows, self.columns, -1))
        cells = xp.reshape(cell_histograms(stack, _CELL, 18, True, TIE), (_COUNT, -1))
        features = xp.sqrt(cells / (xp.sum(cells, axis=1, keepdims=True) + 1e-30))
        return xp.fft.rfft((features - xp.mean(features, axis=0)) * self.window, axis=0)

    def zoom(self, patch: Array, center: tuple[float, float]) -> float:
        """By what factor the target at (x, y) in a (1, H, W, C) patch has grown."""
        xp = namespace(patch)
        product = xp.sum(self.numerator * self._sample(patch, center, 1.0), axis=1)
        response = to_numpy(xp.fft.irfft(product / (self.denominator + _RIDGE), n=_COUNT)).tolist()
        best = max(range(1, _COUNT - 1), key=lambda index: (response[index], index == _COUNT // 2))
        offset = max(-1.0, min(1.0, parabola_peak(*response[best - 1 : best + 2])))
        return _STEP ** (best - _COUNT // 2 + offset)

    def learn(self, patch: Array, center: tuple[float, float], zoom: float) -> None:
        xp, sample = namespace(patch), self._sample(patch, center, zoom)
        conjugate, rate = xp.conj(sample), 1.0 if isinstance(self.numerator, float) else _LEARNING_RATE
        self.numerator = (1 - rate) * self.numerator + rate * self.label * conjugate
        self.denominator = (1 - rate) * self.denominator + rate * xp.sum(xp.real(sample * conjugate), axis=1)
