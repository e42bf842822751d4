import numpy as np

from tests.shared.ops import case
from xpcv.regions._distance import distance_to_false
from xpcv.regions._label import connected_components
from xpcv.regions._morphology import extreme_in_disc
from xpcv.regions._threshold import level_totals


@case(connected_components, examples=16)
def components(make):
    mask = make.mask(make.shape())
    return make.each(mask, mask * make.rng.integers(1, 3, mask.shape, np.int32)), make.choice(4, 8)


@case(level_totals, examples=4)
def levels(make):
    planes = make.values((2, 70, 129) if make.example == 1 else make.shape(), holes=True)
    return planes, make.values((len(planes), 3)) / np.float32([2, 4, 1]), 64, 8


@case(extreme_in_disc, tolerance=0)
def extremes(make):
    shape = (1, 3, 400, 3) if make.example == 4 else (*make.shape(), make.choice(1, 1, 3))
    growth = tuple(make.rng.integers(0, 4, make.choice(1, 2, 6)).tolist())
    return make.values(shape, make.each(np.uint8, np.float32), holes=True), growth, make.choice(True, False)


@case(distance_to_false, tolerance=0, examples=12)
def distances(make):
    return (make.rng.random(make.shape()) > make.each(0.001, 0.02, 0.5, 0.9),)
