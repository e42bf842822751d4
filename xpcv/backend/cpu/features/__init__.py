"""Numba kernels for `xpcv.features`."""
