import numpy as np

from tests.shared.ops import case
from xpcv.retarget._seams import ENERGIES, find_seams


@case(find_seams, tolerance=0, examples=12)
def seams(make):
    images, height, width = (1, 3, 2600) if make.example == 5 else make.shape()
    height = 70 if make.example in (2, 3) else min(height, 17)
    shape, dtype = (images, height, width + 1), make.each(np.float32, np.float64)
    plane = make.values(shape, dtype) // make.choice(0.01, 100)  # few levels make ties
    count = min(width, make.choice(1, 5))
    guides = make.choice(None, make.rng.integers(width, size=(images, count, shape[1]), dtype=np.int32))
    return plane, make.each(*ENERGIES), count, make.choice(None, make.values(shape, dtype) - 99), guides, 0.25
