import numpy as np

from tests.shared.ops import case
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.filters._box import window_means
from xpcv.filters._convolve import correlate_padded, correlate_valid
from xpcv.filters._derivatives import finite_difference, vector_lengths
from xpcv.filters._guided import apply_lines, fit_lines
from xpcv.filters._median import window_medians
from xpcv.filters._pad import pad_stack
from xpcv.filters._separable import correlate_both_ways, correlate_separable, correlate_terms
from xpcv.filters._similar import join_planes, similar_means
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


@case(correlate_terms, examples=9, mismatch=0.002)
def terms(make):
    source, result = make.each(("f4", "f4"), ("u1", "u1"), ("u1", "f4"))
    shape = (2, 7, 1100) if make.example > 2 else make.shape()
    both = (
        (gaussian_taps(1.0), gaussian_taps(2.0, 2)),
        make.choice(((1.0,), (0.9,)), ((0.4, 0.5), (0.2,) * 5)),
    )
    both = (((1.0,), (1.0, -2.0, 1.0)), ((1.0, -2.0, 1.0), (1.0,))) if make.example > 5 else both
    stack = make.values((*shape, make.choice(1, 3)), source, holes=True)
    return stack, both, make.choice(*INDEX_BORDERS), np.dtype(result)


@case(correlate_both_ways)
def both_ways(make):
    stack = make.values((*make.shape(), make.choice(1, 3)), make.each("u1", "f4"), holes=True)
    taps = make.choice((gaussian_taps(1.0), gaussian_taps(1.0, 1)), ((1.0, 2.0, 1.0), (-1.0, 0.0, 1.0)))
    return stack, *taps, make.choice(*INDEX_BORDERS), np.dtype("f4")


@case(finite_difference, tolerance=0)
def differences(make):
    stack = make.values((*make.shape(), make.choice(1, 3)), make.choice("u1", "f4"), holes=True)
    return stack, make.each(1, 2), make.each((1, 1), (0, 1), (1, 0)), make.choice(*INDEX_BORDERS)


@case(vector_lengths, examples=3)
def lengths(make):
    return tuple(make.values((2, *make.shape()), holes=True) * make.each(1, 1e30, 1e-30))


@case(pad_stack, tolerance=0, examples=30)
def margins(make):
    shape = *make.shape()[:2], make.choice(6, 16, 67), make.choice(1, 3, 5)
    stack = make.values(shape, make.each("u1", "f4", "i8", "u2"))
    rows, columns = ((make.choice(0, 1, 90), make.choice(0, 5, 37)) for _ in range(2))
    return stack, rows, columns, make.choice(*INDEX_BORDERS)


@case(correlate_padded, examples=12)
def padded(make):
    weights, by_fft = make.values((make.choice(1, 3, 8), make.choice(2, 5))) - 100, make.example > 7
    stack = make.values((*make.shape(8), make.choice(1, 3)), make.each("u1", "f4"), holes=make.example < 10)
    rows, columns = (make.choice((0, 0), ((side - 1) // 2, side // 2)) for side in weights.shape)
    return stack, weights, rows, columns, make.choice(*INDEX_BORDERS), by_fft


@case(correlate_valid)
def direct(make):
    weights = make.values((make.choice(1, 3, 8), make.choice(2, 5))) - 100
    return make.values((*make.shape(8), make.choice(1, 3)), holes=True), weights


@case(window_means, examples=21, mismatch=0.002)
def means(make):
    if make.example >= 15:  # five columns, which are summed within the registers
        stack = make.values((2, 9, make.choice(64, 150), make.each(1, 3)), make.each("u1", "u1", "u2"))
        return stack, (make.choice(3, 5), 5), make.choice(*INDEX_BORDERS), stack.dtype
    source, result = make.each(("f4", "f4"), ("u1", "u1"), ("u1", "f4"))
    shape = *make.shape(15)[:2], make.choice(9, 64, 65, 150), make.choice(1, 1, 2, 3, 4, 5)
    stack = make.values(shape, source, holes=True)
    window = make.choice(1, 3, 7, 13), make.choice(3, 5, 9, 11, 25, 151) + (result == "f4")
    return stack, window, make.choice(*INDEX_BORDERS), np.dtype(result)


@case(window_medians, tolerance=0, examples=20)
def median(make):
    window = make.each((3, 3), (5, 5), (4, 3), (7, 1), (8, 9))
    shape = (2, 3, 530) if make.example == 4 else (*make.shape()[:2], make.choice(3, 68, 70, 135))
    stack = make.values((*shape, make.choice(1, 2)), make.each("u1", "f4"), holes=make.example > 9)
    return stack // make.choice(1, 1, 64), window, make.choice(*INDEX_BORDERS)


@case(similar_means, examples=4)
def similar(make):
    channels, patch = make.each((1, 0), (3, 0), (1, 2), (3, 2))
    planes = make.values((channels, 30, 41))
    planes[0, 9, 9] = np.nan
    return (
        planes,
        ((-2, 1, 0.5), (0, 1, 0.0), (1, -2, 1.0)),
        patch,
        np.float32([1e-5 if patch else 1e-4]),
        0.5,
    )


@case(join_planes, examples=2, tolerance=0)
def three_planes(make):
    return 1.2 * make.values((3, 5, 7)) - 20, np.dtype(make.each(np.uint8, np.float32))


@case(fit_lines, examples=2)
def window_moments(make):
    lead, values = make.values((1, 5, 7, 1), holes=True) / 99, make.values((1, 5, 7, make.each(1, 3))) / 99
    return lead, lead * lead + make.values(lead.shape) - 50, values, 9 * values, np.float32([4])


@case(apply_lines, examples=2)
def lines_to_apply(make):
    dtype, (slope, intercept) = np.dtype(make.each(np.uint8, np.float32)), make.values((2, 1, 5, 7, 1))
    return slope / 255, intercept - 50, make.values(slope.shape, dtype), dtype
