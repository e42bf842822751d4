"""Linear filters, derivatives and the median, channel by channel, and smoothing that keeps edges.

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
from xpcv.filters._guided import guided
from xpcv.filters._laplacian import difference_of_gaussians, laplacian, laplacian_of_gaussian
from xpcv.filters._median import median
from xpcv.filters._pad import pad
from xpcv.filters._sharpen import sharpen
from xpcv.filters._similar import bilateral, denoise

__all__ = [
    "Gradient",
    "bilateral",
    "box",
    "convolve",
    "correlate",
    "denoise",
    "derivative",
    "difference_of_gaussians",
    "gaussian",
    "gradient",
    "guided",
    "laplacian",
    "laplacian_of_gaussian",
    "median",
    "pad",
    "sharpen",
    "sobel",
]
