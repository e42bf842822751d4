"""Linear filters, derivatives and the median. Channels are filtered separately.

`border` is "mirror" (d c b | a b c d), "symmetric" (c b a | a b c), "nearest", "wrap", "constant" (the
value `fill`) or "mean" (of the image).
"""

from xpcv.filters._convolve import convolve, correlate
from xpcv.filters._derivatives import (
    Gradient,
    derivative,
    difference_of_gaussians,
    gradient,
    laplacian,
    laplacian_of_gaussian,
    sobel,
)
from xpcv.filters._gaussian import box, gaussian, sharpen
from xpcv.filters._median import median
from xpcv.filters._pad import pad

__all__ = [
    "Gradient",
    "box",
    "convolve",
    "correlate",
    "derivative",
    "difference_of_gaussians",
    "gaussian",
    "gradient",
    "laplacian",
    "laplacian_of_gaussian",
    "median",
    "pad",
    "sharpen",
    "sobel",
]
