"""Numba kernels for `xpcv.register`."""
