"""Numba kernels for `xpcv.draw`."""
