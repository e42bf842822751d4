import numpy as np

from tests.ops.registry import case
from xpcv.color.contrast import block_statistics
from xpcv.color.intensity import BT601, mix_channels


@case(mix_channels)
def mix(make):
    return make.values((*make.shape(), make.choice(3, 4)), make.each("u1", "f4", "f8"), holes=True), BT601


@case(block_statistics, compare=lambda got, expected: np.testing.assert_allclose(got, expected, rtol=1e-5))
def statistics(make):
    return make.values(make.shape(), holes=True), 3e38
