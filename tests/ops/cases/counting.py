import numpy as np

from tests.ops.registry import case
from xpcv.color.counting import count_bins
from xpcv.regions.thresholds import level_totals


@case(count_bins)
def patches(make):
    shape = (2, 70, 129, 1) if make.example == 1 else (*make.shape(), make.choice(1, 3))
    stack, patch = make.values(shape, make.each("u1", "f4"), holes=True), make.choice((1, 200), (7, 5))
    patch = shape[1:3] if make.example < 4 else patch
    if make.example % 4 == 0:
        return stack, None, 256, patch
    return stack, make.values((len(stack), 2), float).round() // 4 + (0, 150), make.choice(1, 7, 50), patch


@case(level_totals, examples=4)
def levels(make):
    planes = make.values((2, 70, 129) if make.example == 1 else make.shape(), holes=True)
    return planes, make.values((len(planes), 3)) / np.float32([2, 4, 1]), 64, 8
