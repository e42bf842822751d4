"""The kernel that fills holes, on the runs of the labelling."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.regions.label import chosen_regions


def without_holes(planes: NDArray) -> NDArray:
    outside = chosen_regions(~planes, 4, True, 1)
    return np.logical_not(outside, out=outside)
