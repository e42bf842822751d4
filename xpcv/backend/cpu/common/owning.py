"""Handing kernels the small arrays that an algorithm has made itself."""

import numpy as np
from numpy.typing import NDArray


def owned(x: NDArray) -> NDArray:
    """A contiguous, aligned, writable array. Most are so already, so this is quicker than `frozen`."""
    return x if x.flags.carray else np.array(x, order="C")
