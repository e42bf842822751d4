import numpy as np

from tests.shared.ops import case
from xpcv.color._contrast import block_statistics
from xpcv.color._convert import Route, convert_pixels, steps_between
from xpcv.color._gray import BT601, mix_channels
from xpcv.color._histogram import count_bins


@case(mix_channels, mismatch=0.002)  # sums that round to either side of a half
def mix(make):
    source, result = make.each(("u1", "f4"), ("u1", "u1"), ("f4", "f4"), ("f8", "f8"))
    return make.values((*make.shape(), make.choice(3, 4)), source, holes=True), BT601, np.dtype(result)


@case(block_statistics, compare=lambda got, expected: np.testing.assert_allclose(got, expected, rtol=1e-5))
def statistics(make):
    return make.values(make.shape(), holes=True), 3e38


@case(count_bins)
def patches(make):
    shape = (2, 70, 129, 1) if make.example == 1 else (*make.shape(), make.choice(1, 3))
    stack, patch = make.values(shape, make.each("u1", "f4"), holes=True), make.choice((1, 200), (7, 5))
    patch = shape[1:3] if make.example < 4 else patch
    if make.example % 4 == 0:
        return stack, None, 256, patch
    return stack, make.values((len(stack), 2), float).round() // 4 + (0, 150), make.choice(1, 7, 50), patch


OTHERS = ("hsv", "xyz", "lab", "luv")


@case(convert_pixels, examples=16, tolerance=2e-5)
def there_or_back(make):
    other, count = make.each(*OTHERS), make.choice(1, 45, 1100)
    pixels = make.values((count, make.choice(1, 2, 3, 3, 3, 4)), make.choice("u1", "f4"), holes=True)
    there = Route(steps_between("rgb", other), given=(0.0, 255.0))
    if make.example < 8:
        return pixels, there
    with np.errstate(all="ignore"):
        return convert_pixels.body(pixels, there), Route(steps_between(other, "rgb"), wanted=(-3.0, 9.0))
