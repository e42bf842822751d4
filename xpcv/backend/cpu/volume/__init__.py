"""Numba kernels for `xpcv.volume`."""
