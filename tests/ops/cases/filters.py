import numpy as np

from tests.ops.registry import case
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.filters.convolution import correlate_valid
from xpcv.filters.rank import median_valid
from xpcv.filters.separable import correlate_separable
from xpcv.filters.taps import gaussian_taps


@case(correlate_separable, examples=16, mismatch=0.002)  # sums that round to either side of a half
def separable(make):
    source, result = make.each(("f4", "f4"), ("u1", "u1"), ("u1", "f4"), ("f8", "f8"))
    options = [
        gaussian_taps(1.0),
        gaussian_taps(2.0, 1),
        (1.0,),
        (0.25,) * 4,
        (0.3137, -0.1071, 0.7193),
        (-1.0, 1.0),
    ]
    taps_x = gaussian_taps(90.0) if make.example == 4 else make.choice(*options)
    stack = make.values((*make.shape(), make.choice(1, 1, 3)), source, holes=True)
    return stack, make.choice(*options), taps_x, make.choice(*INDEX_BORDERS), np.dtype(result)


@case(correlate_valid)
def direct(make):
    weights = make.values((make.choice(1, 3, 8), make.choice(2, 5))) - 100
    return make.values((*make.shape(8), make.choice(1, 3)), holes=True), weights


@case(median_valid, tolerance=0)
def median(make):
    stack = make.values(
        (*make.shape(8)[:2], make.choice(8, 70), make.choice(1, 2)), make.each("u1", "f4"), holes=True
    )
    return stack // make.choice(1, 64), (make.choice(1, 3, 4, 7), make.choice(1, 3, 5))
