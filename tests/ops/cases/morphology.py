import numpy as np

from tests.ops.registry import case
from xpcv.regions.distances import distance_to_false
from xpcv.regions.morphology import extreme_in_disc


@case(extreme_in_disc, tolerance=0)
def extremes(make):
    shape = (1, 3, 400, 3) if make.example == 4 else (*make.shape(), make.choice(1, 1, 3))
    growth = tuple(make.rng.integers(0, 4, make.choice(1, 2, 6)).tolist())
    return make.values(shape, make.each(np.uint8, np.float32), holes=True), growth, make.choice(True, False)


@case(distance_to_false, tolerance=0, examples=12)
def distances(make):
    return (make.rng.random(make.shape()) > make.each(0.001, 0.02, 0.5, 0.9),)
