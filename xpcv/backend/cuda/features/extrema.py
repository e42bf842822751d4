"""Launchers for `features._extrema`."""

import math
from typing import Any

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, zeros
from xpcv.backend.cuda.features.scale_space import decimate_planes
from xpcv.backend.cuda.filters.separable import correlate_into

_SAMPLES_PER_EXTREMUM = 256  # photos have thousands; a denser pattern takes a second pass


def search_differences(
    base: Array, shapes: Any, steps: Any, floor: Array, edge_ratio: float, margin: int
) -> Any:
    xp, images = namespace(base), base.shape[0]
    pyramid = empty(3 * images * sum(map(math.prod, shapes)), "float32", base)
    spare = empty(2 * math.prod(base.shape), "float32", base)
    capacity = 64 + pyramid.shape[0] // _SAMPLES_PER_EXTREMUM
    while True:
        count, first, start = zeros(1, "uint64", base), base, 0
        keys, rows = empty(capacity, "int64", base), empty((capacity, 4), "float32", base)
        for octave, (height, width) in enumerate(shapes, 1):
            size = images * height * width
            inner = pyramid[start : start + 3 * size]
            parts = [inner[i * size : (i + 1) * size] for i in range(3)] + [
                spare[:size],
                spare[size : 2 * size],
            ]
            layers = [xp.reshape(each, (images, height, width, 1)) for each in (first, *parts)]
            for i, taps in enumerate(steps):
                correlate_into(layers[i + 1], layers[i], taps, taps, "mirror")
            tiles = images * blocks(height, 8) * blocks(width, 32)
            arguments = first, inner, *parts[3:], images, height, width, floor, edge_ratio, margin, start
            launch(
                "features.extrema.collect_extrema", tiles, (32, 8), *arguments, count, capacity, keys, rows
            )
            start += 3 * size
            if octave < len(shapes):
                first = decimate_planes(layers[3][..., 0])
        found = int(count[0])
        if found <= capacity:
            order = xp.argsort(keys[:found])
            return pyramid, xp.take(keys, order), xp.take(rows, order, axis=0)
        capacity = found
