"""Linear filters, derivatives and the median. Channels are filtered separately.

`border` is "mirror" (d c b | a b c d), "symmetric" (c b a | a b c), "nearest", "wrap", "constant" (the
value `fill`) or "mean" (of the image).
"""

from xpcv.filters._box import box
from xpcv.filters._convolve import convolve, correlate
from xpcv.filters._derivatives import (
    Gradient,
    derivative,
    gradient,
    sobel,
)
from xpcv.filters._gaussian import gaussian
from xpcv.filters._laplacian import difference_of_gaussians, laplacian, laplacian_of_gaussian
from xpcv.filters._median import median
from xpcv.filters._pad import pad
from xpcv.filters._sharpen import sharpen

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
