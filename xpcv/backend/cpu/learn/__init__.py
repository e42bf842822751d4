"""Numba kernels for `xpcv.learn`."""
