"""Turning images upright."""

import numpy as np
from numpy.typing import NDArray

ORIENTATION_TAG = 274


def upright(image: NDArray, orientation: object, rows_axis: int = 0) -> NDArray:
    """Undo one of EXIF's eight orientations."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(rows_axis, rows_axis + 1)
    if orientation in (3, 4, 7, 8):
        image = np.flip(image, rows_axis)
    return np.flip(image, rows_axis + 1) if orientation in (2, 3, 6, 7) else image
