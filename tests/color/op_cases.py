import numpy as np

from tests.ops.registry import case
from xpcv.color.contrast import block_statistics
from xpcv.color.intensity import BT601, mix_channels


@case(mix_channels, mismatch=0.002)  # sums that round to either side of a half
def mix(make):
    source, result = make.each(("u1", "f4"), ("u1", "u1"), ("f4", "f4"), ("f8", "f8"))
    return make.values((*make.shape(), make.choice(3, 4)), source, holes=True), BT601, np.dtype(result)


@case(block_statistics, compare=lambda got, expected: np.testing.assert_allclose(got, expected, rtol=1e-5))
def statistics(make):
    return make.values(make.shape(), holes=True), 3e38
