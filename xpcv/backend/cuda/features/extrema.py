"""The launcher that builds the scale space and lists its extrema."""

import math
from typing import TYPE_CHECKING

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace, to_numpy
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch, launch_each, zeros
from xpcv.backend.cuda.filters.separable import correlate_into

if TYPE_CHECKING:
    from xpcv.features._extrema import Criteria, Octaves

_SAMPLES_PER_EXTREMUM = 256  # photos have thousands; a denser pattern takes a second pass
_SMALL_OCTAVE = 40_000  # pixels, which one block builds as soon as six launches would


def _list_extrema(
    base: Array, octaves: "Octaves", pyramid: Array, threshold: Array, rules: tuple[float, ...], capacity: int
) -> tuple[Array, Array, Array]:
    """Fill the pyramid, and return each image's count, keys and rows."""
    xp, images, grid = namespace(base), base.shape[0], octaves.grid
    counts, rows = zeros(images, "int32", base), empty((images, capacity, 4), "float64", base)
    keys = empty((1, capacity), "int64", base)
    if images > 1:  # the unused slots of the shorter lists must sort last
        keys = xp.full((images, capacity), 2**63 - 1, dtype=xp.int64, device=device(base))
    search = threshold, rules, octaves.variances or (), counts, capacity, keys, rows
    laplacian = octaves.variances is not None
    outer = empty(2 * math.prod(base.shape), "float32", base)

    for index, (start, (height, width)) in enumerate(zip(grid.starts(), grid.shapes, strict=True)):
        size, remaining = images * height * width, octaves.table[index:, :]
        if height * width <= _SMALL_OCTAVE:
            pitch = max(map(len, octaves.steps)) // 2 + 2
            halves = [
                (len(taps) // 2, *taps[len(taps) // 2 :], *(0.0,) * pitch)[:pitch] for taps in octaves.steps
            ]
            arrays = base, pyramid, empty(8 * size, "float32", base), table(sum(halves, ()), "float32", base)
            layout = pitch, remaining, remaining.shape[0]
            launch(
                "features.extrema.search_small_octaves",
                images,
                512,
                *arrays,
                *layout,
                *search,
                LAPLACIAN=laplacian,
            )
            break
        inner = pyramid[start : start + 3 * size]
        parts = [inner[i * size : (i + 1) * size] for i in range(3)] + [outer[:size], outer[size : 2 * size]]
        layers = [xp.reshape(each, (images, height, width, 1)) for each in (base, *parts)]
        for i, taps in enumerate(octaves.steps):
            correlate_into(layers[i + 1], layers[i], taps, taps, "mirror")
        halved = empty((images, (height + 1) // 2, (width + 1) // 2), "float32", base)
        tiles, arguments = (
            images * blocks(height, 8) * blocks(width, 32),
            (base, inner, outer, halved, height, width),
        )
        launch(
            "features.extrema.collect_extrema",
            tiles,
            (32, 8),
            *arguments,
            remaining,
            images,
            *search,
            LAPLACIAN=laplacian,
        )
        base = halved
    return counts, keys, rows


def search_octaves(
    base: Array,
    octaves: "Octaves",
    threshold: Array,
    min_sample: float,
    criteria: "Criteria",
    count: int | None,
) -> tuple[Array, tuple[Array, ...], list[int]]:
    images, samples = base.shape[0], 3 * sum(map(math.prod, octaves.grid.shapes))
    pyramid, rules = empty(images * samples, "float32", base), (*criteria, min_sample, octaves.base_sigma)
    capacity = 64 + samples // _SAMPLES_PER_EXTREMUM
    while True:
        totals, keys, rows = _list_extrema(base, octaves, pyramid, threshold, rules, capacity)
        listed = to_numpy(totals).tolist()
        if max(listed) <= capacity:
            break
        capacity = max(listed)

    counts = [total if count is None else min(total, count) for total in listed]
    total, slots = sum(counts), images * max(counts)
    image, xy = empty(total, "int64", base), empty((total, 2), "float64", base)
    out = image, xy, empty(total, "float32", base), empty(total, "float32", base)
    if total:
        order = namespace(base).argsort(keys[:, : max(listed)], axis=1)
        arguments = rows, capacity, totals, order, max(listed), max(counts), slots
        launch_each("features.extrema.gather_extrema", slots, *arguments, *out)
    return pyramid, out, counts
