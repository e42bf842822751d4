"""Launchers for template matching. The products come from cuFFT."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, zeros
from xpcv.backend.primitives import fast_length

_BAND, _STRETCH = 32, 256


def normalized_correlation(planes: Array, template: Array, levels: Array) -> Array:
    xp, (count, height, width), (tall, wide) = namespace(planes), planes.shape, template.shape
    rows, columns, size = height - tall + 1, width - wide + 1, (fast_length(height), fast_length(width))
    values, padded = empty((count, *size), "float64", planes), zeros(size, "float64", planes)
    tiles = count * blocks(size[0], 8) * blocks(size[1], 32)
    launch(
        "features.match_template.center_pixels", tiles, (32, 8), planes, levels, values, height, width, *size
    )
    padded[:tall, :wide] = template
    spectra = xp.fft.rfftn(values, axes=(1, 2)) * xp.conj(xp.fft.rfftn(padded, axes=(0, 1)))
    products = xp.fft.irfft(xp.fft.ifft(spectra, axis=1), n=size[1], axis=2)
    del values, spectra

    sums = empty((count, rows, 3, width), "float64", planes)
    tiles = count * blocks(rows, _BAND) * blocks(width, 128)
    launch("features.match_template.sum_down", tiles, 128, planes, levels, sums, height, width, tall)
    out = empty((count, rows, columns), planes.dtype, planes)
    tiles, sizes = count * blocks(rows, 8) * blocks(columns, _STRETCH), (height, width, tall, wide, *size)
    launch("features.match_template.scale_products", tiles, (32, 8), sums, products, levels, out, *sizes)
    return out
