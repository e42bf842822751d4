"""Numba kernels for `xpcv.flow`."""
