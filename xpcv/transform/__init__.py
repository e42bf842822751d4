"""Moving and resizing images. Results keep the dtype unless `dtype` says otherwise.

`order` is 0 (nearest), 1 (linear) or 3 (Keys' cubic). `border` is as in `xpcv.filters`.
"""

from xpcv.transform.pages import rectify
from xpcv.transform.scaling import pyramid, resize
from xpcv.transform.warping import coverage, fit_canvas, remap, rotate, warp

__all__ = ["coverage", "fit_canvas", "pyramid", "rectify", "remap", "resize", "rotate", "warp"]
