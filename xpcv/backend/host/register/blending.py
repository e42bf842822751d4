"""The minimum cut of a grid of pixels."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xpcv.backend.host.segment.graph_cut import source_side

_UNITS = 250  # whole numbers in the greatest cost


def cheapest_seam(
    cost: NDArray[np.float32], old: NDArray[np.bool], new: NDArray[np.bool]
) -> NDArray[np.bool]:
    """Which pixels go to the `new` side, if parting two neighbours costs the sum of their positive `cost`.

    `old` and `new` are (H, W) bools. A pixel in both is free to choose, and one in just one is bound to it.
    One in neither goes with the nearest that is in either.
    """
    units = np.pad(np.ceil(cost * (_UNITS / cost.max())) * (old | new), 1).astype(np.int32)
    width, units = units.shape[1], units.ravel()
    room = np.zeros((units.size, 8), np.int32)
    for way, step in ((0, 1), (2, width)):
        a, b = units[:-step], units[step:]
        room[:-step, way] = room[step:, way + 1] = (a + b) * (a * b > 0)
    supply = np.pad(9 * _UNITS * (new.astype(np.int32) - old), 1).ravel()
    steps = np.array([1, -1, width, -width, 0, 0, 0, 0])
    nearest = ndimage.distance_transform_edt(~(old | new), return_distances=False, return_indices=True)
    return source_side(room, supply, steps).reshape(-1, width)[1:-1, 1:-1][tuple(nearest)]
