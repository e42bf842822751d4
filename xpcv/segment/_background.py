"""What moves before a fixed camera: a mixture of Gaussians at each pixel (Stauffer and Grimson, 1999)."""

import math
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, HasAlpha
from xpcv.backend.alpha import opaque_pixels
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import number
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.frames import as_frame
from xpcv.backend.images import as_stack
from xpcv.color._contrast import measure_contrast
from xpcv.color._gray import luminance
from xpcv.filters._separable import blur_planes

MODES = 3  # two looks of the background, such as leaf and sky, and whatever passes
GROUP = 32  # pixels whose models lie side by side, for a vector or a warp
_MIN_DEVIATION = 1 / 60  # of the contrast: compression and tremor change a still pixel by about so much
_SMOOTHING = 1.2  # pixels over which the evidence is pooled
_NOISE_SAMPLES = 4096
_MEDIAN_DIFFERENCE = 0.954  # of two values with Gaussian noise of unit deviation
_REMEASURE = 32  # frames


class MixtureOptions(NamedTuple):
    """Distances are mean squares over the channels, in variances."""

    # The weight of this frame.
    rate: float
    # A pixel this far from the background has half the greatest evidence of motion.
    threshold: float
    # A pixel updates the heaviest mode within this distance, or else replaces the lightest.
    gate: float = 6.0
    # Modes of this weight are the background.
    min_weight: float = 0.25
    # A mode that is seen in less than this fraction of frames dies out (Zivkovic, 2004).
    min_fraction: float = 0.05


def _first_where(conditions: list[Array]) -> list[Array]:
    """The conditions, with each pixel true only in the first that it is true in."""
    chosen, taken = conditions[:1], conditions[0]
    for condition in conditions[1:]:
        chosen.append(condition & ~taken)
        taken = taken | condition
    return chosen


@op("background")
def update_mixtures(
    pixels: Array, modes: Array, floor: Array, options: MixtureOptions
) -> tuple[Array, Array]:
    """Judge (N, C) pixels, and learn them. Returns uint8 evidence of motion, and `modes`, updated in place.

    `modes` is (groups, MODES, 2 + C, GROUP) float32: weight, variance and mean. No variance counts as less
    than the (1,) `floor`. Missing pixels are no evidence, and are not learned.
    """
    xp, (count, channels) = namespace(pixels, modes, floor), pixels.shape
    padding = xp.full(
        (modes.shape[0] * GROUP - count, channels), xp.nan, dtype=xp.float32, device=device(modes)
    )
    values = xp.reshape(xp.concat([xp.astype(pixels, xp.float32), padding]), (-1, 1, GROUP, channels)).mT
    weight, variance, mean = modes[:, :, :1, :], modes[:, :, 1:2, :], modes[:, :, 2:, :]
    known, difference = xp.all(xp.isfinite(values), axis=2, keepdims=True), values - mean
    squared = xp.mean(difference * difference, axis=2, keepdims=True)
    distance = squared / xp.maximum(variance, floor)
    nearest = xp.min(xp.where(weight >= options.min_weight, distance, xp.inf), axis=1, keepdims=True)
    is_learned = xp.max(weight, axis=1, keepdims=True) > 0
    evidence = xp.where(known & is_learned, xp.minimum(nearest * (127.5 / options.threshold), 255.0), 0.0)

    claim = xp.where(distance < options.gate, weight, 0.0)
    strongest = xp.max(claim, axis=1, keepdims=True)
    wanted = xp.where(strongest > 0, claim == strongest, weight == xp.min(weight, axis=1, keepdims=True))
    chosen = xp.stack(_first_where(list(xp.unstack(wanted, axis=1))), axis=1)
    rate = xp.where(is_learned, xp.full_like(strongest, options.rate), 1.0)
    kept = xp.where(chosen & (strongest == 0), 0.0, weight * (1 - rate))
    faded = xp.maximum(kept - options.min_fraction * rate, 0.0)
    share = rate / (kept + rate)
    new_variance = xp.where(strongest > 0, variance + share * (squared - variance), floor)
    learned = xp.concat([kept + rate, new_variance, mean + share * difference], axis=2)
    modes[...] = xp.where(known, xp.where(chosen, learned, xp.concat([faded, variance, mean], axis=2)), modes)
    return cast(xp.reshape(evidence, (-1,))[:count], xp.uint8), modes


class Background:
    """Find what moves in front of a fixed camera. The model learns as it goes, and follows slow light.

    A thing that stops joins the background after about 0.3 × `memory` frames, and a place that something has
    left clears as fast. Shadows count as motion. The model stays on the frames' device.

    Parameters
    ----------
    memory : float
        About how many frames the model remembers.
    threshold : float
        In standard deviations of a pixel's background. Lower finds fainter things.

    Examples
    --------
    >>> import numpy
    >>> frame, background = numpy.zeros((20, 20)), Background()
    >>> still = [background.apply(frame) for _ in range(10)]
    >>> frame[5:15, 5:15] = 1
    >>> int(still[-1].sum()), int(background.apply(frame).sum())
    (0, 96)
    """

    def __init__(self, *, memory: float = 150, threshold: float = 4.0, has_alpha: HasAlpha = "auto") -> None:
        self._memory = number(memory, "memory", least=2)
        self._threshold, self._has_alpha = number(threshold, "threshold", above=0, most=1e3), has_alpha
        self._first: Array | None = None
        self._count = 0

    def _stack(self, frame: Array) -> Array:
        """(1, H, W, C), with NaN where the frame is transparent."""
        stack = as_stack(frame, -1 if frame.ndim == 3 else None, self._has_alpha, "frame")[0]
        xp, shown = namespace(stack), opaque_pixels(stack, self._has_alpha)
        if shown is not None:
            return xp.where(shown[..., None], xp.astype(stack, xp.float32), xp.nan)
        return stack if stack.dtype in (xp.uint8, xp.uint16) else cast(stack, xp.float32)

    def _measure_floor(self, stack: Array, sample: Array) -> None:
        """The least variance, from the contrast and from how much most pixels change between frames."""
        xp = namespace(stack)
        changes = xp.abs(sample - self._sample)
        changes = xp.sort(xp.where(xp.isfinite(changes), changes, -1.0), stable=False)
        middle = (changes.shape[0] + xp.count_nonzero(changes < 0) - 1) // 2
        noise = xp.take(changes, xp.reshape(middle, (1,))) / _MEDIAN_DIFFERENCE
        span = measure_contrast(xp.astype(luminance(stack), xp.float32)).span
        self._floor = xp.maximum(xp.maximum(_MIN_DEVIATION * span, noise) ** 2, 1e-30)

    @public
    def apply(self, frame: ArrayLike) -> Array:
        """Compare the next frame with the model, and learn from it.

        Parameters
        ----------
        frame : array, shape (H, W) or (H, W, C)
            Of any dtype and unit, but like the first.

        Returns
        -------
        moving : bool array, shape (H, W)
            All false for the first frame.
        """
        frame = as_frame(frame, "frame", self._first)
        stack, xp = self._stack(frame), namespace(frame)
        pixels = xp.reshape(stack, (-1, stack.shape[3]))
        self._count += 1
        # At frames 1, 2, 4 and so on, and then regularly. Each needs a sample of the frame before it.
        due = [n % _REMEASURE == 0 or n & (n - 1) == 0 for n in (self._count, self._count + 1)]
        if any(due):
            sample = xp.astype(pixels[:: 1 | pixels.shape[0] // _NOISE_SAMPLES, :], xp.float32)
            sample = xp.reshape(sample, (-1,))
            if self._first is None:
                shape = math.ceil(pixels.shape[0] / GROUP), MODES, 2 + pixels.shape[1], GROUP
                self._modes = xp.zeros(shape, dtype=xp.float32, device=device(frame))
                self._first, self._sample = frame, sample
            if due[0]:
                self._measure_floor(stack, sample)
            self._sample = sample
        options = MixtureOptions(1 / min(self._count, self._memory), self._threshold**2)
        evidence, self._modes = update_mixtures(pixels, self._modes, self._floor, options)
        return blur_planes(xp.reshape(evidence, stack.shape[:3]), _SMOOTHING)[0, ...] > 127.5
