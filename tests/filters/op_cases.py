import numpy as np

from tests.shared.ops import case
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.filters._box import window_means
from xpcv.filters._convolve import correlate_valid
from xpcv.filters._median import window_medians
from xpcv.filters._separable import correlate_separable
from xpcv.filters._taps import gaussian_taps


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
    shape = (2, 50, 300) if make.example > 11 else make.shape()
    options = options[:3] if make.example > 7 else options
    taps_x = make.choice(*options, gaussian_taps(5.0)) if make.example > 7 else taps_x
    stack = make.values((*shape, make.choice(1, 1, 3)), source, holes=True)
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


@case(window_medians, tolerance=0, examples=20)
def median(make):
    window = make.each((3, 3), (5, 5), (4, 3), (7, 1), (8, 9))
    shape = (2, 3, 530) if make.example == 4 else (*make.shape()[:2], make.choice(3, 37, 70))
    stack = make.values((*shape, make.choice(1, 2)), make.each("u1", "f4"), holes=make.example > 9)
    return stack // make.choice(1, 1, 64), window, make.choice(*INDEX_BORDERS)
