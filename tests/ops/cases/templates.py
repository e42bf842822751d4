import numpy as np

from tests.ops.registry import case
from xpcv.features.templates import normalized_correlation, standardize
from xpcv.features.turning import correlate_turned


@case(normalized_correlation, examples=12)
def correlation(make):
    shape = (1, 70, 300) if make.example == 1 else make.shape(5)
    planes = make.values(shape, holes=make.example == 4).round()
    planes[:, :20, :20] = 255
    planes[:, 3, 3] = make.each(255, 254, 1e9)
    template = make.rng.random(
        (make.rng.integers(2, min(planes.shape[1], 30)), make.choice(2, min(planes.shape[2], 40)))
    )
    return planes, standardize(template), np.tile([-10.0, 300.0, 1e-6], (len(planes), 1))


@case(correlate_turned, examples=4)
def turned(make):
    side, shape = make.each(5, 17), (2, 4, 9)
    bank = make.rng.normal(size=(6, 3, side, side)).astype(np.float32)
    bank[:, 2] = bank[:, 2] > -0.5
    bank[:, :2] *= bank[:, 2:]
    padded = make.values((2, 3 + side, 8 + side), holes=True)
    return padded, make.rng.integers(-1, 6, shape, np.int32), bank
