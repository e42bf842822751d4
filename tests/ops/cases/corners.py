import numpy as np

from tests.ops.registry import case
from xpcv.features.tensor import corner_response
from xpcv.filters.taps import gaussian_taps


@case(corner_response)
def response(make):
    planes = make.values(make.shape(), holes=True)
    gain = np.linspace(0.5, 1, len(planes), dtype=np.float32)
    return planes, gain, gaussian_taps(make.each(1, 0.5, 2)), make.each(0.04, None)
