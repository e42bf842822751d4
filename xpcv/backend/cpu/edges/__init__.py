"""Numba kernels for `xpcv.edges`."""
