import numpy as np

from tests.ops.registry import case
from xpcv.color.spaces import Route, convert_pixels, steps_between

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
