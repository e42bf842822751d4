import numpy as np

from tests.ops.registry import case
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.filters.convolution import correlate_valid
from xpcv.filters.separable import correlate_separable
from xpcv.filters.smoothing import window_means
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


@case(window_means, mismatch=0.002)
def means(make):
    source, result = make.each(("f4", "f4"), ("u1", "u1"))
    stack = make.values((*make.shape(15), make.choice(1, 3)), source, holes=True)
    window = make.choice(1, 7, 13), make.choice(11, 25, 151) + (source == "f4")
    return stack, window, make.choice(*INDEX_BORDERS), np.dtype(result)
