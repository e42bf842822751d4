"""Linear filters, derivatives and the median. Channels are filtered separately.

`border` is "mirror" (d c b | a b c d), "symmetric" (c b a | a b c), "nearest", "wrap", "constant" (the
value `fill`) or "mean" (of the image).
"""

from xpcv.filters.convolution import convolve, correlate
from xpcv.filters.derivatives import (
    Gradient,
    derivative,
    difference_of_gaussians,
    gradient,
    laplacian,
    laplacian_of_gaussian,
    sobel,
)
from xpcv.filters.padding import pad
from xpcv.filters.rank import median
from xpcv.filters.smoothing import box, gaussian, sharpen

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
