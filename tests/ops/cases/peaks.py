import numpy as np

from tests.ops.registry import case
from xpcv.features.maxima import local_maxima


@case(local_maxima, examples=16)
def maxima(make):
    planes = make.values(make.shape(), holes=True) // make.choice(1, 32)
    return planes, np.arange(len(planes), dtype=np.float32), make.each(1, 2, 5, 40)
