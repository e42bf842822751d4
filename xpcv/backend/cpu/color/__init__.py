"""Numba kernels for `xpcv.color`."""
