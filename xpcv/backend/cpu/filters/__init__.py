"""Numba kernels for `xpcv.filters`."""
