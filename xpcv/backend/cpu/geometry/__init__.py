"""Numba kernels for `xpcv.geometry`."""
