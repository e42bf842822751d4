"""Numba kernels for `xpcv.regions`."""
