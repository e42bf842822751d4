"""Moving and resizing images. Results keep the dtype unless `dtype` says otherwise.

`order` is 0 (nearest), 1 (linear) or 3 (Keys' cubic). `border` is as in `xpcv.filters`.
"""

from xpcv.transform._find_page import find_page
from xpcv.transform._pyramid import pyramid
from xpcv.transform._rectify import rectify
from xpcv.transform._remap import remap
from xpcv.transform._resize import resize
from xpcv.transform._warp import coverage, fit_canvas, rotate, warp

__all__ = ["coverage", "find_page", "fit_canvas", "pyramid", "rectify", "remap", "resize", "rotate", "warp"]
