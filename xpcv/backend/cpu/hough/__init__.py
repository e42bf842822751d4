"""Numba kernels for `xpcv.hough`."""
