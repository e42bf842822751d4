import numpy as np

from tests.shared.ops import case
from xpcv.segment._background import MixtureOptions, update_mixtures
from xpcv.segment._pixel_features import mix_levels
from xpcv.segment._superpixels import assign_to_grid


@case(mix_levels, tolerance=0, examples=6)
def levels(make):
    (count, height, width), channels = make.shape(), make.each(3, 1, 5)
    low, gain = make.values((count, channels, 1, 1)), make.values((count, 1, 1, 1)) / 50
    return make.values((count, channels, height, width), holes=True), low, gain, 300.0, tuple(range(-4, 5))


@case(assign_to_grid, tolerance=0, examples=8)
def assignment(make):
    """Whole numbers, so that no rounding decides a pixel."""
    (count, height, width), channels = make.shape(8), make.each(3, 1)
    height, rows, columns = min(height, 20), make.choice(1, 3, 8), make.choice(1, 2, 7)
    colors = make.rng.integers(0, 40, (count, channels, height, width)).astype(np.float32)
    centers = make.rng.integers(0, [40] * channels + [width, height], (count, rows, columns, channels + 2))
    return colors, centers.astype(np.float32), make.choice(0.5, 4.0)


@case(update_mixtures, examples=6, updates=(1,), mismatch=0.001)
def mixtures(make):
    count, channels = make.each(1, 33, 700), make.each(3, 1, 3, 4, 1, 2)
    pixels = make.values((count, channels), make.each(np.uint8, np.float32), holes=True)
    modes = np.zeros((-(-count // 32), 3, 2 + channels, 32), np.float32)
    floor, options = np.float32([9]), MixtureOptions(0.1, 16.0)
    with np.errstate(all="ignore"):
        for _ in range(make.each(0, 1, 4, 9)):
            earlier = pixels + make.rng.normal(0, make.choice(2, 8, 60), pixels.shape)
            update_mixtures.body(earlier.astype(np.float32), modes, floor, options)
    return pixels, modes, floor, options
