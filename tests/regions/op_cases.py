import numpy as np

from tests.ops.registry import case
from xpcv.regions.components import connected_components


@case(connected_components, examples=16)
def components(make):
    mask = make.mask(make.shape())
    return make.each(mask, mask * make.rng.integers(1, 3, mask.shape, np.int32)), make.choice(4, 8)
