"""The launcher for sums over regions."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import blocks, empty, launch_each

_STRETCH = 32
# The sums of no pixel, in the order of the kernel's rows.
_NO_SHAPE = (0.0,) * 6 + (math.inf,) * 2 + (-math.inf,) * 2 + (0.0,) * 4
_NO_GRAY = (0.0, math.inf, -math.inf, 0.0, 0.0)


def region_sums(labels: Array, gray: Array | None, image: Array | None) -> tuple[Array, Array]:
    xp, (height, width) = namespace(labels), labels.shape
    names = xp.sort(xp.unique_values(labels))
    names = names[names != 0]
    channels = 0 if image is None else image.shape[2]
    nothing = _NO_SHAPE if gray is None else _NO_SHAPE + _NO_GRAY + (0.0, 0.0) * channels
    sums = empty((len(nothing), names.shape[0]), "float64", labels)
    sums[...] = table(nothing, "float64", labels)[:, None]
    types = {name: "float32" if array is None else array.dtype for name, array in (("G", gray), ("T", image))}
    arguments = labels, names, gray, image, sums, names.shape[0], height, width, channels, _STRETCH
    for central in (False, True) if names.shape[0] else ():
        launch_each(
            "regions.measure.sum_runs", height * blocks(width, _STRETCH), *arguments, central, **types
        )
    return names, sums
