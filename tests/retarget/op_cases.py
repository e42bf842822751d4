import numpy as np

from tests.shared.ops import case
from xpcv.retarget._carve_video import frame_activity
from xpcv.retarget._seams import ENERGIES, double_pixels, find_seams, remove_pixels, weigh_channels


@case(find_seams, tolerance=0, examples=12)
def seams(make):
    images, height, width = (1, 3, 2600) if make.example == 5 else make.shape()
    height = 70 if make.example in (2, 3) else min(height, 17)
    shape, dtype = (images, height, width + 1), make.each(np.float32, np.float64)
    plane = make.values(shape, dtype) // make.choice(0.01, 100)  # few levels make ties
    count = min(width, make.choice(1, 5))
    guides = make.choice(None, make.rng.integers(width, size=(images, count, shape[1]), dtype=np.int32))
    return plane, make.each(*ENERGIES), count, make.choice(None, make.values(shape, dtype) - 99), guides, 0.25


@case(weigh_channels, tolerance=0, examples=6)
def colors(make):
    channels, dtype = make.each((3, np.uint8), (4, np.float32), (1, np.float64), (2, np.int32))
    stack = make.values((*make.shape(), channels), dtype, holes=True) * make.mask(channels)
    return stack.astype(dtype), (0.3, 0.6, 0.1) if channels > 2 else (1.0,), 1e30


def with_seams(make):
    shape, dtype = make.shape(5), make.each(np.uint8, np.float32, np.uint16, np.float64)
    left = make.rng.permuted(np.broadcast_to(np.arange(shape[2]) >= 3, shape), axis=2)
    stack = make.values((*shape, make.choice(1, 4)), dtype, holes=True)
    return np.where(make.mask(stack.shape), stack, 0), left, shape[2]


@case(remove_pixels, tolerance=0, examples=4)
def removals(make):
    stack, left, width = with_seams(make)
    return stack, left, width - 3


@case(double_pixels, tolerance=0, examples=8)
def doublings(make):
    stack, left, width = with_seams(make)
    return stack, left, width + 3, make.example > 1, stack.shape[3] == 4


@case(frame_activity, tolerance=0, examples=4)
def frames(make):
    return tuple(make.values((2, *make.shape()), make.each(np.float32, np.float64)))
